"""What a profile says: whether freeing is worth working on, what is freed, and by whom."""

import math
import shlex
from collections.abc import Sequence

from dropbench.reports import provenance, words
from dropbench.reports.document import (
    Answer,
    Chart,
    Column,
    Group,
    Link,
    Listing,
    Note,
    Page,
    Row,
    Section,
    Table,
    Term,
)
from dropbench.reports.plots import NEUTRAL, PLAIN, Bar, Bars
from dropbench.results.profile import (
    LARGE_CASCADE,
    LARGEST,
    PROFILE,
    SAMPLE,
    Caller,
    Capture,
    Profile,
    SizeClass,
    large_share,
)

FEW_SAMPLES = 500
_BANDS = (0, 1, 2, 16, 256, LARGE_CASCADE, 1 << 16, 1 << 20)  # Where each row of sizes starts.
_CALLERS_IN_ANSWER = 3

_TERMS = (
    Term("The loop", "Lean's lean_dec_ref_cold, which runs whenever a reference that may be the last is given up."),
    Term("Cascade", "All that one call of the loop frees: an object, then the children that only it held, and so on."),
)
_CALLS = Column("Calls", "Calls of the loop.")
_OBJECTS = Column("Objects", "The objects that those calls freed.")
_TIME = Column("Time", "Their share of the time in all cascades, the allocator's free included.", is_conclusion=True)


def profile_page(profile: Profile) -> Page:
    sections = [_time(profile), _sizes(profile), _callers(profile), _kinds(profile), _children(profile)]
    return Page(
        title=f"Profile of {words.short(profile.command)}",
        answer=_answer(profile),
        sections=[*sections, _captures(profile)],
        machine=provenance.machine(profile.host),
        command=Listing("To profile it afresh:", _command_line("profile", profile)),
        facts=[
            Term("Taken", words.minute(profile.created)),
            Term("Method", "The command ran twice: once sampled by a timer, and once with a loop that counts."),
            Term(Link(PROFILE, PROFILE), "Every figure on this page."),
            provenance.MARKDOWN,
        ],
    )


def _answer(profile: Profile) -> Answer:
    loop, free, allocate = profile.loop_share, profile.free_share, profile.allocate_share
    further = [
        f"Lean's freeing loop takes {_share(loop)} of that time. The allocator takes {_share(free)} to free and "
        f"{_share(allocate)} to allocate.",
        f"The loop was called {words.large(profile.calls)} times and freed {words.large(profile.objects_freed)} "
        f"objects. The largest cascade freed {words.count(profile.largest_cascade)}, and those of "
        f"{LARGE_CASCADE:,} or more took {_share(large_share(profile.sizes))} of the time in cascades.",
        f"The freed objects were {_shares(profile.kinds)}.",
        f"Their fields were {_shares(_sorts(profile), plural=False)}.",
    ]
    if costliest := [caller for caller in profile.callers[:_CALLERS_IN_ANSWER] if caller.time_share >= 0.01]:
        named = [f"{words.short(caller.name)} ({_share(caller.time_share)})" for caller in costliest]
        further.append(f"The most time went to cascades started by {words.joined(named)}.")
    strategies = [word for strategy in profile.worth_trying for word in ("-s", strategy)]
    return Answer(
        headline=f"Another loop can save at most {_share(loop + free)} of the CPU time of "
        f"{words.name(profile.command)}, or {_share(loop + free + allocate)} if it also makes allocating cheaper.",
        further=further,
        notes=_notes(profile),
        table=_size_table(profile),
        key="A cascade is all that one call frees, and Time is the share of the time in all cascades. "
        f"The loop's share of the CPU time is good to {_margin(profile)}.",
        next_step=Listing("To see what another loop really gains:", _command_line("time", profile, strategies)),
    )


def _notes(profile: Profile) -> list[Note]:
    notes = list(profile.warnings)
    if profile.samples < FEW_SAMPLES:
        notes.append(f"The shares rest on only {words.plural(profile.samples, 'sample')}; profile a longer run.")
    if profile.largest.calls_cut:
        kept = words.count(profile.largest.objects_freed)
        notes.append(f"The largest cascade met the cap on size, so {LARGEST} holds only its first {kept} objects.")
    return [Note(text) for text in notes]


