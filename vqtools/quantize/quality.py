"""How near a result is to its input: as PSNR, and on a scale from 0 to 100."""

import math

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images.model import Colours, Words, as_colours, as_words
from vqtools.quantize.kernels import MODULE
from vqtools.quantize.spaces import to_points
from vqtools.quantize.survey import BLOCK
from vqtools.runtime.parallel import run, spans

LOSSLESS = 100.0

_PATCH = 4
_BUSY_PATCHES, _FLAT_PATCHES = 1536, 128
# Fitted so that the scale follows SSIMULACRA2 on photographs.
_FINE, _MASKING, _STEEPNESS = 0.05, 0.03, 83
_GOLDEN = (5**0.5 - 1) / 2


def psnr_and_counts(
    words: Words, indices: NDArray[np.uint8], palette: Colours
) -> tuple[float | None, NDArray[np.int64]]:
    """The PSNR on black and on white, None if there is no error; and each entry's pixels."""
    words, indices, entries = words.ravel(), indices.ravel(), as_words(palette)

    def measure(span: tuple[int, int]) -> tuple[int, NDArray[np.int64]]:
        counts = np.zeros(len(palette), np.int64)
        return MODULE.load().measure(
            words[slice(*span)], indices[slice(*span)], entries, counts
        ), counts

    errors, counts = zip(*run(measure, spans(len(words), 1 << 18)), strict=True)
    psnr = 10 * math.log10(255**4 * 6 * len(words) / sum(errors)) if any(errors) else None
    return psnr, np.sum(counts, axis=0)


def quality_of(
    words: Words, indices: NDArray[np.uint8], palette: Colours, is_flat: NDArray[np.bool_]
) -> float:
    """Of a lossy result, from the Oklab error of a sample of 4 × 4 patches.

    A patch's mean error counts in full, and the rest of it, which the eye blurs away, a little.
    Contrast within a patch hides both. Flat patches with no error are left out, since a wide
    margin makes the content no better.
    """
    busy, flat = _sample(~is_flat, _BUSY_PATCHES), _sample(is_flat, _FLAT_PATCHES)
    ys, xs, weights = (np.concatenate(pair) for pair in zip(busy, flat, strict=True))
    height, width = words.shape
    ys, xs = (
        np.minimum(corners + np.arange(_PATCH)[:, None], size - 1)
        for corners, size in ((ys, height), (xs, width))
    )
    places = (ys[:, None] * width + xs).ravel()
    before = to_points(as_colours(words.take(places)), "oklab").T
    after = to_points(palette, "oklab").T.take(indices.take(places), axis=1)
    errors = (before - after).reshape(4, _PATCH**2, -1)
    broad, fine = (
        np.square(errors.mean(axis=1)).sum(axis=0),
        np.square(errors).mean(axis=1).sum(axis=0),
    )
    seen = (broad + _FINE * fine) / (1 + before[0].reshape(_PATCH**2, -1).var(axis=0) / _MASKING**2)
    weights[len(busy[0]) :] *= fine[len(busy[0]) :] > 0
    error = math.sqrt((seen * weights).sum() / max(weights.sum(), 1))
    return min(round(100 * math.exp(-_STEEPNESS * error), 1), 99.9)


def _sample(
    blocks: NDArray[np.bool_], most: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Corners of patches, evenly spread over the marked blocks; and how many each stands for."""
    marked, side = np.flatnonzero(blocks), BLOCK // _PATCH
    total = len(marked) * side**2
    turns = np.arange(min(total, most))
    chosen = ((turns + turns * _GOLDEN % 1) * (total / max(len(turns), 1))).astype(np.int64)
    block, patch = np.divmod(chosen, side**2)
    (ys, xs), (down, across) = np.divmod(marked[block], blocks.shape[1]), np.divmod(patch, side)
    weights = np.full(len(turns), total / max(len(turns), 1))
    return ys * BLOCK + down * _PATCH, xs * BLOCK + across * _PATCH, weights
