"""`run`: time strategies against each other."""

from dropbench.harness.cli.options import Options, SuiteFile, with_options
from dropbench.harness.cli.output import exit_if_failed, present


@with_options()
def run(options: Options, suite: SuiteFile = None) -> None:
    """Time strategies against each other, and write a report. With no workload, use the built-in suite."""
    measured = options.execute(options.plan("run", suite))
    present(measured)
    exit_if_failed(measured)
