"""Chooses the arithmetic for an input, by its shape and never by timing."""

from vqtools.engine.rows import Rows
from vqtools.engine.step import Step


def step_for(rows: Rows, k: int) -> Step:
    """NumPy for inputs so small that it finishes before the kernels would have loaded."""
    if len(rows) < 512 and len(rows) * rows.columns * k <= 1 << 16:
        return Step(rows)
    from vqtools.engine.kernel_step import KernelStep

    return KernelStep(rows)
