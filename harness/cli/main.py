"""The command line."""

import os
import sys
import traceback
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from dropbench.errors import CellError, InputError
from dropbench.harness.cli.compare import compare
from dropbench.harness.cli.eval import eval_
from dropbench.harness.cli.export import export
from dropbench.harness.cli.import_ import import_
from dropbench.harness.cli.inspect import inspect
from dropbench.harness.cli.lean import lean
from dropbench.harness.cli.list import list_names
from dropbench.harness.cli.nightly import nightly
from dropbench.harness.cli.opt import opt
from dropbench.harness.cli.options import expanded
from dropbench.harness.cli.output import EXIT_BAD_INPUT, EXIT_CELL_FAILED, EXIT_INTERRUPTED, EXIT_OUR_FAULT
from dropbench.harness.cli.profile import profile
from dropbench.harness.cli.report import report
from dropbench.harness.cli.run import run
from dropbench.harness.cli.source import source
from dropbench.harness.cli.surroundings import outlive_readers, stopping_as_by_ctrl_c
from dropbench.harness.cli.sweep import sweep
from dropbench.harness.cli.time import time

COMMANDS: dict[str, Callable[..., None]] = {
    "time": time,
    "run": run,
    "sweep": sweep,
    "profile": profile,
    "nightly": nightly,
    "compare": compare,
    "report": report,
    "inspect": inspect,
    "list": list_names,
    "source": source,
    "export": export,
    "lean": lean,
    "import": import_,
    "opt": opt,
    "eval": eval_,
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dropbench {version('dropbench')}")
        raise typer.Exit


def _before_any_command(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if os.name != "posix":
        raise InputError("workers need a Unix system; on Windows, run dropbench under WSL")


def _app(asked: str) -> typer.Typer:
    """Only the command that is asked for gets its options, so that `--help` stays quick."""
    app = typer.Typer(
        callback=_before_any_command,
        help="Is this way of freeing reference-counted objects faster, on which heaps, and can you believe it?",
        epilog="Exit codes: 0 fine, 1 regression found, 2 bad input, 3 a cell failed.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name, command in COMMANDS.items():
        app.command(name, help=command.__doc__)(expanded(command) if name == asked else lambda: None)
    return app


def _fail(message: object, status: int) -> NoReturn:
    print(f"dropbench: {' '.join(str(message).splitlines())}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    outlive_readers()
    words = sys.argv[1:] or ["--help"]
    with stopping_as_by_ctrl_c() as signals:
        try:
            status = _app(words[0])(words, prog_name="dropbench", standalone_mode=False)
        except InputError as error:
            _fail(error, EXIT_BAD_INPUT)
        except CellError as error:
            _fail(error, EXIT_CELL_FAILED)
        except typer.TyperException as error:
            _fail(error.format_message(), EXIT_BAD_INPUT)
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename else error, EXIT_BAD_INPUT)
        except MemoryError:
            _fail("out of memory; use a smaller workload", EXIT_BAD_INPUT)
        except (KeyboardInterrupt, typer.Abort):
            status = EXIT_INTERRUPTED
        except Exception:
            traceback.print_exc()
            status = EXIT_OUR_FAULT
    sys.exit(128 + signals[0] if signals else status)
