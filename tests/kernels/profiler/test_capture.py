import random

import numpy as np
import pytest

from dropbench.kernels.profiler.capture import graph_of
from dropbench.kernels.profiler.layout import ROOT, Step
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.oracle import outcome


class Program:
    """Builds, shares and drops objects at random, using freed blocks again, and traces its drops."""

    def __init__(self, seed):
        self.random, self.entries, self.freed_by_call = random.Random(seed), [], []
        self.held, self.spare, self.objects = [], list(range(4096, 4096 + 32 * 400, 32)), {}
        for _ in range(300):
            self.random.choice([self.build, self.build, self.share, self.drop, self.drop])()

    def build(self):
        tag = self.random.choice([0, 0, 7, kinds.ARRAY, kinds.PROMISE])
        width = 0 if tag == kinds.PROMISE else self.random.randrange(4)
        fields = [self.held.pop() if self.held and self.random.random() < 0.7 else None for _ in range(width)]
        address = self.spare.pop()
        self.objects[address] = {"tag": tag, "count": self.random.choice([1] * 6 + [-1, -1, 0]), "fields": fields}
        self.held.append(address)

    def share(self):
        if self.held:
            self.held.append(address := self.random.choice(self.held))
            self.objects[address]["count"] += int(np.sign(self.objects[address]["count"]))

    def drop(self):
        if not self.held:
            return
        root = self.held.pop(self.random.randrange(len(self.held)))
        if (count := self.objects[root]["count"]) >= 0 and count != 1:  # Compiled code makes no call for these.
            self.objects[root]["count"] = max(count - 1, 0)
            return
        freed, pending = [], [root] * self.visit(root, ROOT)
        while pending:
            freed.append(dead := pending.pop())
            self.entries.append((dead | Step.ENTERED, 0))
            pending += [child for child in self.objects[dead]["fields"] if self.visit(child, 0)]
        self.spare += freed
        self.freed_by_call.append(freed)

    def visit(self, address, flag):
        if address is None:
            self.entries.append((Step.SCALAR, 0))
            return False
        target = self.objects[address]
        count = target["count"]
        target["count"] -= int(np.sign(count))
        steps = {1: Step.FREED, -1: Step.FREED_ATOMIC, 0: Step.PERSISTENT}
        step = steps.get(count, Step.KEPT if count > 0 else Step.KEPT_ATOMIC)
        self.entries.append((target["tag"] << 56 | flag | address | step, 6 << 32 | count % 2**32))
        return abs(count) == 1

    def trace(self):
        return np.array(self.entries, np.uint64).view(np.int64)


def replay(graph):
    """The addresses that each root frees, in the order of Lean's loop."""
    counts, freed_by_call = np.abs(graph.counts), []

    def dies(number):
        counts[number] -= 1
        return counts[number] == 0

    for root in graph.roots:
        freed, pending = [], [root] * int(dies(root))
        while pending:
            freed.append(graph.addresses[dead := pending.pop()])
            pending += [f for f in graph.fields[graph.offsets[dead] : graph.offsets[dead + 1]] if f >= 0 and dies(f)]
        freed_by_call.append(freed)
    return freed_by_call


@pytest.mark.parametrize("seed", range(20))
def test_each_root_of_a_capture_frees_what_its_call_freed_in_the_same_order(seed):
    program = Program(seed)
    graph = graph_of(program.trace())
    graph.check()
    assert replay(graph) == program.freed_by_call
    assert set(graph.sizes[outcome(graph).freed]) == {48}


def test_a_trace_cut_anywhere_gives_a_sound_graph_that_frees_what_had_died():
    trace = Program(0).trace()
    for length in range(1, len(trace), 3):
        graph = graph_of(trace[:length])
        graph.check()
        assert outcome(graph).freed.sum() == np.isin(trace[:length, 0] & 7, (Step.FREED, Step.FREED_ATOMIC)).sum()
