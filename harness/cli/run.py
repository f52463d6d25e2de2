"""`run`: time strategies against each other."""

from dropbench.harness.cli.options import Against, Options, RadarFile, SuiteFile, with_options
from dropbench.harness.cli.output import conclude


@with_options()
def run(options: Options, suite: SuiteFile = None, against: Against = None, radar: RadarFile = None) -> None:
    """Time strategies against each other, and write a report. With no workload, use the built-in suite."""
    conclude(options.execute(options.plan("run", suite, against)), radar)
