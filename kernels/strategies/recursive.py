"""Native recursion, as in Nim, PHP and Swift. A deep heap overflows the stack."""

from dropbench.kernels.objects import Address, children, decrement, is_last_reference, native, release


def drop(root: Address, _parameter: int) -> None:
    if is_last_reference(root):
        destroy(root)


@native()
def destroy(dead: Address) -> None:
    for child in children(dead):
        if decrement(child):
            destroy(child)
    release(dead)
