import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", ["harness", "kernels", "reports", "results", "workloads"])
def test_a_wheel_holds_every_file_of_the_five_folders(name):
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-data"]
    folder = ROOT / name
    shipped = {path for pattern in ["*.py", *patterns.get(f"dropbench.{name}", [])] for path in folder.glob(pattern)}
    files = {path for path in folder.rglob("[!.]*") if path.is_file() and path.suffix not in (".pyc", ".md")}
    assert files - shipped == set()
