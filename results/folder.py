"""Run folders: a plan, and batches of samples from which all else is derived."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.results.records import FORMAT, Batch, Check, Failure, Place, Plan, Record, Stage, Worker

Stored = TypeVar("Stored", bound=Record)
Samples = dict[str, list[float]]

PLAN, SAMPLES, OUTPUT = "plan.json", "samples", "output"


@dataclass(frozen=True)
class Run:
    """A run, finished or not."""

    folder: Path
    plan: Plan
    checks: dict[int, Check]  # By case.
    workers: list[Worker]
    damage: dict[Path, str] = field(default_factory=dict)  # What is wrong with each file that was left out.

    def with_batch(self, batch: Batch) -> "Run":
        checks = self.checks | {check.case: check for check in batch.checks}
        for case in batch.instructions.keys() & checks.keys():
            counts = checks[case].counts
            counted = {cell: counts.get(cell, {}) | {"instructions": n} for cell, n in batch.instructions[case].items()}
            checks[case] = checks[case].model_copy(update={"counts": counts | counted})
        return replace(self, checks=checks, workers=self.workers + batch.workers)

    def stage(self, stage: Stage) -> list[Worker]:
        return [worker for worker in self.workers if worker.stage == stage]

    @property
    def damaged(self) -> list[str]:
        return [cause.replace(str(path), f"{SAMPLES}/{path.name}") for path, cause in self.damage.items()]

    @property
    def spent_s(self) -> float:
        """The wall time of all its finished work, over every attempt."""
        return sum(check.spent_s for check in self.checks.values()) + sum(worker.spent_s for worker in self.workers)

    @property
    def failures(self) -> dict[Place, Failure]:
        """By case and cell, the first thing that went wrong. Such a cell has no time."""
        found = [each.failures for each in self.checks.values()] + [each.failures for each in self.workers]
        return {(each.case, each.cell): each for failures in reversed(found) for each in failures}

    def sound_samples(self, stage: Stage = "main") -> Iterator[tuple[Worker, dict[Place, Samples]]]:
        """Each worker with its samples, less those of cells that failed in any worker, or whose check is lost."""
        failures = self.failures
        for worker in self.stage(stage):
            timed = {(each.case, each.cell): each.samples for each in worker.timings if each.case in self.checks}
            yield worker, {place: samples for place, samples in timed.items() if place not in failures}


def write_plan(folder: Path, plan: Plan) -> None:
    write_atomically(folder / PLAN, plan.model_dump_json(indent=1))


def write_batch(folder: Path, name: str, batch: Batch) -> None:
    (folder / SAMPLES).mkdir(exist_ok=True)
    write_atomically(folder / SAMPLES / f"{name}.json", batch.model_dump_json())


def read_record(path: Path, model: type[Stored], newest_format: int = FORMAT) -> Stored:
    """Read one stored file, refusing a newer format before judging its content."""
    try:
        content = json.loads(path.read_bytes())
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > newest_format:
            raise NewerFormatError(
                f"{path} has format {version}, but this dropbench reads up to {newest_format}; upgrade dropbench"
            )
        return model.model_validate(content)
    except NewerFormatError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


class NewerFormatError(InputError):
    """Unlike damage, this is never a reason to skip a file."""


def read_run(folder: Path) -> Run:
    """A damaged file of samples costs only itself."""
    if not (folder / PLAN).is_file():
        raise InputError(f"{folder} is not a run: it has no {PLAN}; give a folder that dropbench wrote")
    run = Run(folder, read_record(folder / PLAN, Plan), {}, [])
    sources: dict[tuple[Stage, int, int, int], Path] = {}
    for path in sorted((folder / SAMPLES).glob("*.json")):
        try:
            batch = read_record(path, Batch)
        except InputError as error:
            run.damage[path] = str(error)
            continue
        for key in ((each.stage, each.index, t.case, t.cell) for each in batch.workers for t in each.timings):
            if sources.setdefault(key, path) != path:  # A copy would pass for one more independent worker.
                raise InputError(f"{path} and {sources[key].name} hold the same worker's samples; remove one")
        run = run.with_batch(batch)
    return run
