import random
import struct
import subprocess
from pathlib import Path

import pytest

from dropbench.errors import InputError
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import NULL, SCALAR
from dropbench.workloads.graphs.oracle import outcome
from dropbench.workloads.graphs.readers import olean
from dropbench.workloads.graphs.readers.files import read_graph

BASE = 0x7000_0000_0000  # Its low half is 0, as a header's is.
BOXED = 2 * 21 + 1


class Writer:
    """Writes a compacted heap. Each method returns the pointer to the object it added."""

    def __init__(self, version=2, base=BASE):
        self.version, self.base, self.body = version, base, b""
        self.first = {1: 64, 2: 96, 3: 104, 4: 104}[version]

    @property
    def next(self):
        return self.base + self.first + len(self.body)

    def add(self, tag, *words, other=0, size=None, tail=b""):
        pointer, data = self.next, struct.pack(f"<{len(words)}Q", *words) + tail
        data += bytes(-len(data) % 8)
        self.body += struct.pack("<iHBB", 0, size or 8 + len(data), other, tag) + data
        return pointer

    def constructor(self, *fields, tail=b""):
        return self.add(1, *fields, other=len(fields), tail=tail)

    def array(self, *fields):
        return self.add(kinds.ARRAY, len(fields), len(fields), *fields, size=1)

    def string(self, text):
        return self.add(kinds.STRING, len(text) + 1, len(text) + 1, len(text), size=1, tail=text + b"\0")

    def save(self, path, root):
        length = [8 + len(self.body)] * (self.version >= 3)
        words = struct.pack(f"<{2 + len(length)}Q", self.base, *length, root)
        header = (b"olean" + bytes([self.version])).ljust(self.first - len(words), b"\0")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(header + words + self.body + b"tables" * (self.version >= 3))
        return path


def every_kind(path, version=2):
    file = Writer(version)
    text = file.string(b"eight ch")
    floats = file.add(kinds.SCALAR_ARRAY, 3, 3, other=4, size=1, tail=bytes(12))
    bignum = file.add(kinds.BIGNUM, (-2 % 2**32) << 32 | 2, file.next + 24, 5, 6)
    thunk = file.add(kinds.THUNK, text, 0)
    task = file.add(kinds.TASK, floats, 0)
    promise = file.add(kinds.PROMISE, task)
    ref = file.add(kinds.REF, bignum)
    closure = file.add(kinds.CLOSURE, 0xC0DE, 2 << 16 | 3, ref, BOXED)
    record = file.constructor(text, BOXED, thunk, tail=struct.pack("<iHBB", 0, 16, 1, 0))  # A false header.
    return file.save(path, file.array(record, promise, closure, text))


def module(folder):
    public, server, private = Writer(), Writer(base=BASE + 0x10000), Writer(base=BASE + 0x20000)
    text = public.string(b"shared")
    public.save(folder / "M.olean", public.constructor(text))
    note = server.constructor(text)
    server.save(folder / "M.olean.server", note)
    private.save(folder / "M.olean.private", private.array(text, note))


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_every_kind_is_read_in_every_version(tmp_path, version):
    path = every_kind(tmp_path / "All.OLEAN", version)
    graph = read_graph(path)
    assert graph.tags.tolist() == [249, 248, 250, 251, 252, 244, 253, 245, 1, 246]
    assert graph.sizes.tolist() == [48, 40, 40, 24, 24, 16, 16, 40, 40, 56]
    assert graph.widths.tolist() == [0, 0, 0, 2, 1, 1, 1, 2, 3, 4]
    assert graph.fields.tolist() == [NULL, 0, 1, 4, 2, 6, SCALAR, 0, SCALAR, 3, 8, 5, 7, 0]
    assert graph.counts.tolist() == [3] + [1] * 9
    assert graph.roots.tolist() == [9]
    assert graph.ids.tolist() == (Writer(version).first + graph.sizes.cumsum() - graph.sizes).tolist()


@pytest.mark.parametrize(("suffix", "counts"), [("", [1, 1]), (".server", [2, 1, 1]), (".private", [3, 1, 2, 1])])
def test_a_part_loads_with_the_parts_before_it_and_no_later_one(tmp_path, suffix, counts):
    module(tmp_path)
    graph = read_graph(tmp_path / f"M.olean{suffix}")
    assert graph.counts.tolist() == counts
    assert graph.roots.tolist() == list(range(1, len(counts)))
    assert len(set(graph.ids)) == len(graph)


def test_a_missing_earlier_part_is_named(tmp_path):
    module(tmp_path)
    (tmp_path / "M.olean.server").unlink()
    with pytest.raises(InputError, match=r"M\.olean\.server, which is missing"):
        read_graph(tmp_path / "M.olean.private")


@pytest.mark.parametrize("batch_words", [1, 20, 1000])
def test_a_folder_is_its_modules_in_order_without_further_parts(tmp_path, monkeypatch, batch_words):
    monkeypatch.setattr(olean, "BATCH_WORDS", batch_words)
    module(tmp_path / "A")
    every_kind(tmp_path / "B.olean", version=3)
    module(tmp_path / "C.olean")
    graph = read_graph(tmp_path)
    assert graph.roots.tolist() == [1, 11, 13]
    assert graph.counts.tolist() == [1, 1, 3] + [1] * 11
    assert outcome(graph).freed.all()


