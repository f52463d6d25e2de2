"""`sweep`: vary a key, and recommend a value."""

from dropbench.harness.cli.options import Options, SuiteFile, with_options
from dropbench.harness.cli.output import exit_if_failed, present


@with_options()
def sweep(options: Options, suite: SuiteFile = None) -> None:
    """Vary the deque's capacity, or any other key, against dfs, and recommend the smallest that is enough."""
    measured = options.execute(options.plan("sweep", suite))
    present(measured)
    exit_if_failed(measured)
