"""The keys of a suite, which are also the options of the command line and the keywords of the API.

What to measure is declared here, in `Group`. How to measure is declared in `Settings`, which a run stores.
"""

from pathlib import PurePath
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic.fields import FieldInfo

from dropbench.results.records import Settings

LEAN_PREFIX = "{lean}"  # At the start of `directory`, the installed Lean's folder.


def _text(value: Any) -> Any:
    """A number or a path may stand for its text."""
    return str(value) if isinstance(value, int | float | PurePath) else value


def _texts(value: Any) -> Any:
    """One value may stand for a list of it."""
    return [_text(each) for each in (value if isinstance(value, list | tuple | range) else [value])]


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[str], BeforeValidator(_texts)]


class SuiteKey(NamedTuple):
    flag: str
    metavar: str | None
    help: str
    takes: Literal["switch", "one", "many"] = "many"
    short_flag: str | None = None

    @property
    def negated_flag(self) -> str:
        return self.flag.replace("--", "--no-")


class Group(BaseModel):
    """A grid of cases and cells. What a group leaves empty, it takes from its suite."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    workloads: Annotated[
        Texts, SuiteKey("--workload", "SPEC", "A generator, file or folder. Repeatable.", short_flag="-w")
    ] = []
    commands: Annotated[Texts, SuiteKey("--command", "COMMAND", "A command as a workload. Repeatable.")] = []
    strategies: Annotated[
        Texts,
        SuiteKey(
            "--strategy",
            "SPEC",
            "Repeatable. The baseline is the first, or for commands Lean's own loop.",
            short_flag="-s",
        ),
    ] = []
    allocators: Annotated[
        Texts, SuiteKey("--allocator", "SPEC", "One that `dropbench list` names. Repeatable.", short_flag="-a")
    ] = []
    measures: Annotated[Texts, SuiteKey("--measure", "drop|churn", "One drop, or rounds of build, walk and drop.")] = []
    passes: Annotated[Texts, SuiteKey("--passes", "A,B", "An arm of compiler passes for programs. Repeatable.")] = []
    vary: Annotated[
        dict[str, Texts], SuiteKey("--vary", "KEY=VALUES", "A list like 8,24,32, or doublings like 1K..1M.")
    ] = {}
    prepare: Annotated[Text, SuiteKey("--prepare", "COMMAND", "Run before each run of a command, untimed.", "one")] = ""
    input: Annotated[Text, SuiteKey("--input", "FILE", "The standard input of each run of a command.", "one")] = ""
    directory: Annotated[Text, SuiteKey("--directory", "DIR", "Where commands run, if not here.", "one")] = ""
    copy_project: Annotated[
        bool | None,
        SuiteKey(
            "--copy-project", None, "Give each arm its own copy of that folder, so builds can take turns.", "switch"
        ),
    ] = None

    @property
    def given(self) -> dict[str, Any]:
        return {key: value for key in Group.model_fields if (value := getattr(self, key)) or value is False}

    @property
    def has_work(self) -> bool:
        return bool(self.workloads or self.commands)

    @property
    def places(self) -> list[str]:
        """The texts that may hold a path."""
        texts = [*self.workloads, *self.commands, *self.strategies, *self.allocators, self.input, self.directory]
        return [text for text in texts if text]


def _setting_key(name: str, field: FieldInfo) -> SuiteKey:
    flag, kinds = "--" + name.removesuffix("_s").replace("_", "-"), get_args(field.annotation) or [field.annotation]
    metavar: str | None
    if get_origin(field.annotation) is Literal:
        metavar = "|".join(map(str, kinds))
    elif float in kinds:
        metavar = "SECONDS" if name.endswith("_s") else "SHARE"
    else:
        metavar = "N" if int in kinds else None
    text = field.description or ""
    if isinstance(field.default, bool):
        text += f" {'On' if field.default else 'Off'} by default."
    elif field.default is not None:
        text += f" The default is {f'{field.default * 100:g}%' if metavar == 'SHARE' else field.default}."
    return SuiteKey(flag, metavar, text, "switch" if bool in kinds else "one")


KEYS: dict[str, SuiteKey] = {name: field.metadata[-1] for name, field in Group.model_fields.items()} | {
    name: _setting_key(name, field) for name, field in Settings.model_fields.items()
}
