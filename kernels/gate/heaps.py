"""The gate's heaps: every kind with every sort of count, at the root and below it, and wide and deep shapes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from dropbench.kernels.layout import LAST_STICKY
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import MAX_COUNT, NULL, SCALAR, Graph, assemble, join

SHORT_CHAIN, LONG_CHAIN = 1 << 12, 1 << 20
LINKS = ("first field", "middle field", "last field", "array", "closure", "thunk", "ref")


class Count(NamedTuple):
    """A sort of count."""

    sign: int = 1  # Negative if threads share it, and 0 if it is persistent.
    others: int = 0  # References from other objects that die too.
    held: int = 0  # References from outside, which keep the object alive.


UNIQUE, PERSISTENT = Count(), Count(0)
_LARGEST_SHARED = 2**32 - LAST_STICKY - 1
# A count of 257 or 65,537 looks like 1 to a loop that reads too few of its bytes.
PLAIN = [UNIQUE, Count(1, 1), Count(1, 2), *(Count(1, 0, held) for held in (1, 2, 256, 65536, MAX_COUNT - 1))]
SHARED = [Count(-1), Count(-1, 1), Count(-1, 2), *(Count(-1, 0, held) for held in (1, 2, 65536, _LARGEST_SHARED - 1))]
STICKY = np.array([LAST_STICKY, LAST_STICKY - 1, 0x90000000, 0x80000001, 0x80000000], np.uint32).astype(np.int32)

_PARENTS = (kinds.CONSTRUCTOR, kinds.CLOSURE, kinds.ARRAY, kinds.THUNK, kinds.TASK, kinds.REF)
_TAGS = [kind.tag for kind in kinds.KINDS.values()]


class GateHeap(NamedTuple):
    name: str
    make: Callable[[], Graph]
    placement: str = "sequential"
    sticky: bool = False  # Then its persistent objects get sticky counts, which must stay just as they are too.
    fenced: bool = False  # Then each object ends where the memory that may be read ends.
    longer: Callable[[], Graph] | None = None  # To try as well, if the stack grew with the depth of this one.


class _Builder:
    def __init__(self) -> None:
        self._objects: list[tuple[int, Sequence[int], int, Count]] = []
        self.roots: list[int] = []

    def add(self, tag: int, fields: Sequence[int] = (), count: Count = UNIQUE, *, spare_words: int = 0) -> int:
        """An object, and the other dying objects that its count speaks of."""
        number = len(self._objects)
        self._objects.append((tag, fields, spare_words, count))
        for other in range(count.others):  # Some give up their reference before its parent does, and some after.
            holder = number if other % 2 else self.add(kinds.CONSTRUCTOR, [number, SCALAR][:: 1 if number % 2 else -1])
            self.roots.insert(0 if number % 3 else len(self.roots), holder)
        return number

    def leaf(self, count: Count = UNIQUE) -> int:
        return self.add(kinds.CONSTRUCTOR, [SCALAR], count)

    def parent(self, tag: int, child: int, count: Count = UNIQUE) -> int:
        """An object of this kind that holds the child, and whatever else it has room for."""
        if tag in (kinds.TASK, kinds.REF):
            return self.add(tag, [child], count)
        if tag == kinds.THUNK:
            return self.add(tag, ([child, NULL], [NULL, child], [self.leaf(), child])[child % 3], count)
        fields = [child, SCALAR, self.leaf()]
        return self.add(tag, fields[child % 3 :] + fields[: child % 3], count, spare_words=child % 2)

    def of_kind(self, tag: int, count: Count) -> int:
        if tag == kinds.PROMISE:
            return self.add(tag, [self.parent(kinds.TASK, self.leaf())], count)
        if tag in _PARENTS:
            return self.parent(tag, self.leaf(), count)
        return self.add(tag, (), count, spare_words=2)

    def graph(self) -> Graph:
        tags, fields, spare_words, counts = zip(*self._objects, strict=True)
        graph = assemble(tags, list(map(len, fields)), [field for own in fields for field in own], self.roots)
        sign, _, held = np.array(counts).T
        sizes = graph.sizes + 8 * np.array(spare_words)
        return replace(graph, sizes=sizes, counts=(sign * (graph.counts + held)).astype(np.int32))


def _constructors() -> Graph:
    """Of many widths: with one child in each place, with a child in every place, and with none."""
    built = _Builder()
    for width, spare_words in product((*range(10), 127, 128, 255), (0, 1)):
        rows = [[built.leaf() if place == own else SCALAR for place in range(width)] for own in range(min(width, 9))]
        rows += [built.leaf() for _ in range(width)], [SCALAR] * width
        rows += [[built.leaf(), SCALAR][:: 1 if place % 2 else -1] for place in range(2)]
        rows += [[SCALAR] * (width - 1) + [built.leaf()], [built.leaf()] * width] if width else []
        for number, fields in enumerate(rows):
            tag = (0, 1, kinds.LAST_CONSTRUCTOR)[number % 3]
            built.roots.append(built.add(tag, fields, spare_words=spare_words))
    return _also_below(built.graph())


def _empty_and_full() -> Graph:
    built = _Builder()
    for tag, width, spare_words in product((kinds.ARRAY, kinds.CLOSURE), (0, 1, 2, 64, 65, 300), (0, 1)):
        for fields in ([SCALAR] * width, [built.leaf() for _ in range(width)]):
            built.roots.append(built.add(tag, fields, spare_words=spare_words))
    for fields in ([NULL, NULL], [NULL, SCALAR], [SCALAR, NULL]):
        built.roots.append(built.add(kinds.THUNK, fields))
    built.roots += (built.add(tag, [field]) for tag, field in product((kinds.REF,), (NULL, SCALAR)))
    built.roots += built.add(kinds.TASK, [SCALAR]), built.add(kinds.STRING, spare_words=5000)
    return _also_below(built.graph())


def _at_the_root(counts: Sequence[Count]) -> Graph:
    built = _Builder()
    for tag, count in product(_TAGS, counts):
        built.roots.append(built.of_kind(tag, count))
        built.roots.append(built.leaf(count))
    return built.graph()


def _below(counts: Sequence[Count]) -> Graph:
    """Each kind with each count, under each kind of parent. And leaves, which loops like to treat apart."""
    built = _Builder()
    for parent, tag, count in product(_PARENTS, [*_TAGS, None], counts):
        built.roots.append(built.parent(parent, built.leaf(count) if tag is None else built.of_kind(tag, count)))
    for width, count in product(range(1, 5), counts):
        for own in range(width):
            built.roots.append(built.add(0, [built.leaf(count) if at == own else SCALAR for at in range(width)]))
    return built.graph()


def _also_below(graph: Graph) -> Graph:
    return join([graph, _in_one_cascade(graph, 1)])


def _in_one_cascade(graph: Graph, arity: int) -> Graph:
    """The graph with its roots under a tree of this arity. With an arity of 1, each root just gets a parent."""
    tops, widths, fields, number = graph.roots, [graph.widths], [graph.fields], len(graph)
    while len(widths) == 1 or (arity > 1 and len(tops) > 1):
        widths.append(np.diff([*range(0, len(tops), arity), len(tops)]))
        fields.append(tops)
        tops = np.arange(number, number := number + len(widths[-1]), dtype=np.int32)
    added = number - len(graph)
    tags, sizes = np.pad(graph.tags, (0, added)), np.pad(graph.sizes, (0, added))
    counts = np.pad(graph.counts, (0, added), constant_values=1)
    return assemble(tags, np.concatenate(widths), np.concatenate(fields), tops, sizes=sizes, counts=counts)


def _everything(arity: int, counts: Sequence[Count]) -> Graph:
    """One cascade, long enough for a loop that changes its ways on a large or scattered heap."""
    part = join([_constructors(), _empty_and_full(), _below(counts)])
    return _in_one_cascade(join([part] * (1 + 40_000 // len(part))), arity)


def _tree(scalar_at: int, objects: int = 40_000) -> Graph:
    """Each object has two children and a scalar. Unlike `_everything`, it keeps a loop on one path for long."""
    children = np.arange(1, 2 * objects + 1).reshape(objects, 2)
    fields = np.insert(np.where(children < objects, children, SCALAR), scalar_at, SCALAR, axis=1)
    return assemble(kinds.CONSTRUCTOR, np.full(objects, 3), fields.ravel(), [0])


def _of_each_size() -> Graph:
    built = _Builder()
    for tag, width in product((kinds.CONSTRUCTOR, kinds.ARRAY, kinds.CLOSURE), (*range(10), 64, 65)):
        for fields in ([SCALAR] * width, [built.add(kinds.CONSTRUCTOR) for _ in range(width)]):
            built.roots.append(built.add(tag, fields))
    return _also_below(join([built.graph(), _at_the_root([UNIQUE, Count(1, 0, 1)])]))


def _wide(width: int) -> Graph:
    """Its length does not fit 16 bits. The closure is as wide as one can be."""
    captured = kinds.KINDS["closure"].max_fields
    fields = np.concatenate([np.arange(width), np.full(captured - 1, SCALAR), [width]])
    tags, widths = [0] * (width + 1) + [kinds.ARRAY, kinds.CLOSURE], [0] * (width + 1) + [width, captured]
    return assemble(tags, widths, fields, [width + 1, width + 2])


def _chain(link: str, length: int) -> Graph:
    """Each object holds the one before it."""
    tag = kinds.KINDS[link].tag if link in kinds.KINDS else kinds.CONSTRUCTOR
    width = {kinds.THUNK: 2, kinds.REF: 1}.get(tag, 3)
    fields = np.full((length, width), SCALAR)
    fields[1:, {"middle field": 1, "last field": 2}.get(link, 0)] = np.arange(length - 1)
    return assemble(tag, np.full(length, width), fields.ravel(), [length - 1])


def gate_heaps(*, sticky: bool) -> Iterator[GateHeap]:
    """The simplest come first, so that a wrong loop is shown the smallest heap on which it fails."""
    yield GateHeap("constructors", _constructors)
    sorts = {"no sharing": [UNIQUE], "plain counts": PLAIN, "persistent objects": [PERSISTENT], "atomic counts": SHARED}
    for name, counts in sorts.items():
        yield GateHeap(f"every kind at the root, with {name}", partial(_at_the_root, counts))
        yield GateHeap(f"every kind below the root, with {name}", partial(_below, counts))
    yield GateHeap("empty and full objects", _empty_and_full)
    yield GateHeap("objects that each end a page", _of_each_size, fenced=True)
    yield GateHeap("a wide array and a wide closure", partial(_wide, 70_000))
    counts = [*PLAIN[:4], *SHARED[:4], PERSISTENT]
    yield GateHeap("all of these in one tree", partial(_everything, 2, counts))
    yield GateHeap("all of these in one tree, shuffled", partial(_everything, 3, counts), "shuffled")
    yield GateHeap("all of these in one array, shuffled", partial(_everything, MAX_COUNT, counts), "shuffled")
    for scalar_at, field in enumerate(LINKS[:3]):
        yield GateHeap(f"a tree with a scalar in each {field}, shuffled", partial(_tree, scalar_at), "shuffled")
    if sticky:
        stuck = [PERSISTENT] * len(STICKY)
        yield GateHeap("sticky counts at the root", partial(_at_the_root, stuck), sticky=True)
        yield GateHeap("sticky counts below the root", partial(_below, stuck), sticky=True)
        yield GateHeap("sticky counts in one array, shuffled", partial(_everything, MAX_COUNT, stuck), "shuffled", True)
    for link in LINKS:
        short, long = (partial(_chain, link, length) for length in (SHORT_CHAIN, LONG_CHAIN))
        yield GateHeap(f"a chain through each {link}", short, longer=long)
