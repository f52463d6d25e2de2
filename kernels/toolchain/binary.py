"""ELF files: their symbols, imports and segments, a digest of their code, and moving that code.

pyelftools finds the sections. NumPy reads their tables, since Lean's runtime has 200,000 symbols.
It is imported late, since workers start too often to wait for it.
"""

import io
import mmap
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropbench.errors import InputError
from dropbench.kernels.toolchain.cache import digest

_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("_", "u1"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
)
_RELOCATION = np.dtype([("offset", "<u8"), ("kind", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_IMPORTS = (6, 7)  # R_X86_64_GLOB_DAT and R_X86_64_JUMP_SLOT.
_SECTION = np.dtype("<u4,<u4,<u8,<u8,<i8,<i8,<u4,<u4,<u8,<u8")
_SECTION.names = ("name", "kind", "flags", "address", "offset", "size", "link", "target", "alignment", "row_size")
_SECTIONS_AT, _SECTION_COUNT_AT = 0x28, 0x3C
_FUNCTION, _NAMES_A_SECTION = 2, 3  # Kinds of symbol.
_SYMBOLS, _RELOCATIONS = 2, 4  # Kinds of section.
_LOADED, _EXECUTABLE, _WRITABLE = 2, 4, 2  # Two flags of a section, and one of a segment.


class Function(NamedTuple):
    """Its offset is from the address that its file is loaded at."""

    offset: int
    size: int


class Symbols(NamedTuple):
    rows: NDArray[Any]
    names: bytes

    def name(self, number: int) -> str:
        start = int(self.rows["name"][number])
        return self.names[start : self.names.index(b"\0", start)].decode(errors="replace")

    def numbers(self, name: str) -> NDArray[np.intp]:
        """Linkers store a name that ends another inside that other, so every occurrence may be in use."""
        starts, wanted = [-1], name.encode() + b"\0"
        while (start := self.names.find(wanted, starts[-1] + 1)) >= 0:
            starts.append(start)
        return np.flatnonzero(np.isin(self.rows["name"], starts[1:]))

    @property
    def is_function(self) -> NDArray[np.bool_]:
        """For each row, whether it defines a function."""
        return np.asarray((self.rows["section"] != 0) & (self.rows["info"] & 15 == _FUNCTION))


class Elf:
    def __init__(self, path: Path) -> None:
        from elftools.common.exceptions import ELFError
        from elftools.elf.elffile import ELFFile

        self.path = path
        try:
            with path.open("rb") as file:
                self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self.file = ELFFile(self.data)  # type: ignore[arg-type]
            self._segments = self._headers(self.file.structs.Elf_Phdr, "ph")
            self._sections = self._headers(self.file.structs.Elf_Shdr, "sh")
        except (ELFError, ValueError) as error:
            raise InputError(f"{path} is no shared library or executable: {error}") from None

    def _headers(self, layout: Any, table: str) -> list[Any]:
        """Just the headers. pyelftools' own sections parse their hash tables, which takes long for Lean's runtime."""
        from elftools.common.utils import struct_parse

        start, size, count = (self.file[f"e_{table}{fact}"] for fact in ("off", "entsize", "num"))
        return [struct_parse(layout, self.file.stream, start + number * size) for number in range(count)]

    def _of_kind(self, kind: str) -> list[Any]:
        return [section for section in self._sections if section.sh_type == kind]

    def _content(self, number: int) -> bytes:
        section = self._sections[number]
        return self.data[section.sh_offset : section.sh_offset + section.sh_size]

    def extent(self, name: str) -> range:
        """The addresses of the section of this name, which are none if it is absent."""
        names = self._content(self.file["e_shstrndx"])
        for section in self._sections:
            if names.startswith(f"{name}\0".encode(), section.sh_name):
                return range(section.sh_addr, section.sh_addr + section.sh_size)
        return range(0)

    def _section(self, section: Any, row: np.dtype[Any]) -> NDArray[Any]:
        return np.frombuffer(self.data, row, section["sh_size"] // row.itemsize, section["sh_offset"])

    def _symbols(self, kind: str) -> Symbols | None:
        for section in self._of_kind(kind):
            return Symbols(self._section(section, _SYMBOL), self._content(section["sh_link"]))
        return None

    @cached_property
    def dynamic_symbols(self) -> Symbols:
        return self._symbols("SHT_DYNSYM") or Symbols(np.zeros(0, _SYMBOL), b"")

    @cached_property
    def symbols(self) -> Symbols:
        """All that a stripped file still has are the dynamic ones."""
        return self._symbols("SHT_SYMTAB") or self.dynamic_symbols

    def function(self, name: str) -> Function | None:
        """The function of this name, if the file itself defines it."""
        numbers = self.symbols.numbers(name)
        for row in self.symbols.rows[numbers[self.symbols.is_function[numbers]]]:
            return Function(int(row["value"]), int(row["size"]))
        return None

    @cached_property
    def imports(self) -> dict[str, list[int]]:
        """For each symbol that the file takes from others, the offsets where the loader puts its address."""
        slots: dict[str, list[int]] = {}
        for section in self._of_kind("SHT_RELA"):
            rows = self._section(section, _RELOCATION)
            rows = rows[np.isin(rows["kind"], _IMPORTS)]
            for row in rows[self.dynamic_symbols.rows["section"][rows["symbol"]] == 0]:
                slots.setdefault(self.dynamic_symbols.name(row["symbol"]), []).append(int(row["offset"]))
        return slots

    @property
    def program_headers(self) -> bytes:
        start = self.file["e_phoff"]
        return self.data[start : start + self.file["e_phnum"] * self.file["e_phentsize"]]

    def read(self, offset: int, size: int) -> bytes:
        loaded = (each for each in self._segments if each.p_type == "PT_LOAD")
        start = next(each.p_offset + at for each in loaded if 0 <= (at := offset - each.p_vaddr) < each.p_filesz)
        return self.data[start : start + size]

    def data_protection(self, offset: int) -> int:
        """The loader makes the whole pages of one writable segment read-only once it has filled them in."""
        for each in (each for each in self._segments if each.p_type == "PT_GNU_RELRO"):
            if each.p_vaddr <= offset < each.p_vaddr + each.p_memsz & -mmap.PAGESIZE:
                return mmap.PROT_READ
        return mmap.PROT_READ | mmap.PROT_WRITE

    @property
    def spare_bytes(self) -> range:
        """The longest unused stretch between the end of a read-only segment and the end of its last page."""
        loaded = [each for each in self._segments if each.p_type == "PT_LOAD" and not each.p_flags & _WRITABLE]
        ends = [each.p_vaddr + each.p_memsz for each in loaded]
        return max((range(end + 15 & -16, end + mmap.PAGESIZE - 1 & -mmap.PAGESIZE) for end in ends), key=len)


def machine_digest(content: bytes) -> str:
    """Of the code and data that would be loaded. File names, debugging data and local names play no part."""
    if not content.startswith(b"\x7fELF"):
        return digest(content)
    from elftools.elf.elffile import ELFFile

    elf: Any = ELFFile(io.BytesIO(content))
    parts = []
    for section in elf.iter_sections():
        if section["sh_flags"] & _LOADED:
            if section["sh_type"] != "SHT_NOTE":
                parts.append(section.data())
        elif section["sh_type"] == "SHT_RELA":
            table = elf.get_section(section["sh_link"])
            for relocation in section.iter_relocations():
                symbol = table.get_symbol(relocation["r_info_sym"])
                target = symbol.name if symbol["st_shndx"] == "SHN_UNDEF" else symbol["st_value"]
                parts.append(f"{relocation['r_offset']} {relocation['r_addend']} {target}")
    return digest(*parts)


def shifted(code: bytes, offset_bytes: int) -> bytes:
    """An ELF object with this much padding before its code, and all that refers to the code moved to match.

    The loader would otherwise start the code of every object on a page of its own.
    """
    if not offset_bytes or not code.startswith(b"\x7fELF"):
        return code
    image = bytearray(code)
    count, table_at = np.frombuffer(code, "<u2", 1, _SECTION_COUNT_AT), np.frombuffer(code, "<i8", 1, _SECTIONS_AT)
    sections = np.frombuffer(image, _SECTION, count.item(), table_at.item())
    text = int(np.flatnonzero(sections["flags"] & _EXECUTABLE)[0])

    def rows(number: int, row: np.dtype[Any]) -> NDArray[Any]:
        return np.frombuffer(image, row, sections[number]["size"] // row.itemsize, sections[number]["offset"])

    symbols = rows(int(np.flatnonzero(sections["kind"] == _SYMBOLS)[0]), _SYMBOL)
    in_text, names_section = symbols["section"] == text, symbols["info"] & 0xF == _NAMES_A_SECTION
    symbols["value"][in_text & ~names_section] += offset_bytes
    for number in np.flatnonzero(sections["kind"] == _RELOCATIONS).tolist():
        relocations = rows(number, _RELOCATION)
        relocations["addend"][(in_text & names_section)[relocations["symbol"]]] += offset_bytes
        if sections[number]["target"] == text:
            relocations["offset"] += offset_bytes
    start, size = int(sections[text]["offset"]), int(sections[text]["size"])
    sections["offset"][text], sections["size"][text] = len(code), offset_bytes + size
    return bytes(image) + bytes(offset_bytes) + code[start : start + size]
