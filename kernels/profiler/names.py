"""From a function's symbol to the name that its author gave it."""

import re

_ESCAPE = r"x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}"
# Lean joins a name's parts with one underscore, and doubles those within a part. In an odd run of underscores the
# joint comes first, unless the run ends in an escape or a number.
_TOKEN = re.compile(
    rf"(?P<joint>_(?=(?:__)*[^_])(?!(?:__)*(?:{_ESCAPE}|\d))|_00)"
    rf"|(?P<underscore>__)|_(?P<escape>{_ESCAPE})|_(?P<number>\d+)_|(?P<letter>.)"
)
_PRIVATE = re.compile(r"\b_private\..*?\.0\.")
_GENERATED = re.compile(r"\._@\..*?\._hyg\.\d+|\.(?:_boxed|_redArg|_rarg|_e?lam(?:bda)?_\d+|_closed_\d+|_?spec_\d+)\b")


def source_name(symbol: str) -> str:
    """The parts that Lean's compiler splits a definition into, such as its lambdas, all get that definition's name."""
    symbol = symbol.partition(".")[0]  # A C compiler's own suffixes, such as `.cold`.
    if symbol.startswith(("l_", "lp_")):
        _, *parts = _lean_parts(symbol)
        name = ".".join(parts[1:] if symbol.startswith("lp_") else parts)  # After `lp` comes the package.
        general, *hosts = re.split(r"\._at_?\.", _GENERATED.sub("", _PRIVATE.sub("", name)))
        return f"{general} (in {hosts[-1]})" if hosts else general
    return _cpp_name(symbol) or symbol


def _lean_parts(symbol: str) -> list[str]:
    prefix, _, rest = symbol.partition("_")
    parts = [prefix]
    for token in _TOKEN.finditer(f"_{rest}"):
        if token["joint"] or token["number"]:
            parts.append(token["number"] or "")
        elif token["escape"]:
            parts[-1] += chr(min(int(token["escape"][1:], 16), 0x10FFFF))
        else:
            parts[-1] += token["letter"] or "_"
    return parts


def _cpp_name(symbol: str) -> str:
    """The qualified name of a C++ function, without its types. Empty for any other symbol."""
    start = re.match(r"_ZN?K?L?", symbol)
    rest, parts = symbol[start.end() :] if start else "", []
    while length := re.match(r"L?(\d+)", rest):
        end = length.end() + int(length[1])
        parts.append(rest[length.end() : end])
        rest = rest[end:] if symbol.startswith("_ZN") else ""
    if parts and re.match(r"[CD]\d", rest):
        parts.append(parts[-1] if rest[0] == "C" else f"~{parts[-1]}")
    return "::".join(parts)
