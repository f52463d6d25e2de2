"""Probes in a timed build: nothing."""

from dropbench.kernels.intrinsics.machine import native


@native("alwaysinline")
def probe(_event: int, _value: int) -> None:
    pass
