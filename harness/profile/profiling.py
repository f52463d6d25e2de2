"""A profile from end to end, for the command line and the API alike."""

import os
import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.harness.benches.command.arms.processes import Arm
from dropbench.harness.host import is_x86
from dropbench.harness.plan.provenance import this_host
from dropbench.harness.profile import findings
from dropbench.harness.profile.runs import observe
from dropbench.harness.run.launch import new_folder
from dropbench.harness.run.progress import Progress
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.lean.preload import preload, scout
from dropbench.kernels.lean.runtimes import require_called, runtimes_in
from dropbench.kernels.profiler import libraries
from dropbench.kernels.profiler.layout import Total
from dropbench.locks import exclusive_timing
from dropbench.reports.profile.page import profile_page
from dropbench.reports.render.html import REPORT, write_page
from dropbench.reports.render.markdown import write_summary
from dropbench.results.profile import LARGEST, PROFILE, SAMPLE, Profile, SizeClass, large_share

FOR_ANY_HEAP, FOR_LARGE_CASCADES = "recycle", "adaptive"  # The strategies that a profile recommends.
LEAST_LARGE_SHARE = 0.2  # Of the time in cascades, for the second to be worth a try.


def take_profile(
    command: str, progress: Progress, *, allocator: str | None, prepare: str, input_: Path | None, out: Path | None
) -> tuple[Profile, Path]:
    """Run the command twice, and write its profile to `out` or else a new folder. Gives that folder too."""
    _require_sound(command, input_, out)
    created, chosen, symbols = datetime.now(UTC), allocator_of(allocator) if allocator else None, findings.Symbols()
    with tempfile.TemporaryDirectory(prefix="dropbench-profile-") as name, exclusive_timing():
        scratch = Path(name)
        source = shutil.copyfile(input_, scratch / "input") if input_ else Path(os.devnull)
        arm = Arm(command, Path.cwd(), scratch, dict(os.environ), prepare=prepare, input=source)
        with progress.phase("Compiling"):
            sampling = [libraries.sampler(), scout(), preload(None, chosen, [])]
        with progress.phase("Running the command to sample it (run 1 of 2)"):
            sampled = observe(arm, sampling, scratch / "sampled")
        runtimes = runtimes_in(sampled.notes)
        spent = findings.cpu_ns_by_activity(sampled.ledger, symbols)
        shares = {activity: min(spent[activity] / sampled.usage.cpu_ns, 1) for activity in ("loop", "free", "allocate")}
        if sampled.change and not prepare:
            raise InputError(
                f"the loop took {shares['loop']:.1%} of the CPU time, but counting needs a second run, and the command "
                f"{sampled.change}; give a --prepare command that undoes its work, or `--prepare true` if none must"
            )
        with progress.phase("Running the command to count and capture (run 2 of 2)"):
            traced = observe(arm, [libraries.tracer(chosen, runtimes)], scratch / "traced")
        require_called(traced.notes)

        ledger, sizes = traced.ledger, findings.size_classes(traced.ledger)
        folder = out or new_folder(created)
        folder.mkdir(parents=True, exist_ok=True)
        profile = Profile(
            created=created,
            host=this_host(),
            command=command,
            allocator=allocator,
            prepare=prepare,
            input=str(input_ or ""),
            cpu_ns=sampled.usage.cpu_ns,
            samples=sampled.ledger.total(Total.SAMPLES),
            loop_share=shares["loop"],
            free_share=shares["free"],
            allocate_share=shares["allocate"],
            calls=sum(each.calls for each in sizes),
            objects_freed=sum(each.objects for each in sizes),
            largest_cascade=ledger.largest_cascade,
            threads=ledger.total(Total.THREADS),
            sizes=sizes,
            kinds=findings.kinds_freed(ledger),
            roots=findings.references(ledger, of_roots=True),
            children=findings.references(ledger, of_roots=False),
            callers=findings.costliest_callers(ledger, symbols),
            largest=findings.save_capture([ledger.largest()], folder / LARGEST),
            sample=findings.save_capture(ledger.windows(), folder / SAMPLE),
            worth_trying=_worth_trying(sizes),
            warnings=_warnings(sampled.usage.cpu_ns, traced.usage.cpu_ns),
        )
    write_atomically(folder / PROFILE, profile.model_dump_json(indent=1))
    write_page(folder / REPORT, page := profile_page(profile))
    write_summary(folder, page)
    return profile, folder


def _require_sound(command: str, input_: Path | None, out: Path | None) -> None:
    if os.uname().sysname != "Linux" or not is_x86():
        raise InputError("commands can be profiled on x86-64 Linux only")
    if not command.strip():
        raise InputError("the command is empty; give one quoted string, such as 'lean File.lean'")
    if input_ and not input_.is_file():
        raise InputError(f"--input {input_} is no file; both runs read it, so save a pipe's content first")
    if out and out.exists() and not (out / PROFILE).exists() and any(out.iterdir()):
        raise InputError(f"{out} holds other files, and no profile to replace; give --out a new or empty folder")


def _worth_trying(sizes: list[SizeClass]) -> list[str]:
    return [FOR_LARGE_CASCADES, FOR_ANY_HEAP] if large_share(sizes) >= LEAST_LARGE_SHARE else [FOR_ANY_HEAP]


def _warnings(sampled_ns: int, traced_ns: int) -> list[str]:
    """Tracing only adds time, so a second run that is much shorter did less."""
    if 2 * traced_ns >= sampled_ns:
        return []
    return ["The second run took under half the time of the first, so its counts miss work; undo that with --prepare."]
