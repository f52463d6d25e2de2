"""The plain words that a plan stores for its reports, which know nothing of workloads or kernels."""

from collections import Counter
from collections.abc import Sequence

from dropbench.harness.benches.subjects import subject_with_measure
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.results.records import OWN_ALLOCATOR, Case, Cell
from dropbench.workloads.descriptions import describe_graph, describe_program
from dropbench.workloads.graphs.catalog import GENERATORS, NAMED_GRAPHS
from dropbench.workloads.programs.catalog import PROGRAMS, shipped_name
from dropbench.workloads.spec import Spec

_PLACEMENTS = {
    "captured": "Its objects lie in memory as they did when it was saved.",
    "sequential": "Its objects lie in memory in the order that they were made.",
    "aged": "Aged: its pages lie in memory in random order, and so do the objects in each.",
    "shuffled": "Shuffled: its objects lie in memory in random order.",
}


def sentence(clause: str) -> str:
    """A first word that may be a name, such as dfs, keeps its case."""
    is_plain = clause.split()[0] in ("a", "an", "the", "our", "every", "official", "native")
    return f"{clause[0].upper() if is_plain else clause[0]}{clause[1:].removesuffix('.')}."


def numbered(commands: Sequence[str]) -> list[str]:
    """Titles for commands, of which some may be equal."""
    seen: Counter[str] = Counter()
    titles = []
    for command in commands:
        seen[command] += 1
        titles.append(command if seen[command] == 1 else f"{command} #{seen[command]}")
    return titles


def with_passes(cell: Cell) -> Cell:
    if not cell.passes:
        return cell
    from dropbench.workloads.ir.passes.registry import PASSES

    if cell.passes == "all":
        words = ["The program first goes through every compiler pass."]
    else:
        names = cell.passes.split(",")
        words = [f"The program first goes through the compiler pass{'es' if names[1:] else ''} {', '.join(names)}."]
        words += [
            f"{name}: {(PASSES[name].__doc__ or '').split('.')[0].replace('`', '')}." for name in dict.fromkeys(names)
        ]
    return cell.model_copy(update={"description": " ".join([cell.description, *words])})


def described(case: Case, spec: Spec | None) -> Case:
    """The case with its origin, phrase and descriptions. A label stands for itself, as a command does."""
    if spec is None or case.is_command:
        origin, phrase, description = "command", "", ""
    elif subject_with_measure(case.measure).takes_passes:
        shipped = PROGRAMS.get(shipped_name(spec.name) or "")
        origin, phrase = "program", describe_program(spec)
        description = f"A program that {shipped.summary}." if shipped else "A program in dropbench's IR."
    else:
        named = NAMED_GRAPHS.get(spec.name.lower())
        origin, phrase = "generated" if spec.name.lower() in GENERATORS else "captured", describe_graph(spec)
        shape = sentence(named.summary if named else "a heap that was read from a file")
        description = f"{shape} {_PLACEMENTS[case.definition['placement']]}"
    allocator = (
        "the command's own allocator" if case.allocator == OWN_ALLOCATOR else allocator_of(case.allocator).summary
    )
    words = {"phrase": "" if spec and spec.label else phrase, "description": description}
    return case.model_copy(update={"origin": origin, "allocator_description": sentence(allocator), **words})
