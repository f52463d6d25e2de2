"""An answer and its sections as one offline HTML file."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from dropbench.files import write_atomically
from dropbench.reports.document import Answer, Section

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _with_flags(text: str) -> Markup:
    """A browser would break `--workers` after its dashes."""
    return Markup(re.sub(r"(?<= )--[a-z]+", r"<code>\g<0></code>", str(escape(text))))


_TEMPLATES.filters["with_flags"] = _with_flags


def write_page(
    path: Path, title: str, answer: Answer, sections: Sequence[Section], provenance: Sequence[tuple[str, str]]
) -> Path:
    template = _TEMPLATES.get_template("page.html")
    write_atomically(path, template.render(title=title, answer=answer, sections=sections, provenance=provenance))
    return path
