"""The command line."""

import io
import os
import sys
import traceback
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from dropbench.errors import CellError, InputError
from dropbench.harness.cli import eval as programs
from dropbench.harness.cli import inspect as look
from dropbench.harness.cli import lean, nightly
from dropbench.harness.cli import opt as optimize
from dropbench.harness.cli import run as measure
from dropbench.harness.cli.options import EXIT_BAD_INPUT, EXIT_CELL_FAILED, EXIT_INTERRUPTED, EXIT_OUR_FAULT

COMMANDS: dict[str, Callable[..., None]] = {
    "run": measure.run,
    "sweep": measure.sweep,
    "nightly": nightly.nightly,
    "compare": nightly.compare,
    "report": measure.report,
    "inspect": look.inspect,
    "list": look.list_names,
    "export": lean.export,
    "lean": lean.lean,
    "import": programs.import_,
    "opt": optimize.opt,
    "eval": programs.eval_,
}

app = typer.Typer(
    help="Is this way of freeing reference-counted objects faster, on which heaps, and can you believe it?",
    epilog="Exit codes: 0 fine, 1 regression found, 2 bad input, 3 a cell failed.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for name, command in COMMANDS.items():
    app.command(name)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dropbench {version('dropbench')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if os.name != "posix":
        raise InputError("workers need a Unix system; on Windows, run dropbench under WSL")


def _fail(message: object, status: int) -> NoReturn:
    print(f"dropbench: {' '.join(str(message).splitlines())}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="dropbench", standalone_mode=False))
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
        sys.exit(EXIT_INTERRUPTED)
    except Exception:
        traceback.print_exc()
        sys.exit(EXIT_OUR_FAULT)
