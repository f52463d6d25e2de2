"""What a page calls a run's workloads and strategies, and the line that defines each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from dropbench.reports import words
from dropbench.reports.document import Group, Row, Section, Term
from dropbench.results.history.night import NightCase
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.records import OWN_ALLOCATOR, Case, Cell, Origin

# From real work to the least real, which is their order on every page.
NOUNS: dict[Origin, str] = {
    "command": "real command",
    "program": "program",
    "captured": "captured heap",
    "generated": "generated heap",
}
MEANINGS: dict[Origin, str] = {
    "command": "Real work: a whole command, timed from its start to its exit.",
    "program": "It is compiled by dropbench, and timed whole.",
    "captured": "It is a captured heap, freed outside its program.",
    "generated": "It is a generated heap, not real work.",
}
CLOCKS = {"cpu": "CPU time", "wall": "wall time"}
CHURN = (
    "The heap is built, walked and freed several times over, and all of that is timed. "
    "This shows what an order of freeing costs the next build."
)
UNDESCRIBED = "No description was stored. The command “dropbench list” describes each built-in name."


def realness(origin: Origin) -> int:
    """Least for real work, so that sorting puts it first."""
    return list(NOUNS).index(origin)


def real_first(outcomes: Outcomes) -> list[list[Outcome]]:
    return sorted(outcomes.by_case, key=lambda own: realness(own[0].case.origin))


def by_origin(outcomes: Iterable[Outcome]) -> dict[Origin, list[Outcome]]:
    found = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda outcome: realness(outcome.case.origin)):
        found[outcome.case.origin].append(outcome)
    return found


def case_phrase(case: Case | NightCase, title: str) -> str:
    """A workload inside a sentence, with what its title adds in brackets: "a list under mimalloc and churn"."""
    conditions = title.removeprefix(case.workload).strip(" ()").replace(", ", " and ")
    return (case.phrase or words.name(case.workload)) + (f" under {conditions}" if conditions else "")


def case_heading(case: Case | NightCase, title: str) -> str:
    return words.capitalized(case_phrase(case, title)) if case.phrase else title


def phrase(outcome: Outcome) -> str:
    return case_phrase(outcome.case, outcome.case_title)


def heading(outcome: Outcome) -> str:
    return case_heading(outcome.case, outcome.case_title)


def spec(case: Case | NightCase) -> str:
    """To stand beside a heading that is in words."""
    return case.workload if case.phrase else ""


def group(outcomes: Outcomes, own: Sequence[Outcome], rows: Sequence[Row]) -> Group:
    """Under their case's heading, with its spec or its clock, and with its host where the run had several."""
    asides = [spec(own[0].case), f"judged on {CLOCKS[own[0].facts.clock]}" if own[0].facts else ""]
    if len({worker.host.name for worker in outcomes.run.workers}) > 1:
        asides += [f"on {host}" for host in dict.fromkeys(each.host for each in own) if host]
    return Group(rows, heading(own[0]), ", ".join(filter(None, asides)))


def noun_for_cells(outcomes: Iterable[Outcome]) -> str:
    return "Command" if all(each.cell.command for each in outcomes) else "Strategy"


def glossary(shown: Sequence[Outcome]) -> list[Section]:
    """Where commands are compared with each other, they are neither strategies nor workloads, and need no line."""
    judged = [each for own in by_origin(shown).values() for each in own if not each.cell.command]
    cases = [each.case for each in judged]
    workloads = {case.series if case.varied else case.workload: _with_spelling(case) for case in cases}
    workloads |= {case.measure: CHURN for case in cases if case.measure == "churn"}
    workloads |= {
        case.allocator: f"{case.allocator_description} It is the allocator."
        for case in (each.case for each in shown)
        if case.allocator_description and case.allocator != OWN_ALLOCATOR
    }
    return glossary_of({_strategy_name(each.cell): _strategy_meaning(each.cell) for each in judged}, workloads)


def glossary_of(strategies: dict[str, str], workloads: dict[str, str]) -> list[Section]:
    how = "A strategy is a loop that frees an object once its reference count reaches zero, and all that dies with it."
    return [Section("The strategies", how, terms=_terms(strategies)), Section("The workloads", terms=_terms(workloads))]


def _terms(meanings: dict[str, str]) -> list[Term]:
    """Names that share a meaning share a line."""
    names = defaultdict(list)
    for name, meaning in meanings.items():
        names[meaning].append(name)
    return [Term(" · ".join(own), meaning) for meaning, own in names.items()]


def _strategy_name(cell: Cell) -> str:
    """One name serves all the points of a sweep."""
    return cell.title.replace(cell.strategy, cell.series, 1) if cell.varied else cell.title


def _strategy_meaning(cell: Cell) -> str:
    return (
        "The earlier code of the strategy named before the @." if cell.is_earlier else cell.description or UNDESCRIBED
    )


def workload_meaning(case: Case | NightCase) -> str:
    return f"{case.description} {MEANINGS[case.origin]}".strip()


def _with_spelling(case: Case) -> str:
    spelling = f"It stands for {words.name(case.spec)}." if case.spec != case.workload and not case.varied else ""
    return " ".join(filter(None, [workload_meaning(case), spelling]))
