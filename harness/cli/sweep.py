"""`sweep`: vary a key, and recommend a value."""

from dropbench.harness.cli.options import Options, RadarFile, SuiteFile, with_options
from dropbench.harness.cli.output import conclude


@with_options()
def sweep(options: Options, suite: SuiteFile = None, radar: RadarFile = None) -> None:
    """Vary the deque's capacity, or any other key, and recommend the smallest that is enough."""
    conclude(options.execute(options.plan("sweep", suite)), radar)
