"""A bench whose cells do as they are told, for testing workers without compiling anything."""

import ctypes
import os
import signal
import time
from functools import partial
from pathlib import Path

from dropbench.harness.benches.base import Bench, Prepared


class ScriptedBench(Bench):
    """Each cell's script is a Python expression. `once(name)` is true the first time that any worker asks."""

    def __init__(self, folder, scripts):
        self.folder, self.scripts = Path(folder), scripts

    def once(self, name):
        is_first = not (self.folder / name).exists()
        if is_first:
            (self.folder / f"{name}.pid").write_text(str(os.getpid()))
            (self.folder / name).touch()
        return is_first

    def check(self, cell):
        return {}

    def sample(self, cell):
        names = {"os": os, "signal": signal, "time": time, "once": self.once, "libc": ctypes.CDLL(None)}
        return {"elapsed_ns": 1, "value": eval(self.scripts[cell], names), "pid": os.getpid()}

    def sample_within(self, cell, turn):
        with turn:
            return self.sample(cell)

    def close(self):
        pass


def scripted(folder, *scripts, timeout_s=60):
    return Prepared(partial(ScriptedBench, folder, scripts), "", {}, timeout_s)
