"""The memory to read, or to evict, before a sample. A span is a row of a start and an end."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropbench.kernels.heap.image import Image
from dropbench.kernels.layout import BIG_REQUEST, LINE_BYTES, WORD


def heap_spans(image: Image, by_rank: NDArray[np.int64]) -> NDArray[Any]:
    """Those that hold every block but the bystanders. A gap of a few cache lines is bridged.

    `by_rank` has the blocks' addresses, in order within each request, which makes them quick to sort.
    """
    used = np.zeros(len(by_rank), np.bool_)
    used[image.ranks[: image.own_blocks]] = True
    starts, sizes = by_rank[used], image.requests[image.by_request[used]] & ~BIG_REQUEST
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], (starts + sizes)[order]
    apart = starts[1:] - ends[:-1] > 4 * LINE_BYTES
    return np.column_stack([starts[np.append(True, apart)] & -LINE_BYTES, ends[np.append(apart, True)]])


def visited_spans(image: Image, addresses: NDArray[np.int64]) -> NDArray[Any]:
    """What each of a capture's visits reads: a survivor's header, or else the block and the allocator's words on
    both sides of it. A long payload is left out, and so is any other page, which might not be mapped.
    """
    visits, starts = image.visits, addresses[image.visits]
    widths = image.offsets[visits + 1] - image.offsets[visits]
    ends = starts + np.where(image.freed[visits], np.minimum(image.sizes[visits], 4 * LINE_BYTES + widths * WORD), WORD)
    margins = image.freed[visits] * 2 * WORD
    starts = np.maximum(starts - margins, starts & -mmap.PAGESIZE)
    return np.column_stack([starts & -LINE_BYTES, np.minimum(ends + margins, (ends - 1 | mmap.PAGESIZE - 1) + 1)])
