"""Commands in the coordinator: each arm is set up alike, proved off the clock, and given a method of timing."""

import hashlib
import math
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from dropbench.errors import CellError, InputError
from dropbench.harness.benches.base import Prepared, Proof, Subject
from dropbench.harness.benches.command.arms.apart import Apart
from dropbench.harness.benches.command.arms.counters import Counter
from dropbench.harness.benches.command.arms.processes import STREAMS, Arm
from dropbench.harness.benches.command.bench import CommandBench
from dropbench.harness.benches.command.loops import Loops
from dropbench.harness.benches.command.method import Circumstances, Method, choose
from dropbench.harness.benches.command.output import ending
from dropbench.harness.benches.command.proof import Prover, limited
from dropbench.harness.host import free_memory_bytes
from dropbench.kernels.toolchain.build import Build
from dropbench.kernels.toolchain.cache import digest
from dropbench.results.folder import PLAN
from dropbench.results.records import Case, CommandFacts, Settings
from dropbench.workloads.spec import Key, Spec


class CommandSubject(Subject):
    """One command under several loops, or several commands."""

    measures = ("command",)
    runs_commands = True
    baseline = "lean"

    def __init__(self, case: Case, settings: Settings) -> None:
        super().__init__(case, settings)
        assert case.setup
        self.setup, self.loops = case.setup, Loops(case)
        if sys.platform != "linux":
            raise InputError("commands can be timed on Linux only")
        if settings.runner == "pyperf":
            raise InputError("--runner pyperf cannot time commands; leave it out, or use `pyperf command`")
        if not Path(self.setup.folder).is_dir():
            raise InputError(f"there is no folder {self.setup.folder} to run commands in")
        if self.setup.input and not Path(self.setup.input).is_file():
            raise InputError(
                f"--input {self.setup.input} is no file; every run reads it, so save a pipe's content first"
            )
        self._needs_callgrind = bool(settings.instructions) and Counter(os.getpid()).close() is None
        if self._needs_callgrind and not shutil.which("valgrind"):
            raise InputError("this machine has no instruction counter; install valgrind, or leave out --instructions")

    @classmethod
    def keys(cls, spec: Spec) -> Mapping[str, Key]:
        return {}

    def builds(self) -> list[Build]:
        """The libraries depend on the Lean that the command turns out to run, so `prepare` builds them."""
        return []

    def code(self, cell: int) -> str:
        return self.loops.code(cell)

    def commands(self, scratch: Path) -> list[str]:
        """What each cell runs."""
        return [cell.command or self.case.spec for cell in self.case.cells]

    def named_files(self) -> list[Path]:
        """The programs and files that the commands name. A change to one makes another workload."""
        folder, found = Path(self.setup.folder), []
        for command in {cell.command or self.case.spec: None for cell in self.case.cells}:
            with suppress(ValueError, OSError):  # Not all that a shell takes is a list of words, or a word a path.
                program, *arguments = shlex.split(command)
                found += [folder / word for word in [shutil.which(program) or program, *arguments]]
        return [path for path in dict.fromkeys(found) if os.path.isfile(path) and path.parts[1] != "proc"]  # noqa: PTH113

    def prepare(self, scratch: Path) -> Prepared:
        folder, commands = scratch / digest(self.case.model_dump_json()), self.commands(scratch)
        folder.mkdir(parents=True)
        if self.setup.input:
            shutil.copyfile(self.setup.input, folder / "input")
        changed_ns = {path: path.stat().st_ctime_ns for path in self.named_files()}
        prover, arms = self._prove(commands, folder)
        if self.earlier and (facts := self.earlier.command):  # A run is timed in one way from start to end.
            method, files = Method(*(getattr(facts, name) for name in Method._fields)), facts.files
        else:
            method = choose(list(prover.behaviours.values()), prover.circumstances)
            # A file that the command has changed is its output, and no part of the workload.
            files = [str(path) for path, ns in changed_ns.items() if path.is_file() and path.stat().st_ctime_ns == ns]
        arms |= {cell: limited(arms[cell], seen) for cell, seen in prover.behaviours.items()}
        bench = partial(CommandBench, arms, method, prover.expected(self.loops.stock_cells))
        fingerprint = digest(*self.loops.identities(), *map(_content, [*files, str(arms[0].input)]))
        return Prepared(bench, fingerprint, {}, math.inf, together=True, proof=_proof(prover, arms, method, files))

    def _prove(self, commands: list[str], folder: Path) -> tuple[Prover, dict[int, Arm]]:
        """Make the untimed runs. Gives what they showed, and the arms as they are to be timed."""
        setup, arms = self.setup, {cell: self._arm(command, folder, cell) for cell, command in enumerate(commands)}
        given = Circumstances(self.settings.turns, bool(setup.prepare), setup.copy_project, free_memory_bytes())
        with Apart() as apart:
            prover = Prover(apart, given, ignore_failure=self.settings.ignore_failure)
            if self.loops.strategies:
                arms = self._prove_loops(prover, arms, self._arm(commands[0], folder, len(arms)))
            else:
                arms = {cell: self.loops.in_arm(cell, arm) for cell, arm in arms.items()}
                noting = {cell: self.loops.noting(arm) for cell, arm in arms.items()}
                prover.prove_commands(noting, self.loops.require_called)
            if self._needs_callgrind and not self.earlier:
                prover.count_instructions(arms)
        return prover, arms

    def _arm(self, command: str, folder: Path, number: int) -> Arm:
        """All paths of one kind are of one length, since the environment decides where a process's stack starts."""
        own, place, environment = folder / f"{number:05}", Path(self.setup.folder), dict(os.environ)
        (own / "output").mkdir(parents=True)
        for stream in STREAMS:
            (own / "output" / stream).touch()
        if self.setup.copy_project:
            place = Path(shutil.copytree(place, own / "project" / place.name, symlinks=True, ignore=_runs_among))
            (own / "tmp").mkdir()
            environment["TMPDIR"] = str(own / "tmp")
        source = folder / "input" if self.setup.input else Path(os.devnull)
        timeout_s = self.settings.timeout_s or math.inf
        return Arm(command, place, own / "output", environment, {}, self.setup.prepare, source, timeout_s)

    def _prove_loops(self, prover: Prover, plain: dict[int, Arm], stock: Arm) -> dict[int, Arm]:
        """Gives the arms with their loops, but the stock run in place of each if that fails."""
        try:
            seen = prover.watch(self.loops.scouting(stock))
            self.loops.learn_from(stock)
        except CellError as error:
            prover.failures = dict.fromkeys(plain, error)
            return dict.fromkeys(plain, stock)
        arms = {}
        for cell, arm in plain.items():
            try:
                arms[cell] = self.loops.in_arm(cell, limited(arm, seen))
            except CellError as error:
                prover.failures[cell] = error
        if self.earlier and self.earlier.command:
            prover.take_as_proved(arms, stock, seen, self.earlier.command.compared)
            return plain | arms
        noting = {cell: self.loops.noting(arm) for cell, arm in arms.items()}
        second = next((noting[cell] for cell in self.loops.stock_cells if cell in noting), stock)
        prover.prove_loops(noting, stock, seen, second, self.loops.require_called)
        return plain | arms