def test_a_fault_in_a_folder_names_its_own_file(tmp_path):
    every_kind(tmp_path / "A.olean")
    file = Writer()
    file.save(tmp_path / "B.olean", file.constructor(BASE + 8))
    with pytest.raises(InputError, match=r"B\.olean, byte 104: the pointer 0x700000000008"):
        read_graph(tmp_path)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda file: file.constructor(file.next), "byte 104: the pointer .* no earlier object"),
        (lambda file: file.constructor(file.string(b"a") + 8), "byte 144: the pointer"),
        (lambda file: file.constructor(0), "byte 104: the pointer 0x0 "),
        (lambda file: file.add(kinds.EXTERNAL, 1, 1), "byte 96: 0xfe0+180+ is not the header"),
        (lambda file: file.add(0, 1, other=2), "byte 96: .* is not the header"),
        (lambda file: file.add(kinds.ARRAY, 2**61, 2**61, size=1), "byte 96: .* cut off inside"),
        (lambda file: file.add(kinds.BIGNUM, 1 << 32, 0, 5), "byte 96: a bignum"),
        (lambda file: file.add(kinds.BIGNUM, 0, 3, file.next + 32, 5, 6), "without GMP.*a Lean that uses GMP$"),
        (lambda file: file.string(b"lost") and file.string(b"root"), "byte 96: nothing points"),
        (lambda file: file.string(b"a") + 8, "byte 88: the root pointer"),
        (lambda file: BOXED, "byte 88: the root"),
        (lambda file: file.add(kinds.PROMISE, BOXED), "object 96 is a promise"),
    ],
)
def test_an_inconsistent_file_gets_its_place_and_cause(tmp_path, build, message):
    file = Writer()
    with pytest.raises(InputError, match=rf"Bad\.olean.*{message}"):
        read_graph(file.save(tmp_path / "Bad.olean", build(file)))


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"\x7fELF", "starts with"), (b"olean\x63", "version 99"), (b"oleanfile!!!!!!!", "an early Lean")],
)
def test_a_foreign_file_is_refused(tmp_path, data, message):
    (path := tmp_path / "M.olean").write_bytes(data + bytes(200))
    with pytest.raises(InputError, match=message):
        read_graph(path)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_file_cut_anywhere_is_called_cut_off(tmp_path, version):
    path = every_kind(tmp_path / "M.olean", version)
    data = path.read_bytes().removesuffix(b"tables")
    for length in range(0, len(data), 4):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match=r"M\.olean, byte \d+: the file is cut off"):
            read_graph(path)


def fuzz(data, path, rounds):
    """Each mutant is refused in one line, or is a heap that frees completely."""
    rng, messages = random.Random(0), []
    for _ in range(rounds):
        mutant, at, source = bytearray(data), rng.randrange(len(data) - 8), rng.randrange(len(data) - 8)
        at_word, source_word = at & ~7, source & ~7
        match rng.randrange(4):
            case 0:
                mutant[at] ^= 1 << rng.randrange(8)
            case 1:
                mutant[at_word : at_word + 8] = data[source_word : source_word + 8]
            case 2:
                mutant[at_word : at_word + 8] = struct.pack("<Q", rng.choice([0, 2**63, 2**64 - 8, 2**64 - 1]))
            case 3:
                del mutant[at_word : at_word + 8]
        path.write_bytes(mutant)
        try:
            assert outcome(read_graph(path)).freed.all()
        except InputError as error:
            messages.append(str(error))
    assert 0 < len(messages) < rounds
    assert all(message.startswith(str(path)) and "\n" not in message for message in messages)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", [1, 2, 3])
def test_mutants_are_refused_or_safe(tmp_path, version):
    path = every_kind(tmp_path / "M.olean", version)
    fuzz(path.read_bytes(), path, rounds=300)


@pytest.fixture(scope="module")
def library():
    return Path(subprocess.check_output(["lean", "--print-prefix"], text=True).strip(), "lib", "lean")


@pytest.mark.needs("lean")
def test_leans_own_file_is_read_to_its_last_byte_and_frees_completely(library):
    path = library / "Init" / "Prelude.olean"
    graph = read_graph(path)
    assert graph.ids[0] + graph.sizes.sum() == path.stat().st_size
    assert graph.counts.max() > 1
    assert outcome(graph).freed.all()


@pytest.mark.needs("lean")
def test_mutants_of_leans_own_file_are_refused_or_safe(library, tmp_path):
    fuzz((library / "Init.olean").read_bytes(), tmp_path / "M.olean", rounds=300)


SAVE_VERSION_3 = """
import Lean.CompactedRegion
unsafe def main (args : List String) : IO Unit := do
  let path := args.head!
  let big := 2 ^ (200 + args.length)
  let data := (Thunk.pure path, Task.pure big, ← IO.mkRef path, path.toUTF8, Nat.add big)
  discard <| Lean.CompactedRegion.save path `key data #[] none (allowClosures := true)
"""


@pytest.mark.needs("lean")
def test_rare_kinds_are_read_as_lean_writes_them_in_version_3(library, tmp_path):
    if not (library / "Lean" / "CompactedRegion.olean").exists():
        pytest.skip("this Lean cannot write version 3")
    (source := tmp_path / "Save.lean").write_text(SAVE_VERSION_3, encoding="utf-8")
    subprocess.run(["lean", "--run", source, path := tmp_path / "M.olean"], check=True)
    graph = read_graph(path)
    assert path.read_bytes()[5] == 3
    assert set(graph.tags) >= {kinds.THUNK, kinds.TASK, kinds.REF, kinds.BIGNUM, kinds.CLOSURE}
    assert outcome(graph).freed.all()
