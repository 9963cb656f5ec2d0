"""Chooses a palette for a histogram, with the colours that must be exact among its entries."""

from typing import Any, NamedTuple

import numpy as np

from vqtools.data.images.model import Colours, as_colours, as_words
from vqtools.engine.fit import nearest_centroids
from vqtools.engine.rows import Doubles
from vqtools.errors import InputError
from vqtools.quantize.clustering import Clusters, cluster
from vqtools.quantize.histogram import Histogram
from vqtools.quantize.kernels.layout import BLACK, WHITE
from vqtools.quantize.settings import Settings
from vqtools.quantize.spaces import Metric, to_points
from vqtools.quantize.survey import Mask, Solids, largest_first

_FILL_SHARE = 0.02  # Of the pixels, from which a flat area has an entry of its own.
_ACCENT_PIXELS = 4  # Fewer are noise.
# An accent is this far from every entry, and this many times as far as is usual.
_ACCENT_DISTANCE, _ACCENT_RATIO = {"hues": 0.12, "rgb": 0.25}, 6


class Palette(NamedTuple):
    colours: Colours
    error: float  # The mean squared distance from a pixel to its nearest entry.
    exact: list[int]  # As words: entries that their own pixels must keep.


def own_colours(histogram: Histogram, kept: Colours, size: int) -> Colours | None:
    """The image's colours, if there are at most `size`; with those to keep, if they fit too."""
    if len(histogram) > size:
        histogram.join_clear()
    if len(histogram) > size or not histogram.is_exact:
        return None
    both = {*histogram.words.tolist(), *as_words(kept).tolist()}
    return _in_order(_colours(list(both) if len(both) <= size else histogram.words))


