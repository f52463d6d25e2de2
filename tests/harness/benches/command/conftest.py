import itertools
import os

import pytest

from dropbench.harness.benches.command.arms.apart import Apart
from dropbench.harness.benches.command.arms.processes import Arm


@pytest.fixture
def apart():
    with Apart() as apart:
        yield apart


@pytest.fixture
def arm(tmp_path):
    """Makes arms that all run in the folder `project`."""
    numbers = itertools.count()
    (tmp_path / "project").mkdir()

    def make(command, **fields):
        output = tmp_path / f"arm-{next(numbers)}" / "output"
        output.mkdir(parents=True)
        return Arm(command, tmp_path / "project", output, dict(os.environ), **fields)

    return make
