"""What object files and shared libraries hold."""

import io
from pathlib import Path
from typing import Any, NamedTuple

from dropbench.kernels.toolchain.cache import digest


class Symbols(NamedTuple):
    defined: set[str]
    imported: set[str]


def _parsed(content: bytes) -> Any:
    from elftools.elf.elffile import ELFFile  # Slow to import, and most runs never need it.

    return ELFFile(io.BytesIO(content))


def symbols_of(library: str | Path) -> Symbols:
    symbols = list(_parsed(Path(library).read_bytes()).get_section_by_name(".dynsym").iter_symbols())
    imported = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
    return Symbols({symbol.name for symbol in symbols} - imported, imported)


def machine_digest(content: bytes) -> str:
    """Of the code and data that would be loaded. File names, debugging data and local names play no part."""
    if not content.startswith(b"\x7fELF"):
        return digest(content)
    elf, allocated = _parsed(content), 2
    parts = []
    for section in elf.iter_sections():
        if section["sh_flags"] & allocated:
            if section["sh_type"] != "SHT_NOTE":
                parts.append(section.data())
        elif section["sh_type"] == "SHT_RELA":
            table = elf.get_section(section["sh_link"])
            for relocation in section.iter_relocations():
                symbol = table.get_symbol(relocation["r_info_sym"])
                target = symbol.name if symbol["st_shndx"] == "SHN_UNDEF" else symbol["st_value"]
                parts.append(f"{relocation['r_offset']} {relocation['r_addend']} {target}")
    return digest(*parts)