def choose_palette(histogram: Histogram, solids: Solids, settings: Settings, size: int) -> Palette:
    """At most `size` colours, of which one is clear if any pixel is."""
    colours, space, kept = histogram.colours, settings.metric, settings.kept
    visible = colours[:, 3] > 0
    clear = [0] if 0 in kept[:, 3] or not visible.all() else []
    colours, counts, weights = (
        colours[visible],
        histogram.counts[visible],
        histogram.weights[visible],
    )
    room, is_opaque, kept = size - len(clear), colours[:, 3] == 255, kept[kept[:, 3] > 0]
    if len(kept) + (is_opaque.any() and 255 not in kept[:, 3]) > room:
        raise InputError(f"with the colours to keep, it needs more than {size}.")
    fills = [word for word in largest_first(solids) if solids[word] >= _FILL_SHARE * counts.sum()]
    pins = list(dict.fromkeys([*_pins(kept, solids), *fills[: room // 3]]))[:room]
    clusters = cluster(colours, weights, _colours(pins), room, settings)
    spare = min(room - len(pins) - 2, 1 + room // 16)
    if accents := _accents(clusters, counts, space, spare):
        pins += as_words(colours[accents]).tolist()
        clusters = cluster(colours, weights, _colours(pins), room, settings)
    entries = _opaque_where_needed(clusters, is_opaque)
    totals = np.bincount(clusters.labels, counts, len(entries))
    if histogram.is_exact:
        _snap(entries, totals, colours, counts, clusters.labels)
    elif solids:
        flat = _colours(list(solids))
        labels = nearest_centroids(to_points(flat, space), to_points(entries, space)).labels
        _snap(entries, totals, flat, np.array(list(solids.values())), labels)
    entries = _with_pins(entries, _colours(pins), space)
    if is_opaque.any() and 255 not in entries[:, 3]:
        entries[-1, 3] = 255
    error = float(np.average(clusters.squared_distances, weights=weights))
    return Palette(_in_order(_colours(list({*clear, *as_words(entries).tolist()}))), error, pins)


def given_palette(
    histogram: Histogram, solids: Solids, settings: Settings, colours: Colours
) -> Palette:
    """`colours` in their order, and then a clear entry if the image needs one."""
    own, space = histogram.colours, settings.metric
    if 255 in own[:, 3] and 255 not in colours[:, 3]:
        raise InputError("it has opaque pixels, and the palette has no opaque colour.")
    if 0 in own[:, 3] and 0 not in colours[:, 3]:
        if len(colours) >= settings.colors:
            raise InputError("it has clear pixels, and the palette has no room for a clear colour.")
        colours = np.concatenate([colours, np.zeros((1, 4), np.uint8)])
    nearest = nearest_centroids(to_points(own, space), to_points(colours, space))
    weights = histogram.weights * (own[:, 3] > 0)
    error = float((nearest.squared_distances * weights).sum() / max(weights.sum(), 1))
    return Palette(colours, error, _pins(settings.kept, solids))


def _colours(words: Any) -> Colours:
    return as_colours(np.array(words, np.int32))


def _in_order(colours: Colours) -> Colours:
    """Soft entries first, which keeps a PNG's list of alphas short. Then from dark to light."""
    return colours[np.lexsort((as_words(colours), colours[:, :3] @ [3, 6, 1], colours[:, 3]))]


def _pins(kept: Colours, solids: Solids) -> list[int]:
    """The colours to keep, and then a white or black background."""
    backgrounds = [word for word in largest_first(solids) if word in (WHITE, BLACK)]
    return list(dict.fromkeys([*as_words(kept).tolist(), *backgrounds]))


def _accents(clusters: Clusters, counts: Doubles, space: Metric, most: int) -> list[int]:
    """A cell for each small group of colours that no entry comes near."""
    points, squared = clusters.points, clusters.squared_distances
    usual = np.average(squared, weights=counts)
    far = np.flatnonzero(squared > max(_ACCENT_DISTANCE[space] ** 2, _ACCENT_RATIO**2 * usual))
    found: list[int] = []
    while counts[far].sum() >= _ACCENT_PIXELS and len(found) < most:
        seed = far[(squared[far] * np.minimum(counts[far], _ACCENT_PIXELS)).argmax()]
        is_close = np.square(points[far] - points[seed]).sum(axis=1) < squared[seed] / 4
        group, far = far[is_close], far[~is_close]
        if counts[group].sum() >= _ACCENT_PIXELS:
            found.append(int(group[(squared[group] * counts[group]).argmax()]))
    return found


def _opaque_where_needed(clusters: Clusters, is_opaque: Mask) -> Colours:
    """Opaque pixels may take only opaque entries. A centre becomes one if that saves more for its
    opaque members than it costs the others.
    """
    entries, centres, labels = clusters.colours.copy(), clusters.centres, clusters.labels
    entries[:, 3] = np.maximum(entries[:, 3], 1)
    held = np.bincount(labels, clusters.weights * is_opaque, len(entries))
    others = np.bincount(labels, clusters.weights * ~is_opaque, len(entries))
    is_pure, is_mixed = (held > 0) & (others == 0), (held > 0) & (others > 0)
    entries[is_pure, 3] = 255
    if not is_mixed.any():
        return entries
    stranded = is_opaque & is_mixed[labels]
    points, weights = clusters.points[stranded], clusters.weights[stranded]
    squared = np.full(len(points), 1e9)
    if is_pure.any():
        squared = nearest_centroids(points, centres[is_pure]).squared_distances
    for entry in sorted(np.flatnonzero(is_mixed), key=lambda entry: others[entry] / held[entry]):
        moved = centres[entry] * points[0, 3] / centres[entry, 3]
        closer = np.minimum(squared, np.square(points - moved).sum(axis=1))
        cost = others[entry] * np.square(moved - centres[entry]).sum()
        if ((squared - closer) * weights).sum() >= cost:
            entries[entry, 3], squared = 255, closer
    return entries


def _snap(entries: Colours, totals: Any, colours: Colours, counts: Any, labels: Any) -> None:
    """A colour that is most of its cluster is a flat area, where any shift would show."""
    stays_opaque = (colours[:, 3] == 255) | (entries[labels, 3] < 255)
    most = np.flatnonzero((2 * counts > totals[labels]) & stays_opaque)
    most = most[counts[most].argsort(kind="stable")]
    entries[labels[most]] = colours[most]


def _with_pins(entries: Colours, pins: Colours, space: Metric) -> Colours:
    """Each pin takes the place of the nearest entry that is still free."""
    points, is_free = to_points(entries, space), np.ones(len(entries), bool)
    for pin in to_points(pins, space):
        is_free[np.where(is_free, np.square(points - pin).sum(axis=1), np.inf).argmin()] = False
    return np.concatenate([pins, entries[is_free]])
