"""The kernels that Python calls."""

from vqtools.dedup.kernels.coding import centre, encode
from vqtools.dedup.kernels.matching import as_floats, decide, screen, sift
from vqtools.dedup.kernels.probing import invert, probe
from vqtools.dedup.kernels.scoring import pack

__all__ = ["as_floats", "centre", "decide", "encode", "invert", "pack", "probe", "screen", "sift"]
