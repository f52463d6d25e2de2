"""Heaps and loops in the test's own process, with no worker between."""

from functools import cache

from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.strategies import STRATEGIES, resolve
from dropbench.kernels.heap.heaps import FlatHeap, RealHeap
from dropbench.kernels.heap.image import Image
from dropbench.kernels.heap.trial import Trial
from dropbench.kernels.layout import PREFIX_BYTES
from dropbench.kernels.toolchain.build import compiled
from dropbench.kernels.toolchain.load import Library
from dropbench.workloads.spec import Spec

OURS = [name for name, strategy in STRATEGIES.items() if strategy.source]


@cache
def _driver(allocator):
    """Compiles all of ours along with it, since each compiler process takes a second to start."""
    ours = [builds.of_strategy(resolve(Spec(name)), allocator).values() for name in OURS]
    return Library(compiled([builds.driver(allocator), builds.AUDIT, *(build for each in ours for build in each)])[0])


@cache
def _built(spec, allocator):
    return builds.built(resolve(Spec.parse(spec)), allocator)


_audit_code = cache(builds.AUDIT.entry)


def heap_of(graph, allocator="flat", placement="shuffled", **options):
    image, driver = Image.of([graph], placement, 0, **options), _driver(allocator)
    return FlatHeap(image, driver) if allocator == "flat" else RealHeap(image, driver, PREFIX_BYTES)


def trial_of(strategy, heap):
    return Trial(strategy, heap, _audit_code())


def trial(spec, heap):
    return trial_of(_built(str(spec), "flat" if isinstance(heap, FlatHeap) else "malloc"), heap)
