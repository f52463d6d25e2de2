import pytest

LOOP = """
from dropbench.kernels.objects import *
from pace import IDLE_STEPS

def drop(root, _parameter):
    if not is_last_reference(root):
        return
    dead, pending = root, NULL
    while True:
        for child in children(dead):
            if decrement(child):
                pending = push(pending, child)
        for step in range(IDLE_STEPS):
            prefetch(dead + step)
        release(dead)
        if pending == NULL:
            return
        dead, pending = pop(pending)
"""


@pytest.fixture
def pace(tmp_path):
    """Writes mine.py, and sets its pace in a helper. The slow one takes hundreds of times as long, on any machine."""
    (tmp_path / "mine.py").write_text(LOOP)

    def set_to(name, comment=""):
        (tmp_path / "pace.py").write_text(f"IDLE_STEPS = { {'fast': 0, 'slow': 2000}[name] }  # {comment}\n")

    set_to("fast")
    return set_to


@pytest.fixture(autouse=True)
def _without_pages(monkeypatch):
    """Pages have tests of their own, and take longer than these runs do."""
    monkeypatch.setattr("dropbench.reports.pages.write_report", lambda run: run.folder)
