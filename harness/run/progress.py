"""The progress bar, on standard error."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich import progress
from rich.console import Console

Item = TypeVar("Item")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Nobody reads the progress any more. That is no reason to stop measuring."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Progress:
    """On a terminal, a bar with the time left. In a log, a line per phase."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = _Console(stderr=True, quiet=quiet, markup=False, highlight=False)

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Work whose length is not known."""
        with self.bar(name):
            yield

    def each(self, name: str, items: Sequence[Item]) -> Iterator[Item]:
        if not items:
            return
        with self.bar(name) as show:
            for done, item in enumerate(items, 1):
                yield item
                show(done / len(items))

    @contextmanager
    def bar(self, name: str) -> Iterator[Callable[[float], None]]:
        """Gives a function to call with the share that is done."""
        if not self._console.is_terminal:
            self.say(f"{name}...")
            yield lambda _: None
            return
        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("so far, about"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
        )
        # Redrawing takes a core for a moment, so it is rare. Steps are long, so the estimate looks far back.
        with progress.Progress(
            *columns, console=self._console, transient=True, refresh_per_second=1, speed_estimate_period=86400
        ) as bar:
            task = bar.add_task(name, total=1)
            bar.advance(task, 0)
            yield lambda share: bar.update(task, completed=share)
