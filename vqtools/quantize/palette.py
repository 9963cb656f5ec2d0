"""Counts an image's colours, chooses a palette for them, and maps each to its nearest entry."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images import Bytes
from vqtools.engine.fit import kmeans, nearest_centroids
from vqtools.engine.rows import Indices
from vqtools.quantize.spaces import Points, Space, to_colours, to_points
from vqtools.runtime.parallel import run, spans

_OPAQUE = 0xFF000000  # Colours are little-endian RGBA words, so they sort by alpha first.
_CHUNK = 1 << 18


class Histogram(NamedTuple):
    colours: Bytes  # Distinct, and in rising order of alpha.
    counts: Indices
    places: NDArray[np.int32]  # For each pixel, its row of `colours`.


def count_colours(pixels: Bytes) -> Histogram:
    """Every clear pixel counts as one colour, since none of them shows."""
    words = np.ascontiguousarray(pixels).view("<u4").ravel()
    if words.min() < 1 << 24:
        words = np.where(words < 1 << 24, 0, words).astype("<u4", copy=False)
    distinct, counts = np.unique(words, return_counts=True)
    first_opaque = int(np.searchsorted(distinct, np.uint32(_OPAQUE)))
    # A table over all opaque colours beats searching. Only its touched pages take memory.
    table = np.zeros(1 << 24 if len(words) > 1 << 16 else 0, np.int32)
    if len(table):
        table[distinct[first_opaque:] & 0xFFFFFF] = np.arange(first_opaque, len(distinct))
    places = np.empty(len(words), np.int32)

    def look_up(span: tuple[int, int]) -> None:
        some, found = words[slice(*span)], places[slice(*span)]
        searched = some < _OPAQUE if len(table) else slice(None)
        if len(table):
            table.take(some & 0xFFFFFF, out=found)
        found[searched] = np.searchsorted(distinct, some[searched])

    run(look_up, spans(len(words), _CHUNK))
    return Histogram(
        distinct.view(np.uint8).reshape(-1, 4), counts, places.reshape(pixels.shape[:-1])
    )


def points_of(colours: Bytes, space: Space) -> Points:
    return np.concatenate(
        run(lambda span: to_points(colours[slice(*span)], space), spans(len(colours), _CHUNK // 8))
    )


def choose_palette(
    histogram: Histogram, points: Points, size: int, space: Space, seed: int
) -> Bytes:
    """At most `size` distinct colours, in rising order of alpha."""
    clear = int(histogram.colours[0, 3] == 0)
    colours, counts = histogram.colours[clear:], histogram.counts[clear:]
    fit = kmeans(points[clear:], size - clear, weights=counts, seed=seed, tol=3e-4, drop_empty=True)
    palette = to_colours(fit.centroids, space)
    weights = np.bincount(fit.labels, counts)
    # A colour that is most of its cluster is a flat area, where any shift would show.
    flat = np.flatnonzero(2 * counts > weights[fit.labels])
    palette[fit.labels[flat]] = colours[flat]
    opaque = np.bincount(fit.labels, counts * (colours[:, 3] == 255))
    if opaque.any():
        palette[(2 * opaque > weights) | (opaque == opaque.max()), 3] = 255
    entries = np.concatenate([histogram.colours[:clear], palette])
    return np.unique(entries.view("<u4")).view(np.uint8).reshape(-1, 4)


def nearest_entries(histogram: Histogram, points: Points, palette: Bytes, space: Space) -> Bytes:
    """Each colour's nearest entry. An opaque colour may only take an opaque one."""
    soft_colours, soft_entries = ((rgba[:, 3] < 255).sum() for rgba in (histogram.colours, palette))
    targets, entries = to_points(palette, space), np.empty(len(points), np.uint8)
    for rows, first in ((slice(soft_colours), 0), (slice(soft_colours, None), soft_entries)):
        if len(points[rows]):
            entries[rows] = first + nearest_centroids(points[rows], targets[first:]).labels
    return entries
