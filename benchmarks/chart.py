"""Save the chart of a run's page as a picture: python benchmarks/chart.py RUN docs/chart.png"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

run, picture = map(Path, sys.argv[1:])
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=2)
    tab.goto((run / "report.html").resolve().as_uri())
    chart = tab.locator("figure").first
    chart.evaluate("figure => Object.assign(figure.style, {padding: '12px', margin: '0 -12px'})")
    chart.screenshot(path=picture)
