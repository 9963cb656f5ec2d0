"""Compression's hot loops. They are compiled, and only `layout` is imported at run time."""

from vqtools.engine.kernels import KERNELS
from vqtools.native.module import KernelModule

MODULE = KernelModule("vqtools.compress.kernels.exports", KERNELS)
