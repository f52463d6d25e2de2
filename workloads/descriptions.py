"""Workloads in plain words, for the sentences of a report."""

from dropbench.workloads.graphs.catalog import CAPTURES, GENERATORS
from dropbench.workloads.graphs.source import GraphSource
from dropbench.workloads.programs.catalog import DEFAULT_ENTRY, program_keys, shipped_name
from dropbench.workloads.spec import Spec

_PLACED = {"aged": "aged ", "shuffled": "shuffled "}
_SHARES = {"surviving": "surviving", "persistent": "persistent", "atomic": "shared between threads"}


def describe_graph(spec: Spec) -> str:
    """A noun phrase, such as "a shuffled array of 1M objects". Specs of different heaps get different phrases."""
    source = GraphSource(spec)
    values = source.values
    given = {key: value for key, value in values.items() if value != source.keys[key].default}
    placed = _PLACED.get(values["placement"], "")
    if source.path:
        home = f"of {CAPTURES[source.name].noun}" if source.name in CAPTURES else f"in {spec.written or spec.name}"
        phrase = f"the {placed}heap {home}"
        details = ["without its gaps"] if values["placement"] == "sequential" else []
    else:
        phrase = f"{placed}{GENERATORS[source.name].noun} of {_objects(values['n'])}"
        phrase = f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"
        details = [f"freed {_objects(given['cascade'])} at a time"] if "cascade" in given else []
        details += [f"{100 * given[key]:g}% {words}" for key, words in _SHARES.items() if key in given]
        details += [f"{given[key]} {own.help}" for key, own in GENERATORS[source.name].own_keys.items() if key in given]
    if "seed" in given:
        details.append(f"seed {given['seed']}")
    return f"{phrase} ({', '.join(details)})" if details else phrase


def describe_program(spec: Spec) -> str:
    """A noun phrase, such as "the program hash-map at 100,000"."""
    values = spec.resolve(program_keys(spec.name))
    phrase = f"the program {shipped_name(spec.name) or spec.written or spec.name}"
    if values["entry"] != DEFAULT_ENTRY:
        phrase = f"{values['entry']} in {phrase}"
    return phrase if values["arg"] is None else f"{phrase} at {values['arg']:,}"


def _objects(number: int) -> str:
    """With K and M as a spec has them, for powers of 1,024."""
    for suffix, unit in (("M", 1 << 20), ("K", 1 << 10)):
        if number % unit == 0:
            return f"{number // unit}{suffix} objects"
    return "1 object" if number == 1 else f"{number:,} objects"
