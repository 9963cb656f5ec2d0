"""Hides banding by dithering, everywhere or only where bands would show."""

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images import Bytes
from vqtools.quantize.palette import Histogram
from vqtools.quantize.spaces import Points
from vqtools.runtime.parallel import run, spans

_BLOCK = 8
_STRIP = 128  # Lines that one thread dithers. Fixed, so threads don't change the picture.
_VISIBLE = 0.005  # Roughly the least difference that shows between two smooth areas.
_NEVER = 1e9  # Where an entry sits that no opaque pixel may take.


def dither(
    indices: Bytes,
    histogram: Histogram,
    points: Points,
    palette: Bytes,
    targets: Points,
    everywhere: bool,
) -> None:
    """Change `indices` (frame, row, column) in place. `targets` are the palette's points."""
    first_opaque = int((histogram.colours[:, 3] < 255).sum())
    axes = np.full((4, -len(palette) // 64 * -64), _NEVER, np.float32)
    axes[:3, : len(palette)] = np.where(palette[:, 3] == 255, targets.T[:3], _NEVER)

    def dither_strip(strip: tuple[int, int, int]) -> None:
        frame, lines = strip[0], slice(*strip[1:])
        places, chosen = histogram.places[frame, lines], indices[frame, lines]
        wanted = (
            np.ones(places.shape, bool) if everywhere else _banded(places, chosen, points, targets)
        )
        if wanted.any():
            from vqtools.native.loader import load

            errors = np.zeros((2, places.shape[1] + 2, 3), np.float32)
            load("vqtools.quantize.kernels.diffusion").diffuse(
                places, points, first_opaque, axes.copy(), wanted.view(np.uint8), errors, chosen
            )

    frames, height, _ = indices.shape
    run(dither_strip, [(frame, *span) for frame in range(frames) for span in spans(height, _STRIP)])


def _banded(
    places: NDArray[np.int32], chosen: Bytes, points: Points, targets: Points
) -> NDArray[np.bool_]:
    """The pixels in and beside blocks whose error is visible and all in one direction.

    In texture the errors cancel out. Edges and text fail that test too, and a block of one
    colour has no gradient to lose.
    """
    height, width = places.shape
    # Every other pixel, as (block row, block column, 16 samples), repeating the last at the edge.
    ys, xs = (
        np.minimum(np.arange(0, size + -size % _BLOCK, 2), size - 1).reshape(-1, 4)
        for size in places.shape
    )
    grid = (ys[:, None, :, None] * width + xs[None, :, None, :]).reshape(len(ys), len(xs), 16)
    sampled = places.take(grid)
    errors = points.take(sampled, axis=0) - targets.take(chosen.take(grid), axis=0)
    bias = np.square(np.einsum("yxsc->yxc", errors) / 16).sum(axis=2)
    power = np.einsum("yxsc,yxsc->yx", errors, errors) / 16
    is_flat = (sampled == sampled[..., :1]).all(axis=2)
    blocks = np.pad((bias > _VISIBLE**2) & (bias > 0.75 * power) & ~is_flat, 1)
    blocks = (
        blocks[1:-1, 1:-1]
        | blocks[:-2, 1:-1]
        | blocks[2:, 1:-1]
        | blocks[1:-1, :-2]
        | blocks[1:-1, 2:]
    )
    blocks &= power > 0
    return np.ascontiguousarray(blocks.repeat(_BLOCK, 0).repeat(_BLOCK, 1)[:height, :width])