def _proof(prover: Prover, arms: Mapping[int, Arm], method: Method, files: list[str]) -> Proof:
    endings = {cell: ending(arm.output) for cell, arm in arms.items()}
    return Proof(
        counts={cell: prover.counts.get(cell, {}) for cell in prover.behaviours},
        failures={cell: (error.status, error.detail) for cell, error in prover.failures.items()},
        sample_s={cell: seen.usage.wall_ns / 1e9 * method.repeats for cell, seen in prover.behaviours.items()},
        facts=CommandFacts(**method._asdict(), compared=list(prover.printed), endings=endings, files=files),
        outputs={f"{cell}-{stream}.txt": arm.output / stream for cell, arm in arms.items() for stream in STREAMS},
    )


def _content(path: str) -> str:
    with suppress(OSError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return "unreadable"


def _runs_among(folder: str, names: list[str]) -> list[str]:
    """What a copy of the project leaves out: runs, this one too, and what cannot be copied, such as a socket."""
    paths = (Path(folder, name) for name in names)
    return [
        path.name
        for path in paths
        if not (path.is_symlink() or path.is_file() or (path.is_dir() and not _is_run(path)))
    ]


def _is_run(folder: Path) -> bool:
    return (folder / PLAN).is_file() and any((folder / name).is_dir() for name in ("samples", ".heaps"))
