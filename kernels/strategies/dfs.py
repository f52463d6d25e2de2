"""Lean 4's loop. Siblings are all touched before any is entered, and the last is entered first."""

from dropbench.kernels.objects import NULL, Address, children, decrement, is_last_reference, pop, push, release


def drop(root: Address, _parameter: int) -> None:
    if not is_last_reference(root):
        return
    dead, pending = root, NULL
    while True:
        for child in children(dead):
            if decrement(child):
                pending = push(pending, child)
        release(dead)
        if pending == NULL:
            return
        dead, pending = pop(pending)
