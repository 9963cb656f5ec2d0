"""Dedup's hot loops. They are compiled, and only `layout` is imported at run time."""

from types import SimpleNamespace

from vqtools.engine import kernels as engine

KERNELS = "vqtools.dedup.kernels.exports"


def kernels() -> SimpleNamespace:
    from vqtools.native.loader import load

    return load(KERNELS)


def compile_if_needed() -> None:
    from vqtools.native.loader import compile_together

    compile_together(KERNELS, engine.KERNELS)
