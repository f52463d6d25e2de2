"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can mend. Its message is one line that names the value and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one, or else all of them."""
    choices = list(known)
    if near := get_close_matches(name.lower(), choices, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {near[0]!r}?")
    return InputError(f"unknown {kind} {name!r}; choose from {', '.join(choices)}")
