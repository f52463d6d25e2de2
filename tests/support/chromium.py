"""What is wrong with a page, as a reader's browser shows it."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

WIDTHS, THEMES = (390, 1280), ("light", "dark")
_INSPECT = Path(__file__).with_name("page_faults.js").read_text()


def faults_of(tab, path):
    """At each width and in each theme, with every folded section open."""
    address, faults = path.as_uri(), []

    def on_request(request):
        faults.extend([f"requests {request.url}"] if request.url != address else [])

    def on_console(message):
        faults.append(f"complains: {message.text}")

    tab.on("request", on_request)
    tab.on("console", on_console)
    tab.goto(address)
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in WIDTHS:
        tab.set_viewport_size({"width": width, "height": 800})
        for theme in THEMES:
            tab.emulate_media(color_scheme=theme)
            faults += [f"{fault} ({width} px, {theme})" for fault in tab.evaluate(_INSPECT, theme)]
    for link in tab.evaluate("[...document.links].map(link => link.href)"):
        if not Path(unquote(urlsplit(link).path)).is_file():
            faults.append(f"dead link: {link}")
    tab.remove_listener("request", on_request)
    tab.remove_listener("console", on_console)
    return faults
