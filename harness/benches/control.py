"""The control of a case that has no heap of its own to walk."""

from collections.abc import Callable, Mapping

from dropbench.harness.benches.base import Bench

CONTROL_WORKLOAD = "tree:n=64K,placement=aged"  # Frozen, like the loop itself.


class Controlled(Bench):
    """A bench, with one more cell that another bench serves."""

    def __init__(self, bench: Callable[[], Bench], control: Callable[[], Bench], control_cell: int) -> None:
        self._control, self._bench, self._control_cell = control(), bench(), control_cell

    def check(self, cell: int) -> Mapping[str, float]:
        return self._control.check(0) if cell == self._control_cell else self._bench.check(cell)

    def sample(self, cell: int) -> Mapping[str, float]:
        return self._control.sample(0) if cell == self._control_cell else self._bench.sample(cell)

    def run_under_callgrind(self, cell: int) -> None:
        self._bench.run_under_callgrind(cell)

    def close(self) -> None:
        self._bench.close()
        self._control.close()
