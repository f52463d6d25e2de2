"""Where a page's figures came from: the machine, and the command that would measure them again."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from dropbench.reports.document import Link, Term
from dropbench.reports.render.markdown import SUMMARY
from dropbench.results.records import Host

MARKDOWN = Term(Link(SUMMARY, SUMMARY), "The answer and its table as Markdown, to paste into a pull request.")
_SHELL_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+""", re.DOTALL)


def machine(host: Host) -> str:
    lean = f", Lean {host.versions['lean']}" if "lean" in host.versions else ""
    return f"{host.cpu}, {host.system}{lean}"


def tools(host: Host) -> str:
    versions = [f"{name} {version}" for name, version in host.versions.items()]
    return ", ".join([*versions, *(f"{name}={value}" for name, value in host.variables.items())])


def afresh(command: str) -> str:
    """Without its `--out`, which would only resume the finished run. All else keeps its spelling."""
    words = list(_SHELL_WORD.finditer(command))
    for before, word, after in zip(words, words[1:], [*words[2:], None], strict=False):
        if word[0] == "--":
            break
        last = after if word[0] == "--out" else word if word[0].lstrip("'").startswith("--out=") else None
        if last:
            return afresh(command[: before.end()] + command[last.end() :])
    return command


def files_in(folder: Path, meanings: Mapping[str, str]) -> Iterator[Term]:
    """A link to each of these files that is there."""
    return (Term(Link(name, name), meaning) for name, meaning in meanings.items() if (folder / name).is_file())