def _parts(profile: Profile) -> list[tuple[str, float]]:
    parts = {"The loop": profile.loop_share, "Freeing": profile.free_share, "Allocating": profile.allocate_share}
    return [*parts.items(), ("All else", max(0, 1 - sum(parts.values())))]


def _time(profile: Profile) -> Section:
    parts = _parts(profile)
    rows = [Row([name, _share(share), words.duration(share * profile.cpu_ns)]) for name, share in parts]
    columns = [
        Column("CPU time", is_number=False),
        Column("Share", "Of the CPU time of all the command's processes, by sampling.", is_conclusion=True),
        Column("Time", "That share of one run."),
    ]
    bars = [Bar(name, _share(share), share, NEUTRAL if name == parts[-1][0] else PLAIN) for name, share in parts]
    return Section(
        "Where the time goes",
        f"Freeing and allocating are the allocator's work, whoever asks for it. With {profile.samples:,} samples, "
        f"the loop's share is good to {_margin(profile)} at 95% confidence.",
        charts=[Chart(Bars([("", bars)]), f"Shares of CPU time: {_listed(bars)}.")],
        table=Table(columns, [Group(rows)]),
        terms=_TERMS,
    )


def _sizes(profile: Profile) -> Section:
    bands = _bands(profile.sizes)
    measures = {
        "By calls": [_ratio(band.calls, profile.calls) for band in bands],
        "By objects freed": [_ratio(band.objects, profile.objects_freed) for band in bands],
        "By time": [band.time_share for band in bands],
    }
    groups = [
        (title, [Bar(_size(band), _share(share), share) for band, share in zip(bands, shares, strict=True)])
        for title, shares in measures.items()
    ]
    return Section(
        "Sizes of cascades",
        "Another order of freeing helps only in large cascades, where the loop can look ahead. A call frees nothing "
        "when it lowers a count that threads share. Counts are exact; times are rough for the smallest cascades.",
        charts=[Chart(Bars(groups), " ".join(f"{title}: {_listed(bars)}." for title, bars in groups))],
        table=_size_table(profile),
    )


def _size_table(profile: Profile) -> Table:
    bands = _bands(profile.sizes)
    rows = [Row([_size(each), f"{each.calls:,}", f"{each.objects:,}", _share(each.time_share)]) for each in bands]
    return Table([Column("Objects in a cascade", is_number=False), _CALLS, _OBJECTS, _TIME], [Group(rows)])


def _bands(sizes: Sequence[SizeClass]) -> list[SizeClass]:
    """Fewer and wider classes."""
    bands = []
    for least, end in zip(_BANDS, (*_BANDS[1:], math.inf), strict=True):
        if within := [each for each in sizes if least <= each.least < end]:
            sums = {name: sum(getattr(each, name) for each in within) for name in ("calls", "objects", "time_share")}
            bands.append(SizeClass(least=least, most=within[-1].most if end == math.inf else int(end) - 1, **sums))
    return bands


def _callers(profile: Profile) -> Section:
    def row(caller: Caller) -> Row:
        counts = (f"{count:,}" for count in (caller.calls, caller.objects, caller.largest))
        return Row([caller.name, *counts, _share(caller.time_share)])

    largest = Column("Largest", "The most objects that one of those calls freed.")
    return Section(
        "Who starts the costliest cascades",
        "The function that gave up the last reference. A definition is counted together with its lambdas, and with "
        "whatever was inlined into it. “f (in g)” is the copy of f that Lean specialized for g.",
        table=Table(
            [Column("Function", is_number=False), _CALLS, _OBJECTS, largest, _TIME],
            [Group([row(caller) for caller in profile.callers])],
        ),
    )


def _kinds(profile: Profile) -> Section:
    return Section("Kinds of object freed", table=_counted("Kind", "Objects", "freed", profile.kinds))


