"""The points of a sweep: a spec at each combination of the values that are varied."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from dropbench.errors import InputError
from dropbench.harness.plan.keys import Group
from dropbench.results.records import Kind
from dropbench.workloads.spec import Key, Spec, whole, written_whole

DEFAULT_CAPACITIES = "1..1024"

Vary = Mapping[str, list[str]]


class Point(NamedTuple):
    """A workload, a strategy or a command, as a record will hold it."""

    title: str
    spec: str
    series: str
    varied: dict[str, Any]
    definition: dict[str, str]
    parsed: Spec | None = None  # A command is no spec.

    @classmethod
    def of_command(cls, command: str, title: str = "") -> Self:
        return cls(title or command, command, title or command, {}, {"name": "command", "command": command})

    def facts(self) -> dict[str, Any]:
        return {"spec": self.spec, "series": self.series, "varied": self.varied, "definition": self.definition}


def points(spec: Spec, keys: Mapping[str, Key], vary: Vary) -> Iterator[Point]:
    """The spec at each combination of the varied keys that it has. A key that it sets itself stays as set."""
    own = [key for key in vary if key in keys and key not in spec.values]
    for texts in itertools.product(*(vary[key] for key in own)):
        point = spec
        for key, text in zip(own, texts, strict=True):
            point = point.with_value(key, text)
        values = point.resolve(keys)
        definition = {"name": "file" if spec.written else spec.name.lower()}
        definition |= {key: str(value) for key, value in values.items()}
        yield Point(point.title, str(point), spec.title, {key: values[key] for key in own}, definition, point)


def vary_of(kind: Kind, grid: Group) -> Vary:
    given = grid.vary or ({"capacity": [DEFAULT_CAPACITIES]} if kind == "sweep" else {})
    return {key.strip().lower(): _values(key, texts) for key, texts in given.items()}


def _values(key: str, texts: list[str]) -> list[str]:
    """Lists are written with commas. `LOW..HIGH` doubles from one to the other."""
    values = []
    for text in (part.strip() for each in texts for part in each.split(",")):
        if ".." not in text:
            values.append(text)
            continue
        try:
            low, high = map(whole(1, 1 << 62), text.split("..", 1))
        except ValueError as error:
            raise InputError(f"bad range {text!r} for {key}: {error}") from None
        if low > high:
            raise InputError(f"bad range {text!r} for {key}: put the lower end first")
        values += [written_whole(value) for value in (*(low << step for step in range(63) if low << step < high), high)]
    if not values or not all(values):
        raise InputError(f"an empty value is given for {key}; write it like {key}=8,24,32 or {key}=1..1024")
    return list(dict.fromkeys(values))
