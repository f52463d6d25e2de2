"""Putting each cell's strategy and allocator into its arm, by a preloaded library."""

from dropbench.errors import InputError
from dropbench.harness.benches.command.processes import Arm
from dropbench.kernels.toolchain.build import Build
from dropbench.results.records import Case

OWN_ALLOCATOR = "own"


class Loops:
    def __init__(self, case: Case) -> None:
        if case.allocator != "own" or not case.cells[0].command:
            raise InputError("a strategy or an allocator cannot be put into a command yet")
        self.strategies = {}
        self.stock_cells = []

    def builds(self) -> list[Build]:
        return []

    def code(self, cell: int) -> str:
        return ""

    def identities(self) -> list[str]:
        return []

    def in_arm(self, cell: int, arm: Arm) -> Arm:
        return arm
