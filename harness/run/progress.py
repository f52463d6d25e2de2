"""The progress bar, on standard error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich import progress
from rich.console import Console

Item = TypeVar("Item")


class Progress:
    """On a terminal, a bar with the time left. In a log, a line per phase."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Work whose length is not known."""
        for _ in self.each(name, [None]):
            yield

    def each(self, name: str, items: Sequence[Item]) -> Iterator[Item]:
        if not items:
            return
        if not self._console.is_terminal:
            self.say(f"{name}...")
            yield from items
            return
        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
        )
        # Redrawing takes a core for a moment, so it is rare. Steps are long, so the estimate looks far back.
        with progress.Progress(
            *columns, console=self._console, transient=True, refresh_per_second=1, speed_estimate_period=86400
        ) as bar:
            task = bar.add_task(name, total=len(items))
            bar.advance(task, 0)
            for item in items:
                yield item
                bar.advance(task)
