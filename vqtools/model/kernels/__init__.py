"""The robust score's hot loop. It is compiled, and only `layout` is imported at run time."""

from vqtools.engine.kernels import KERNELS
from vqtools.native.module import KernelModule

MODULE = KernelModule("vqtools.model.kernels.exports", KERNELS)
