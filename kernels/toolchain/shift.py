"""Moving the code of an object file within its page. The loader would start every one on a page of its own."""

import numpy as np

# The fields that we need of ELF's tables. Workers start too often to import a library for them.
_SECTION = np.dtype(
    {
        "names": ["type", "flags", "offset", "size", "target"],
        "formats": ["u4", "u8", "i8", "i8", "u4"],
        "offsets": [4, 8, 24, 32, 44],
        "itemsize": 64,
    }
)
_SYMBOL = np.dtype(
    [("name", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2"), ("value", "i8"), ("size", "i8")]
)
_RELOCATION = np.dtype([("offset", "i8"), ("type", "u4"), ("symbol", "u4"), ("addend", "i8")])
_TABLE_AT, _COUNT_AT = 0x28, 0x3C
_SYMBOLS, _RELOCATIONS, _EXECUTABLE, _NAMES_A_SECTION = 2, 4, 4, 3


def shifted(code: bytes, offset_bytes: int) -> bytes:
    """An ELF object with this much padding before its code, and all that refers to the code moved to match."""
    if not offset_bytes or not code.startswith(b"\x7fELF"):
        return code
    image = bytearray(code)
    table_at, count = int(np.frombuffer(code, "i8", 1, _TABLE_AT)[0]), int(np.frombuffer(code, "u2", 1, _COUNT_AT)[0])
    sections = np.frombuffer(image, _SECTION, count, table_at)
    text = int(np.flatnonzero(sections["flags"] & _EXECUTABLE)[0])

    def rows(number: int, row: np.dtype[np.void]) -> np.ndarray:
        return np.frombuffer(image, row, sections[number]["size"] // row.itemsize, sections[number]["offset"])

    symbols = rows(int(np.flatnonzero(sections["type"] == _SYMBOLS)[0]), _SYMBOL)
    in_text, names_section = symbols["section"] == text, symbols["info"] & 0xF == _NAMES_A_SECTION
    symbols["value"][in_text & ~names_section] += offset_bytes
    for number in np.flatnonzero(sections["type"] == _RELOCATIONS).tolist():
        relocations = rows(number, _RELOCATION)
        relocations["addend"][(in_text & names_section)[relocations["symbol"]]] += offset_bytes
        if sections[number]["target"] == text:
            relocations["offset"] += offset_bytes
    start, size = int(sections[text]["offset"]), int(sections[text]["size"])
    sections["offset"][text], sections["size"][text] = len(code), offset_bytes + size
    return bytes(image) + bytes(offset_bytes) + code[start : start + size]
