"""Lean PR 15004: `dfs`'s order, but a dying last field is entered at once, with no push and pop."""

from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    decrement,
    fields,
    is_last_reference,
    load,
    pop,
    push,
    release,
    words,
)


def drop(root: Address, _parameter: int) -> None:
    if not is_last_reference(root):
        return
    dead, pending = root, NULL
    while True:
        start, end = fields(dead)
        if start != end:
            for child in words(start, end - WORD):
                if decrement(child):
                    pending = push(pending, child)
            last = load(end - WORD)
            if decrement(last):
                release(dead)
                dead = last
                continue
        release(dead)
        if pending == NULL:
            return
        dead, pending = pop(pending)
