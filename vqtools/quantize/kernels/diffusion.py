"""Floyd-Steinberg error diffusion, in alternating directions."""

import math

from vqtools.native.arguments import Bytes2, Floats2, Floats3, Ints2
from vqtools.native.build import kernel
from vqtools.native.simd import TILE, dot, floats, load, store

__all__ = ["diffuse"]

_DAMPING = 0.9  # Passing on all of the error makes worms, and lets it pile up out of gamut.


@kernel
def _nearest(palette: Floats2, a: float, b: float, c: float) -> int:
    """`palette` has a row for each axis, padded to whole tiles, and a spare row."""
    for first in range(0, palette.shape[1], TILE):
        da = load(palette[0], first) - floats(a)
        db = load(palette[1], first) - floats(b)
        dc = load(palette[2], first) - floats(c)
        store(palette[3], first, dot(dot(da * da, db, db), dc, dc))
    best, least = 0, math.inf
    for entry in range(palette.shape[1]):
        if palette[3, entry] < least:
            best, least = entry, palette[3, entry]
    return best


@kernel
def diffuse(
    places: Ints2,
    points: Floats2,
    first_opaque: int,
    palette: Floats2,
    wanted: Bytes2,
    errors: Floats3,
    indices: Bytes2,
) -> int:
    """Choose `indices` anew for the opaque pixels that are `wanted`.

    `errors` is zeros of shape (2, width + 2, 3), for this line and the next.
    """
    height, width = places.shape
    for y in range(height):
        here, below, way = errors[y & 1], errors[~y & 1], 1 - 2 * (y & 1)
        for step in range(width):
            x = width - 1 - step if y & 1 else step
            place, at = places[y, x], x + 1
            if wanted[y, x] and place >= first_opaque:
                for axis in range(3):
                    here[at, axis] += points[place, axis]
                entry = _nearest(palette, here[at, 0], here[at, 1], here[at, 2])
                indices[y, x] = entry
                for axis in range(3):
                    error = (here[at, axis] - palette[axis, entry]) * (_DAMPING / 16)
                    here[at + way, axis] += 7 * error
                    below[at - way, axis] += 3 * error
                    below[at, axis] += 5 * error
                    below[at + way, axis] += error
            for axis in range(3):
                here[at, axis] = 0
    return 0
