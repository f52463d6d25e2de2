"""Working out how a preloaded library must change one runtime in memory. `runtime/lean/install.py` carries it out."""

from collections.abc import Sequence
from pathlib import Path

from iced_x86 import BlockEncoder, Code, Decoder, Instruction

from dropbench.errors import InputError
from dropbench.kernels.layout import WORD
from dropbench.kernels.lean.runtimes import Runtime
from dropbench.kernels.process_layout import CODE_PROTECTION, JUMP_BYTES, LOOP, ROW_WORDS, Edit
from dropbench.kernels.toolchain.binary import Elf, Function
from dropbench.kernels.toolchain.shared import llvm_text

_COMPARED_BYTES = 64  # Of each function that is changed, to be sure that it is the one meant.


class Edits:
    """The rows for one runtime. A word of a row is a number, or the name of a symbol whose address it is."""

    def __init__(self, runtime: Runtime, name: str) -> None:
        self.runtime, self._elf, self._name = runtime, runtime.elf, name
        self._spare = self._elf.spare_bytes
        self._texts: list[str] = []
        headers = self._elf.program_headers
        self._checks: list[tuple[int | str, ...]] = [(Edit.HEADERS, self._text(headers), len(headers))]
        self._changes: list[tuple[int | str, ...]] = []
        self._loop = self._function(LOOP)
        self._expect(self._loop)
        self._stock_loop = self._loop.offset

    def llvm(self) -> str:
        rows = [(*row, *[0] * (ROW_WORDS - len(row))) for row in [*self._checks, *self._changes, (Edit.END,)]]
        words = [f"i64 ptrtoint (ptr @{w} to i64)" if isinstance(w, str) else f"i64 {w:d}" for row in rows for w in row]
        return "\n".join([*self._texts, f"@{self._name} = private constant [{len(words)} x i64] [{', '.join(words)}]"])

    def replace_loop(self, hook: str, stock_slot: str) -> None:
        """Send the loop's callers to `hook`, and keep a way into the runtime's own loop in a word of ours."""
        self._stock_loop = self._spare.start
        code = self._moved_entry(self._loop, self._stock_loop)
        self._take_spare(len(code))
        self._changes += ((Edit.WRITE, *each, CODE_PROTECTION) for each in _words(self._stock_loop, code))
        self._changes.append((Edit.LEND, self._stock_loop, stock_slot))
        self._changes.append((Edit.DIVERT_LOOP, self._loop.offset, hook, self._take_spare(2 * WORD)))

    def divert(self, name: str, hook: str) -> None:
        """Send the callers of a function to `hook`, whether the runtime defines that function or imports it."""
        function = self._elf.function(name)
        if function and function.size >= JUMP_BYTES:
            self._expect(function)
            self._changes.append((Edit.DIVERT, function.offset, hook, self._take_spare(2 * WORD)))
        self.rebind(name, hook)

    def rebind(self, name: str, hook: str) -> None:
        """Put `hook` in the place of a function that the runtime imports, if it does."""
        for slot in self._elf.imports.get(name, []):
            self._changes.append((Edit.WRITE, slot, hook, self._elf.data_protection(slot)))

    def lend(self, name: str, slot: str) -> None:
        """Store the address of one of the runtime's functions in a word of ours."""
        self._changes.append((Edit.LEND, self._function(name).offset, slot))

    def open(self, libraries: Sequence[Path], symbol: str) -> None:
        """Load a user's loop after its helpers. Bind it to the runtime's functions, exported or not."""
        *helpers, library = libraries
        self._changes += ((Edit.LOAD, self._text(bytes(helper))) for helper in helpers)
        elf = Elf(library)
        function = elf.function(symbol)
        if function is None:
            raise InputError(f"the loop's library defines no function {symbol!r}; name it with symbol=NAME")
        self._changes.append((Edit.OPEN, self._text(bytes(library)), self._text(symbol.encode()), function.offset))
        for name, slots in elf.imports.items():
            if found := self._elf.function(name):
                target = self._stock_loop if name == LOOP else found.offset
                self._changes += ((Edit.BIND, slot, target, elf.data_protection(slot)) for slot in slots)

    def _moved_entry(self, function: Function, place: int) -> bytes:
        """The instructions that a jump at the entry destroys, fit to run at `place`, and then a jump to the rest."""
        instructions = list(Decoder(64, self._elf.read(*function), ip=function.offset))
        moved = [each for each in instructions if each.ip < function.offset + JUMP_BYTES]
        lost = range(function.offset + 1, function.offset + JUMP_BYTES)
        if function.size < JUMP_BYTES or any(each.near_branch_target in lost for each in instructions):
            raise InputError(f"{LOOP} in {self.runtime.path} has no room for a jump; link an exported .o instead")
        encoder = BlockEncoder(64)
        encoder.add_many([*moved, Instruction.create_branch(Code.JMP_REL32_64, moved[-1].next_ip)])
        return encoder.encode(place)

    def _function(self, name: str) -> Function:
        if function := self._elf.function(name):
            return function
        raise InputError(f"{self.runtime.path} has no symbol {name}, which this strategy needs; choose another")

    def _expect(self, function: Function) -> None:
        code = self._elf.read(function.offset, min(function.size + WORD - 1 & -WORD, _COMPARED_BYTES))
        self._checks += ((Edit.EXPECT, *each) for each in _words(function.offset, code))

    def _take_spare(self, size: int) -> int:
        size = size + 15 & -16
        if len(self._spare) < size:
            raise InputError(f"{self.runtime.path} has no spare bytes for a jump; link an exported .o instead")
        start, self._spare = self._spare.start, self._spare[size:]
        return start

    def _text(self, text: bytes) -> str:
        name = f"{self._name}_text_{len(self._texts)}"
        self._texts.append(llvm_text(name, text))
        return name


def _words(offset: int, code: bytes) -> list[tuple[int, int]]:
    return [(offset + at, int.from_bytes(code[at : at + WORD], "little")) for at in range(0, len(code), WORD)]
