"""Showing a report: as a page, a chart, Markdown or a terminal's text."""
