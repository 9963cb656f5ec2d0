"""Pixels to points in a colour space, a tile at a time."""

from typing import Any

from vqtools.native.arguments import Floats2, Ints1
from vqtools.native.build import kernel
from vqtools.native.simd import (
    TILE,
    broadcast,
    convert,
    dot,
    floats,
    gather,
    ints,
    load,
    store,
)
from vqtools.quantize.kernels.layout import Conversion

_INVERSE_CUBE_ROOT_BITS = 0x54A2FA8C  # Less a third of x's bits, it is x^(-1/3) to 4%.


@kernel
def _cube_root(x: Any) -> Any:
    """By Newton's method on the inverse, which needs no division."""
    root = floats(ints(_INVERSE_CUBE_ROOT_BITS) - convert(convert(ints(x)) * floats(1 / 3)))
    third = x * floats(-1 / 3)
    for _ in range(3):
        root = root * dot(floats(4 / 3), third * root, root * root)
    return x * root * root


@kernel
def _mix(matrix: Floats2, at: int, a: Any, b: Any, c: Any) -> Any:
    return dot(
        dot(a * broadcast(matrix, at), b, broadcast(matrix, at + 1)), c, broadcast(matrix, at + 2)
    )


@kernel
def points_of(words: Any, conversion: Conversion) -> Any:
    a = gather(conversion.curve, words & ints(255))
    b = gather(conversion.curve, words >> ints(8) & ints(255))
    c = gather(conversion.curve, words >> ints(16) & ints(255))
    if len(conversion.to_cones):
        long = _cube_root(_mix(conversion.to_cones, 0, a, b, c))
        medium = _cube_root(_mix(conversion.to_cones, 3, a, b, c))
        short = _cube_root(_mix(conversion.to_cones, 6, a, b, c))
        a = _mix(conversion.to_axes, 0, long, medium, short) - floats(conversion.grey)
        b = _mix(conversion.to_axes, 3, long, medium, short)
        c = _mix(conversion.to_axes, 6, long, medium, short)
    alpha = convert(words >> ints(24)) / floats(255)
    return a * alpha, b * alpha, c * alpha, floats(conversion.opaque) * alpha


@kernel
def to_points(words: Ints1, conversion: Conversion, axes: Floats2) -> int:
    """Fill `axes` (4, word). The words make whole tiles."""
    count = len(words)
    for first in range(0, count, TILE):
        a, b, c, d = points_of(load(words, first), conversion)
        store(axes, first, a)
        store(axes, first + count, b)
        store(axes, first + 2 * count, c)
        store(axes, first + 3 * count, d)
    return 0
