"""Deciding what to measure: suites and plans."""

from pathlib import Path

BUILT_IN = Path(__file__).with_name("suites")
