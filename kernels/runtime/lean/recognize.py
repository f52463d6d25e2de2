"""Finding, among the images of this process, a Lean runtime that the library was made for."""

from dropbench.kernels.intrinsics.machine import (
    Address,
    address_of,
    c_string,
    extern,
    inline,
    load,
    load_u16,
    native,
    store,
)
from dropbench.kernels.intrinsics.process import as_int, process_word
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.process_layout import ROW_WORDS, Edit, Process

ROW_BYTES = ROW_WORDS * WORD
_BASE_AT, _NAME_AT, _HEADERS_AT, _HEADER_COUNT_AT = 0, 8, 16, 24  # In a `struct dl_phdr_info`.
_HEADER_BYTES = 56

known_runtimes = address_of("dropbench_runtimes")  # The address of each one's rows, and then NULL.
_examine, _runtime_name = address_of("dropbench_examine"), c_string("/libleanshared.so")
_each_image, _memcmp, _strstr = extern("dl_iterate_phdr"), extern("memcmp"), extern("strstr")


@native("noinline")
def runtime_edits() -> Address:
    """The rows of the runtime in this process, or NULL. This allocates nothing, since `malloc` may be what asks."""
    if not load(process_word(Process.HAS_LOOKED)):
        store(process_word(Process.HAS_LOOKED), 1)
        _each_image(_examine(), NULL)
    return load(process_word(Process.EDITS))


@native()
def examine(image: Address, _size: int, _data: Address) -> int:
    """Gives 1 to end the search."""
    entry = known_runtimes()
    while load(entry) != NULL:
        if _fits(load(entry), image):
            store(process_word(Process.EDITS), load(entry))
            store(process_word(Process.BASE), load(image + _BASE_AT))
            return 1
        entry += WORD
    if _strstr(load(image + _NAME_AT), _runtime_name()):
        store(process_word(Process.OTHER_LEAN), load(image + _NAME_AT))
    return 0


@inline
def _fits(row: Address, image: Address) -> bool:
    """Equal program headers also prove that every offset is mapped."""
    headers, length = load(row + WORD), load(row + 2 * WORD)
    if length != load_u16(image + _HEADER_COUNT_AT) * _HEADER_BYTES:
        return False
    if as_int(_memcmp(headers, load(image + _HEADERS_AT), length)):
        return False
    row += ROW_BYTES
    while load(row) == Edit.EXPECT.value:
        if load(load(image + _BASE_AT) + load(row + WORD)) != load(row + 2 * WORD):
            return False
        row += ROW_BYTES
    return True
