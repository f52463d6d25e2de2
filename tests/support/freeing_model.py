"""The strategies in plain Python, written from their descriptions, and random graphs to try them on."""

from collections import deque

import numpy as np
from hypothesis import strategies as st

from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import NULL, SCALAR, assemble, references

NESTING = (kinds.TASK, kinds.PROMISE)


class Model:
    def __init__(self, graph, strategy, capacity=0):
        self.tags, self.counts = graph.tags.tolist(), graph.counts.tolist()
        self.fields = [each.tolist() for each in np.split(graph.fields, graph.offsets[1:-1])]
        self.order, self.overflows, self.capacity = [], 0, capacity
        self.loop = getattr(self, strategy.replace("-", "_"))
        for root in graph.roots.tolist():
            self.give_up(root)

    def give_up(self, target):
        if self.dies(target):
            self.loop(target)

    def dies(self, target):
        if target < 0 or self.counts[target] == 0:
            return False
        self.counts[target] -= np.sign(self.counts[target])
        return self.counts[target] == 0

    def children(self, dead):
        return [] if self.tags[dead] in NESTING else self.fields[dead]

    def is_leaf(self, dead):
        return all(child < 0 for child in self.children(dead))

    def release(self, dead):
        if self.tags[dead] in NESTING:
            self.give_up(self.fields[dead][0])
        self.order.append(dead)

    def dfs(self, root):
        pending = [root]
        while pending:
            dead = pending.pop()
            pending += [child for child in self.children(dead) if self.dies(child)]
            self.release(dead)

    dfs_tail = dfs
    adaptive = recycle = dfs  # On heaps too small to survey.

    def deque(self, root):
        ring, overflow = deque(), []

        def enqueue(dead):
            full = len(ring) == self.capacity - 1
            self.overflows += full
            (overflow if full else ring).append(dead)

        enqueue(root)
        while ring or overflow:
            dead = ring.popleft() if ring else overflow.pop()
            for child in self.children(dead):
                if self.dies(child):
                    enqueue(child)
            self.release(dead)

    def recursive(self, dead):
        for child in self.children(dead):
            self.give_up(child)
        self.release(dead)

    def stackless(self, dead):
        children = self.children(dead)
        for position, child in enumerate(children, 1):
            if self.dies(child):
                if position == len(children) and not self.is_leaf(child):
                    self.release(dead)
                    return self.stackless(child)
                self.stackless(child)
        return self.release(dead)

    def prefetch(self, root):
        ring, pending = deque(), [root]

        def settle():
            if self.dies(oldest := ring.popleft()):
                self.release(oldest) if self.is_leaf(oldest) else pending.append(oldest)

        while pending:
            dead = pending.pop()
            for child in self.children(dead):
                if child >= 0:
                    ring.append(child)
                    if len(ring) == self.capacity:
                        settle()
            self.release(dead)
            while ring and not pending:
                settle()


@st.composite
def graphs(draw):
    """Every kind and count, widths around the default ring's, a child twice in a parent, and cycles."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(1, 120))
    odd_share, sharing = draw(st.sampled_from([0, 0.05, 0.3])), draw(st.sampled_from([0, 0.1, 0.6]))
    tags, rows, unused = [], [], []
    for number in range(n):
        kind = kinds.KINDS[random.choice(list(kinds.KINDS)) if random.random() < 0.3 else "constructor"]
        if kind.tag == kinds.PROMISE and kinds.TASK not in tags:
            kind = kinds.KINDS["task"]
        width = random.choice([30, 31, 32, 33]) if len(unused) > 30 else random.choice([0, 0, 0, 1, 2, 3, 5])
        row = []
        for _ in range(np.clip(width, kind.min_fields, kind.max_fields)):
            if kind.tag == kinds.PROMISE:
                row.append(tags.index(kinds.TASK))
            elif random.random() < sharing:
                backwards = number and random.random() > odd_share / 4
                row.append(row[-1] if row and random.random() < 0.3 else random.integers(number if backwards else n))
            elif unused and (width > 5 or random.random() < 0.4):
                row.append(unused.pop(random.integers(len(unused))))
            else:
                row.append(NULL if kind.tag in (kinds.THUNK, kinds.REF) and random.random() < 0.5 else SCALAR)
        tags.append(kind.tag or random.integers(kinds.LAST_CONSTRUCTOR + 1))
        rows.append(row)
        unused.append(number)
    fields = np.array([child for row in rows for child in row], np.int32)
    roots = random.permutation(np.append(unused, random.integers(n, size=3)))
    counts = references(n, fields, roots) + (random.random(n) < odd_share)
    counts *= np.where(random.random(n) < odd_share, random.choice([-1, -1, 0], n), 1)
    graph = assemble(tags, list(map(len, rows)), fields, roots, counts=counts)
    graph.check()
    return graph