def _sorts(profile: Profile) -> dict[str, int]:
    children = profile.children
    return {
        "scalar": children.scalar,
        "dead": children.freed,
        "dead (atomic)": children.freed_atomic,
        "surviving": children.surviving,
        "surviving (atomic)": children.surviving_atomic,
        "persistent": children.persistent,
    }


def _children(profile: Profile) -> Section:
    return Section(
        "What the loop finds in the fields",
        "The loop reads the count of every child that is not a scalar, and frees only the dead ones.",
        table=_counted("Child", "Fields", "of freed objects", _sorts(profile)),
        terms=[
            Term("Surviving", "Something else still holds it, so its count is only lowered."),
            Term("Atomic", "Threads share it, so lowering its count takes a costly locked instruction."),
            Term("Persistent", "It is never counted or freed, as is true of constants and imported modules."),
        ],
    )


def _captures(profile: Profile) -> Section:
    def row(name: str, capture: Capture, calls: int) -> Row:
        cap = "met" if capture.calls < calls else "not met"
        if capture.calls_cut:
            cap = f"met, and {words.plural(capture.calls_cut, 'call')} cut short"
        counts = (capture.calls, capture.objects_freed, capture.objects - capture.objects_freed)
        return Row([Link(name, name), *(f"{count:,}" for count in counts), cap])

    columns = [
        Column("File", is_number=False),
        _CALLS,
        _OBJECTS,
        Column("Survivors", "The objects that they met and did not free."),
        Column("Cap", "Whether the cap on a capture's size left anything out.", is_number=False),
    ]
    return Section(
        "Captured heaps",
        f"The largest cascade, and stretches of consecutive calls drawn from the whole run, which make up "
        f"{_share(_ratio(profile.sample.calls, profile.calls))} of its calls. They hold kinds, sizes, counts and "
        "addresses, but no strings or other contents. Small cascades mostly free what the program has just touched, "
        "so the sample is replayed from the cache.",
        table=Table(columns, [Group([row(LARGEST, profile.largest, 1), row(SAMPLE, profile.sample, profile.calls)])]),
        listings=[Listing("To replay them, from this folder:", f"dropbench run -w {LARGEST} -w {SAMPLE}")],
    )


def _counted(title: str, unit: str, which: str, counts: dict[str, int]) -> Table:
    total = sum(counts.values())
    columns = [
        Column(title, is_number=False),
        Column(unit, f"{unit} {which}, counted exactly."),
        Column("Share", f"Of all {unit.lower()} {which}.", is_conclusion=True),
    ]
    return Table(columns, [Group([Row([name, f"{n:,}", _share(_ratio(n, total))]) for name, n in counts.items()])])


def _shares(counts: dict[str, int], *, plural: bool = True) -> str:
    """Those of at least 1%, the largest first."""
    total = sum(counts.values())
    common = sorted((name for name in counts if counts[name] * 100 >= total > 0), key=counts.__getitem__, reverse=True)
    return words.joined([f"{words.percent(counts[name] / total)} {name}{'s' if plural else ''}" for name in common])


def _command_line(name: str, profile: Profile, more: Sequence[str] = ()) -> str:
    options = {"-a": profile.allocator, "--prepare": profile.prepare, "--input": profile.input}
    given = [word for flag, value in options.items() if value for word in (flag, value)]
    return shlex.join(["dropbench", name, profile.command, *more, *given])


def _margin(profile: Profile) -> str:
    """Wilson's interval, which is not empty for a share of 0."""
    share, samples, z = min(profile.loop_share, 1), max(profile.samples, 1), 1.96
    margin = z * math.sqrt(samples * share * (1 - share) + z * z / 4) / (samples + z * z)
    return f"{100 * margin:.1f} points either way"


def _size(band: SizeClass) -> str:
    return f"{band.least:,}" if band.least == band.most else f"{band.least:,} to {band.most:,}"


def _listed(bars: Sequence[Bar]) -> str:
    return "; ".join(f"{bar.label}, {bar.text}" for bar in bars)


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0


def _share(share: float) -> str:
    return f"{100 * share:.1f}%"
