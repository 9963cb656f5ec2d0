"""One look at every pixel: which colours there are, and what kind of area each block is in.

A block is graphic (text, lines, the edges of fills) if many of its pixels repeat their neighbours
and the rest are sharp steps. A gradient or a photograph has gentle steps instead.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images.model import Words
from vqtools.native.target import MOST_LANES
from vqtools.quantize.histogram import Histogram
from vqtools.quantize.kernels import MODULE
from vqtools.quantize.kernels.layout import (
    BLACK,
    BLOCK_BITS,
    CALM_SHIFT,
    SAME_SHIFT,
    STEPS_SHIFT,
    WHITE,
)
from vqtools.quantize.recipe import Recipe
from vqtools.runtime.parallel import run, spans

Mask = NDArray[np.bool_]
Solids = dict[int, float]  # The colours of flat areas, as words, and about how many pixels.

BLOCK = 1 << BLOCK_BITS

_BACKGROUND_SHARE = 0.01  # Of the pixels, from which white or black is a background.
_WIDEST_BAND = 16  # Blocks. A gradient's steps are closer together than this.


class Survey(NamedTuple):
    histogram: Histogram
    solids: Solids
    # The rest is for each block.
    roughness: NDArray[np.float32]  # The mean step from a pixel's left and upper neighbours.
    sameness: NDArray[np.float32]  # The share of pixels that equal both. 1 is flat.
    is_plain: Mask  # Graphic, solid or clear.


def survey(words: Words, recipe: Recipe) -> Survey:
    """`words` is (line, column)."""
    histogram, blocks = _count(words, recipe)
    sizes = np.outer(*(np.diff([*range(0, n, BLOCK), n]).astype(np.int16) for n in words.shape))
    same, calm = ((blocks >> shift & 255).astype(np.int16) for shift in (SAME_SHIFT, CALM_SHIFT))
    gentle, sharp, is_flat = calm - same, sizes - calm, same == sizes
    is_graphic = (5 * same >= sizes) & (sharp > 2 * gentle)
    corners = words[::BLOCK, ::BLOCK]
    is_clear = corners >> 24 == 0
    is_plain, is_fill = is_graphic | (is_flat & is_clear), is_flat & ~is_clear
    solids = _backgrounds(histogram)
    if is_fill.any():
        colours, which = np.unique(corners[is_fill], return_inverse=True)
        is_solid = _are_solid(which, is_fill, is_graphic, ~(is_flat | is_graphic | is_clear))
        is_plain[is_fill] = is_solid[which]
        pixels = np.bincount(which)[is_solid] * float(BLOCK**2)
        solids = dict(zip(colours[is_solid].tolist(), pixels.tolist(), strict=True)) | solids
    roughness, sameness = (
        np.divide(total, sizes, dtype=np.float32) for total in (blocks >> STEPS_SHIFT, same)
    )
    return Survey(histogram, solids, roughness, sameness, is_plain)


def largest_first(solids: Solids) -> list[int]:
    return sorted(solids, key=solids.__getitem__, reverse=True)


def mean_around(values: NDArray[Any]) -> NDArray[Any]:
    """Over the 5 × 5 blocks round each."""
    for _ in range(2):
        padded = values.take(np.arange(-2, len(values) + 2), axis=0, mode="clip")
        values = (padded[:-4] + padded[1:-3] + padded[2:-2] + padded[3:-1] + padded[4:]).T / 5
    return values


def _count(words: Words, recipe: Recipe) -> tuple[Histogram, NDArray[np.int32]]:
    height, width = words.shape
    blocks = np.zeros((-(-height // BLOCK), -(-width // BLOCK)), np.int32)
    weighing = np.array(recipe.weighing, np.float32)

    def count_strip(span: tuple[int, int]) -> Histogram:
        part = Histogram(min((span[1] - span[0]) * width, recipe.cells))
        scratch = np.zeros((5, width + MOST_LANES + 1), np.int32)
        MODULE.load().survey(words, *span, weighing, part.table, scratch, blocks)
        return part

    count = min(2 * math.ceil(words.size / (1 << 21)), 32) if words.size > 1 << 17 else 1
    strips = spans(height, -(-len(blocks) // count) * BLOCK)
    return Histogram.merged(run(count_strip, strips), recipe.cells), blocks


def _are_solid(which: NDArray[Any], is_fill: Mask, is_graphic: Mask, is_gentle: Mask) -> Mask:
    """Of the flat blocks' colours, those that are not bands of a slow gradient.

    A band is narrow, and ends in gentle steps. A solid is wide, or ends in an edge.
    """

    def borders(marked: Mask) -> NDArray[Any]:
        padded = np.pad(marked, 1).view(np.uint8)
        beside = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
        return np.bincount(which, beside[is_fill])

    gentle = borders(is_gentle)
    return (borders(is_graphic) > gentle) | (2 * np.bincount(which) > _WIDEST_BAND * gentle)


def _backgrounds(histogram: Histogram) -> Solids:
    words, counts = histogram.words, histogram.counts
    found = np.flatnonzero((words == WHITE) | (words == BLACK))
    found = found[counts[found] >= _BACKGROUND_SHARE * counts.sum()]
    return dict(zip(words[found].tolist(), counts[found].tolist(), strict=True))
