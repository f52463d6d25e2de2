"""Suites: what to measure and how, from a TOML file, the command line or the API."""

import shlex
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError

from dropbench.errors import InputError, unknown
from dropbench.harness.plan import BUILT_IN
from dropbench.harness.plan.keys import KEYS, Group
from dropbench.results.records import Settings
from dropbench.workloads.spec import share

MAX_SUITE_BYTES = 1 << 20

# A key may also be spelt as its option is.
_SYNONYMS = {key.flag[2:].replace("-", "_"): name for name, key in KEYS.items()} | {"group": "groups"}


class Suite(Group):
    groups: list[Group] = Field(default=[])
    settings: dict[str, Any] = Field(default={})  # Only those that were given.
    homes: dict[str, Path] = Field(default={})  # For each spec from a file, the folder that its path starts from.

    @classmethod
    def of(cls, table: Mapping[str, Any], place: str = "") -> Self:
        """From keys as a user writes them, with the settings among them."""
        try:
            given = _spelt_out(table, [*KEYS, "groups"])
            settings = {key: _setting(key, given.pop(key)) for key in Settings.model_fields if key in given}
            settings = Settings.model_validate(settings).model_dump(exclude_unset=True)
            if isinstance(groups := given.get("groups"), list):
                given["groups"] = [
                    _spelt_out(g, list(Group.model_fields)) if isinstance(g, dict) else g for g in groups
                ]
            return cls.model_validate({**given, "settings": settings})
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"])).removesuffix("_s")
            raise InputError(f"{place}bad {key} {first['input']!r}: {first['msg'].lower()}") from None
        except InputError as error:
            raise InputError(f"{place}{error}") from None

    @classmethod
    def read(cls, name: str | Path) -> Self:
        """A suite file, or a built-in suite by its name. Files that it names are found from its own folder."""
        path = Path(name)
        if not path.is_file():
            built_in = {each.stem: each for each in sorted(BUILT_IN.glob("*.toml"))}
            if str(name) not in built_in:
                raise InputError(
                    f"there is no suite file {str(name)!r}, and the built-in suites are {', '.join(built_in)}; "
                    "to name a workload, use -w"
                )
            path = built_in[str(name)]
        if path.stat().st_size > MAX_SUITE_BYTES:
            raise InputError(
                f"{path} is over the limit of {MAX_SUITE_BYTES:,} bytes for a suite; is it a workload (-w)?"
            )
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
        suite = cls.of(table, f"{path}: ")
        if suite == cls():
            raise InputError(f"{path} is empty; give it a list of workloads or commands")
        if bare := [number for number, group in enumerate(suite.groups, 1) if not (group.has_work or suite.has_work)]:
            raise InputError(f"{path}: group {bare[0]} has no workloads; give it some")
        groups: list[Group] = [suite, *suite.groups]
        specs = [text for group in groups for text in group.places]
        return suite.model_copy(update={"homes": dict.fromkeys(specs, path.parent)})

    def over(self, suite_file: str | Path | None) -> "Suite":
        return self if suite_file is None else Suite.read(suite_file).overridden_by(self)

    def overridden_by(self, other: "Suite") -> "Suite":
        """The command line's choices replace the file's, in every group."""
        given = other.given
        if other.has_work:
            given, groups = {"workloads": [], "commands": [], **given}, []
        else:
            groups = [group.model_copy(update={key: getattr(Group(), key) for key in given}) for group in self.groups]
        homes = self.homes | dict.fromkeys(other.places, Path()) | other.homes
        settings = self.settings | other.settings
        return self.model_copy(update={**given, "groups": groups, "settings": settings, "homes": homes})

    def grids(self) -> list[Group]:
        """The suite's own grid, if it has workloads or commands, and each group's with its gaps filled in."""
        own = Group(**{key: getattr(self, key) for key in Group.model_fields})
        bare = own.model_copy(update={"workloads": [], "commands": []})
        filled = [(bare if group.has_work else own).model_copy(update=group.given) for group in self.groups]
        return [grid for grid in [own, *filled] if grid.has_work]


def command_line(start: list[str], given: Suite, **other_options: str | None) -> str:
    """The shell command that asks for the same run as these keywords of the API."""
    if given.groups:
        raise InputError("groups belong in a suite file; write one, and give it as suite=PATH")
    values, words = given.given | given.settings, ["dropbench", *start]
    if start == ["time"]:
        words += values.pop("commands")
    if "vary" in values:
        values["vary"] = [f"{key}={','.join(texts)}" for key, texts in given.vary.items()]
    for name, value in values.items():
        key = KEYS[name]
        if isinstance(value, bool):
            words.append(key.flag if value else key.negated_flag)
        elif value is not None:
            for each in value if isinstance(value, list) else [value]:
                words += [key.short_flag or key.flag, str(each)]
    return shlex.join([*words, *(f"--{name}={value}" for name, value in other_options.items() if value)])


def _setting(key: str, value: Any) -> Any:
    """Text may be in any letter case, and a share may be a percentage."""
    if isinstance(value, str) and KEYS[key].metavar == "SHARE":
        with suppress(ValueError):  # The model's own error names the key.
            return share(value)
    return value.lower() if isinstance(value, str) else value


def _spelt_out(table: Mapping[str, Any], known: list[str]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for written, value in table.items():
        key = written.strip().lower().replace("-", "_")
        key = _SYNONYMS.get(key, key)
        if key not in known:
            raise unknown("key", written, (each.removesuffix("_s") for each in known))
        if key in keys:
            raise InputError(f"{key} is given twice; keep one")
        keys[key] = value
    return keys
