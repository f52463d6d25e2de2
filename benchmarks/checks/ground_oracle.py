"""Holds `ground` to Lean: the declarations that its trace accepts, and the bytes of the C that it emits.

The static initialisers are cut out of that C and compiled, and a small program prints their memory.
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from dropbench.kernels.lean.importer import export
from dropbench.kernels.lean.installation import find_lean
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.passes.registry import optimize
from dropbench.workloads.ir.statics import lay_out

DUMP = """
static void dump(const char *name, const void *address) {
    lean_object *o = (lean_object *)address;
    size_t size = o->m_tag == LeanString ? 32 + lean_string_size(o) : o->m_cs_sz;
    printf("%s %zu ", name, (size_t)address);
    for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char *)address)[i]);
    printf("\\n");
}
"""


@dataclass(frozen=True)
class Agreement:
    constants: int
    statics: int
    objects: int
    bytes: int


def compare_with_lean(source: Path, folder: Path) -> Agreement:
    """Raise `AssertionError` at any difference. `folder` is for Lean's output."""
    lean = find_lean()
    flags = ["-Dtrace.Compiler.simpleGround=true", "-c", folder / "module.c", "-o", folder / "_stdin.olean"]
    trace = _run(lean.tool("lean"), "--stdin", *flags, stdin=source.read_text(encoding="utf-8"))
    accepted = set(map(_plain, re.findall(r"Marked (.*) as simple ground expr", trace)))
    before = export(source)
    program = optimize(before, ["ground"])
    statics = {_plain(decl.name): decl.name for decl in program.decls if isinstance(decl, ir.Static)}
    assert statics.keys() == accepted, f"only one side accepts {sorted(statics.keys() ^ accepted)}"

    listing = _run(lean.tool("lean"), "--run", Path(__file__).with_name("Symbols.lean"), lean.prefix, folder)
    symbols = {_plain(name): symbol for symbol, name in (line.split(" ", 1) for line in listing.splitlines())}
    addresses, memory = _memory(lean, (folder / "module.c").read_text(encoding="utf-8"), folder)
    image = lay_out(program)
    pointers, matched = set(image.pointers), {}
    pending = [(image.offsets[name], addresses[symbols[plain]]) for plain, name in statics.items()]
    while pending:
        offset, address = pending.pop()
        if offset in matched:
            assert matched[offset] == address, "we share an object that Lean does not"
            continue
        matched[offset] = address
        ours, theirs = image.object_at(offset), bytearray(memory[address])
        theirs += bytes(-len(theirs) % 8)
        for at in (at for at in range(0, len(ours), 8) if offset + at in pointers):
            pending.append((image.word(offset + at), int.from_bytes(theirs[at : at + 8], "little")))
            theirs[at : at + 8] = ours[at : at + 8]
        if function := image.functions.get(offset):
            code = addresses[symbols.get(_plain(function), "")] if _plain(function) in symbols else None
            assert code in (None, int.from_bytes(theirs[8:16], "little")), f"a closure is not over {function}"
            theirs[8:16] = bytes(8)
        assert ours == theirs, f"{ours.hex()} is {theirs.hex()} in Lean's C"
    assert len(set(matched.values())) == len(matched) == len(memory), "the objects are not one to one"
    constants = sum(isinstance(decl, ir.Def) and not decl.params for decl in before.decls)
    return Agreement(constants, len(statics), len(matched), len(image.data))


def _memory(lean, code, folder):
    """The address of each constant and closure target, and the bytes of each object by its address."""
    objects = re.findall(r"^(static const lean_\w+_object (\w+) = .*)$", code, re.MULTILINE)
    constants = re.findall(r"^(?:static|LEAN_EXPORT) const lean_object\* (\w+) = .*&(\w+);$", code, re.MULTILINE)
    functions = sorted(set(re.findall(r"\.m_fun = \(void\*\)(\w+)", code)))
    lines = ["#include <lean/lean.h>", "int printf(const char *, ...);", DUMP]
    lines += [f"static char stub_{name};\n#define {name} &stub_{name}" for name in functions]
    lines += [*(line for line, _ in objects), "int main(void) {"]
    lines += [f'dump("{name}", &{name});' for _, name in objects]
    lines += [f'printf("{name} %zu \\n", (size_t)&stub_{name});' for name in functions]
    (folder / "dump.c").write_text("\n".join([*lines, "}"]), encoding="utf-8")
    _run("cc", "-DNDEBUG", "-I", lean.prefix / "include", folder / "dump.c", "-o", folder / "dump")
    rows = [line.split(" ") for line in _run(folder / "dump").splitlines()]
    addresses = {name: int(address) for name, address, _ in rows}
    addresses |= {name: addresses[value] for name, value in constants}
    return addresses, {int(address): bytes.fromhex(data) for _, address, data in rows if data}


def _plain(name):
    return re.sub("[«»]", "", name)


def _run(*command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout
