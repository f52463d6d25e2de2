import shutil

import pytest
import seaborn  # noqa: F401  Once here, and not again in each process that draws a page's charts.
from chromium import faults_of
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context(offline=True).new_page()


@pytest.fixture
def check_page(tab):
    """Fails on text that is cut, tiny or faint, on a dead link, and on a column or chart that is not explained."""

    def check(path):
        assert faults_of(tab, path) == []

    return check
