"""What tests of whole runs share."""

import html
import re
import shlex
import sys
import time

import psutil

QUICK = ["--workers", "3", "--budget", "0.05", "--no-instructions"]
QUICK_OPTIONS = {"workers": 3, "budget": 0.05, "instructions": False, "quiet": True}
COMMAND = [sys.executable, "-m", "dropbench"]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def all_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def statuses(table):
    return dict(zip(table["strategy"], table["status"], strict=True))


def command_on(page):
    """The page's last, which is the one that measures afresh. Its Markdown has the same."""
    marked = re.findall(r'<pre class="command">(.*?)</pre>', page.read_text())[-1]
    command = html.unescape(re.sub("</?span>", "", marked))
    assert f"\n{command}\n" in page.with_name("summary.md").read_text()
    program, *arguments = shlex.split(command)
    assert program == "dropbench"
    return arguments
