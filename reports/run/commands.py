"""What is said only of whole commands: how each was timed, what was checked, and what it printed."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from dropbench.reports import words
from dropbench.reports.document import Link, Listing, Section, Term, Text
from dropbench.reports.run import names
from dropbench.results.folder import OUTPUT
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.records import CommandFacts

STREAMS = {"stdout": "standard output", "stderr": "standard error"}
BRIEF_OUTPUTS, BRIEF_LINES = 3, 3  # In the terminal and in Markdown.


def _cases(outcomes: Outcomes) -> list[tuple[list[Outcome], CommandFacts]]:
    return [(own, own[0].facts) for own in outcomes.by_case if own[0].facts]


def _checked(first: Outcome, facts: CommandFacts) -> str:
    if first.cell.command:
        return "The commands differ, so their output was not compared."
    if skipped := [name for stream, name in STREAMS.items() if stream not in facts.compared]:
        verb = "was" if len(skipped) == 1 else "were"
        return f"The {words.joined(skipped)} {verb} not compared, because two stock runs differ there."
    return "Output and exit status were checked against the stock run's."


def method(outcomes: Outcomes) -> str:
    """A sentence that holds for only some of the commands names them."""
    cases, places = _cases(outcomes), defaultdict(list)
    for own, facts in cases:
        # The stored reason gives the length of a turn, which would set each command apart from the others.
        in_turns = f"The runs took turns, and were judged on {names.CLOCKS[facts.clock]}."
        for sentence in (in_turns if facts.turns and len(cases) > 1 else facts.reason, _checked(own[0], facts)):
            places[sentence].append(names.phrase(own[0]))
    return " ".join(
        sentence if len(own) == len(cases) else f"For {words.some(own)}: {sentence}" for sentence, own in places.items()
    )


def _endings(outcomes: Outcomes) -> Iterator[Listing]:
    """Strategies share their baseline's output, where different commands each have their own."""
    for own, facts in _cases(outcomes):
        for each in own if own[0].cell.command else own[:1]:
            ending = facts.endings.get(each.place[1], "").strip("\n")
            if ending and "\N{REPLACEMENT CHARACTER}" not in ending:  # That one stands for bytes that are not text.
                whose = words.name(each.cell.title) if each.cell.command else names.phrase(each)
                yield Listing(f"The output of {whose} ends:", ending)


def brief_endings(outcomes: Outcomes) -> list[Listing]:
    return [
        Listing(lead, "\n".join(words.short(line, 120) for line in text.splitlines()[-BRIEF_LINES:]))
        for lead, text in list(_endings(outcomes))[:BRIEF_OUTPUTS]
    ]


def section(outcomes: Outcomes) -> Section:
    cases = _cases(outcomes)
    terms = [Term(names.heading(own[0]), _account(outcomes, own[0], facts)) for own, facts in cases]
    how = method(outcomes)
    if any(facts.turns for _, facts in cases):
        how += " Turns make the caches refill, so each time is a little longer than a lone run's would be."
    return Section("How the commands were timed", how, terms=terms, listings=list(_endings(outcomes)))


def _account(outcomes: Outcomes, first: Outcome, facts: CommandFacts) -> Text:
    manner = f"In turns of {words.number(1000 * facts.slice_s, 2)} ms" if facts.turns else "One after another"
    sentences = [f"{manner}, and judged on {names.CLOCKS[facts.clock]}."]
    if facts.repeats > 1:
        sentences.append(f"Each sample is of {facts.repeats:,} runs.")
    if setup := first.case.setup:
        sentences += [f"Before each run came “{setup.prepare}”, untimed."] if setup.prepare else []
        sentences += [f"Its input was {setup.input}."] if setup.input else []
        sentences += ["Each ran in its own copy of the project."] if setup.copy_project else []
    account: list[str | Link] = [" ".join(sentences)]
    for each, stream in product(outcomes.by_case[first.place[0]], STREAMS):
        name = f"{OUTPUT}/{each.place[0]}-{each.place[1]}-{stream}.txt"
        if (path := outcomes.run.folder / name).is_file() and path.stat().st_size:
            link = Link(f"{stream} of {words.name(each.cell.title)}", name)
            account += [" The whole output: " if len(account) == 1 else ", ", link]
    return tuple(account)
