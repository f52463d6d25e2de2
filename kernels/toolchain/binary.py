"""The symbols, imports and segments of an ELF file.

pyelftools finds the sections. NumPy reads their tables, since Lean's runtime has 200,000 symbols.
"""

import mmap
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray

from dropbench.errors import InputError

_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("_", "u1"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
)
_RELOCATION = np.dtype([("offset", "<u8"), ("kind", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_IMPORTS = (6, 7)  # R_X86_64_GLOB_DAT and R_X86_64_JUMP_SLOT.
_FUNCTION = 2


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
        self.path = path
        try:
            with path.open("rb") as file:
                self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self.file = ELFFile(self.data)  # type: ignore[arg-type]
            self._segments = [each.header for each in self.file.iter_segments()]
        except (ELFError, ValueError) as error:
            raise InputError(f"{path} is no shared library or executable: {error}") from None

    def _section(self, section: Any, row: np.dtype[Any]) -> NDArray[Any]:
        return np.frombuffer(self.data, row, section["sh_size"] // row.itemsize, section["sh_offset"])

    def _symbols(self, kind: str) -> Symbols | None:
        for section in self.file.iter_sections(kind):
            return Symbols(self._section(section, _SYMBOL), self.file.get_section(section["sh_link"]).data())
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
        for section in self.file.iter_sections("SHT_RELA"):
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
        start = next(self.file.address_offsets(offset))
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
        loaded = [each for each in self._segments if each.p_type == "PT_LOAD" and not each.p_flags & P_FLAGS.PF_W]
        ends = [each.p_vaddr + each.p_memsz for each in loaded]
        return max((range(end + 15 & -16, end + mmap.PAGESIZE - 1 & -mmap.PAGESIZE) for end in ends), key=len)
