"""The two errors that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can mend. Its message is one line that names the value and the remedy."""


class CellError(Exception):
    """A cell gets no time. `status` is a word or two for the results, and `detail` says more."""

    def __init__(self, status: str, detail: str) -> None:
        super().__init__(status, detail)  # Both, so that it can be pickled.
        self.status, self.detail = status, detail

    def __str__(self) -> str:
        return f"{self.status}: {self.detail}"


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one, or else all of them."""
    choices = list(known)
    if near := get_close_matches(name.lower(), choices, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {near[0]!r}?")
    return InputError(f"unknown {kind} {name!r}; choose from {', '.join(choices)}")
