"""`list`: every name and key."""

from collections.abc import Mapping

from dropbench.harness.cli.output import print_rows
from dropbench.harness.plan import BUILT_IN
from dropbench.workloads.graphs.catalog import CAPTURES, GENERATOR_KEYS, GENERATORS
from dropbench.workloads.programs.catalog import PROGRAMS, lean_sources, program_keys
from dropbench.workloads.spec import Key


def list_names() -> None:
    """List the workloads, strategies and allocators, with their keys."""
    from dropbench.kernels.catalog.allocators import ALLOCATORS
    from dropbench.kernels.catalog.strategies import STRATEGIES

    sections = {
        "Workloads (-w)": [
            *(row for name, each in GENERATORS.items() for row in [(name, each.summary), *_keys(each.own_keys)]),
            ("each of those takes", ""),
            *_keys(GENERATOR_KEYS),
            *((name, each.summary) for name, each in CAPTURES.items()),
            ("FILE or FOLDER", ".olean, an edge list (.csv) or a saved graph (.npz); takes placement and seed"),
        ],
        "Programs (-w)": [
            *((name, f"{each.summary} (arg={each.arg})") for name, each in PROGRAMS.items()),
            ("FILE.ir", "your own; each program takes"),
            *_keys(program_keys()),
        ],
        "Whole Lean programs (lean)": [(", ".join(lean_sources()), "")],
        "Suites (run, sweep, nightly)": [(", ".join(sorted(path.stem for path in BUILT_IN.glob("*.toml"))), "")],
        "Strategies (-s)": [
            *(row for name, each in STRATEGIES.items() for row in [(name, each.summary), *_keys(each.keys)]),
            ("FILE.py", "your own drop(root, parameter); takes parameter"),
            ("FILE.c, .cpp or .so", "your own C function, on a real allocator; takes symbol and parameter"),
        ],
        "Allocators (-a)": [
            row for name, each in ALLOCATORS.items() for row in [(name, each.summary), *_keys(each.keys)]
        ],
    }
    for title, rows in sections.items():
        print(title)
        print_rows([(f"  {name}", text) for name, text in rows], width=26)
        print()
    print("A spec is NAME or NAME:KEY=VALUE,KEY=VALUE. Any spec takes label=TEXT.")


def _keys(keys: Mapping[str, Key]) -> list[tuple[str, str]]:
    return [(f"  {name}={'' if key.default is None else key.default}", key.help) for name, key in keys.items()]
