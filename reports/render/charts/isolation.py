"""Charts are drawn in a child process, where matplotlib finds nothing of the user's.

On being imported, matplotlib reads variables, the working folder, the home folder and the system's fonts, and it
keeps what it found. Hiding those in this process would change the plots of whoever called our Python API.
"""

import gc
import json
import os
import sys
import tempfile
import traceback
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from dropbench.reports.plots import Plot

DRAWN = "drawn.json"
# seaborn does without these, and importing them takes longer than all the rest of a report.
UNUSED_MODULES = ("scipy.stats", "scipy.cluster", "statsmodels", "ipywidgets")


def drawn(plots: Sequence[Plot]) -> list[dict[str, Markup]]:
    """For each plot, an SVG by the name of its width."""
    if not plots:
        return []
    with tempfile.TemporaryDirectory(prefix="dropbench-charts-") as folder:
        if not (child := os.fork()):  # A new interpreter would have to import pandas again.
            try:
                _draw_in(folder, plots)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        svgs = json.loads(Path(folder, DRAWN).read_bytes())
    return [{width: Markup(svg) for width, svg in own.items()} for own in svgs]


def _draw_in(folder: str, plots: Sequence[Plot]) -> None:
    gc.disable()  # A collection would make this process copy all the memory that it shares with its parent.
    os.chdir(folder)
    os.environ.update(MPLBACKEND="svg", MPLCONFIGDIR=folder, MATPLOTLIBRC=folder, MPL_IGNORE_SYSTEM_FONTS="1")
    for module in UNUSED_MODULES:
        sys.modules.setdefault(module, None)  # type: ignore[arg-type]  # None makes an import fail at once.
    from dropbench.reports.render.charts.svg import svgs_of

    Path(DRAWN).write_text(json.dumps(svgs_of(plots)))
