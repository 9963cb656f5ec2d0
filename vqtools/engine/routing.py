"""Chooses the arithmetic for an input, by its shape and never by timing."""

from vqtools.engine.rows import Rows
from vqtools.engine.step import Step
from vqtools.runtime.executor import client


def step_for(rows: Rows, k: int) -> Step:
    """NumPy for inputs so small that it finishes before the kernels would have loaded."""
    if len(rows) < 512 and len(rows) * rows.columns * k <= 1 << 16:
        return Step(rows)
    if client() is not None:
        from vqtools.engine.far_step import FarStep

        return FarStep(rows)
    from vqtools.engine.kernel_step import KernelStep

    return KernelStep(rows)
