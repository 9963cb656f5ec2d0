"""Maps pixels to a palette: to the nearest entry, or with error diffusion.

`auto` leaves text and flat areas alone. In a photograph, errors are passed on almost whole where it
is smooth, and fade quickly in grain. Errors of hue act slowly, so only a broad one makes a pattern.
A pixel also repeats the entry on its left when that is nearly as good: runs make the file small.
"""

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images.model import Colours, Words, as_colours
from vqtools.engine.fit import nearest_centroids
from vqtools.native.target import current_target
from vqtools.quantize.kernels import MODULE
from vqtools.quantize.kernels.layout import Diffusion, Entries, Lanes
from vqtools.quantize.palette import Palette
from vqtools.quantize.settings import Dither, Settings
from vqtools.quantize.spaces import CONVERSIONS, Metric, to_points
from vqtools.quantize.survey import BLOCK, Mask, Survey, largest_first, mean_around
from vqtools.runtime.parallel import run, spans

_STRIP = 256  # Lines that one thread maps. Fixed, so that threads don't change the picture.
_MOST_SOLIDS = 16
_DRAWN = 0.15  # From this share of repeated pixels, an area is drawn and not photographed.
_STEEP = 12  # Roughness from which bands are too narrow to show.
_FAINTEST = {"hues": 0.0025, "rgb": 0.005}  # The error of bands that are 2.5 levels apart.


def remap(words: Words, survey: Survey, palette: Palette, settings: Settings) -> NDArray[np.uint8]:
    """Each pixel's entry. Clear pixels take a clear entry, and opaque ones an opaque entry."""
    dither = settings.dither
    space = settings.space if dither == "none" else settings.metric
    indices, tile = np.empty(words.shape, np.uint8), current_target().tile
    is_dithered = _banded(words, survey, palette, space) if dither == "auto" else dither == "full"
    roughness = np.where(is_dithered, survey.roughness, np.float32(-1))
    entries = _entries(palette.colours, space, _never_dithered(survey, palette, dither))
    rules = CONVERSIONS[space], entries, _diffusion(space, dither, palette.error)

    def remap_strip(span: tuple[int, int]) -> None:
        lines, above = slice(*span), np.zeros((words.shape[1] + 1, 4), np.float32)
        lanes = Lanes(np.zeros((4, 7, tile), np.float32), np.zeros(tile, np.int32), above)
        MODULE.load().remap(
            words[lines], roughness[span[0] // BLOCK :], *rules, lanes, indices[lines]
        )

    run(remap_strip, spans(len(words), _STRIP))
    return indices


def _banded(words: Words, survey: Survey, palette: Palette, space: Metric) -> Mask:
    """The blocks to dither. A drawing compresses so well without that its bands must earn it."""
    is_drawn = ~survey.is_plain & (mean_around(survey.sameness) > _DRAWN)
    is_smooth = ~survey.is_plain & (survey.roughness < _STEEP)
    errors = np.zeros(is_drawn.shape, np.float32)
    if is_drawn.any() and is_smooth.any():
        corners = to_points(as_colours(words[::BLOCK, ::BLOCK][is_smooth]), space)
        nearest = nearest_centroids(corners, to_points(palette.colours, space))
        errors[is_smooth] = nearest.squared_distances
        is_drawn &= mean_around(errors) < _FAINTEST[space] ** 2
    return ~(survey.is_plain | is_drawn)


def _never_dithered(survey: Survey, palette: Palette, dither: Dither) -> list[int]:
    largest = largest_first(survey.solids)[:_MOST_SOLIDS]
    return list({*palette.exact, *(largest if dither == "auto" else ())})


def _diffusion(space: Metric, dither: Dither, error: float) -> Diffusion:
    """Limits and thrift follow the palette's mean squared `error`, so they suit any size of it."""

    def by_axis(lightness: float, hue: float) -> NDArray[np.float32]:
        hue = lightness if space == "rgb" else hue
        return np.array([lightness, hue, hue, lightness], np.float32)

    step, same = error**0.5, by_axis(0, 0)
    if dither == "full":
        return Diffusion(by_axis(1, 1), by_axis(0.97, 0.97), same, by_axis(8, 4) * step, 0, 0, 0)
    if space == "rgb":  # Chosen for PSNR, so give up no more of it than bands call for.
        return Diffusion(
            by_axis(0.3, 0), by_axis(0.97, 0), by_axis(-0.6, 0), by_axis(6, 0) * step, 0, 0, 0
        )
    # With few colours, large errors would make specks of another colour, and runs make streaks.
    widest, spare = by_axis(max(0.1, 1.5 * step), 0.05), min(error, 0.001)
    return Diffusion(
        gains=by_axis(1, 0.27),
        leaks=by_axis(0.97, 0.997),
        grain_leaks=by_axis(-0.29, -0.077),
        limits=np.minimum(by_axis(10, 3) * step, widest),
        thrift=0.35 * spare,
        grain_thrift=spare,
        rough_thrift=0.05 * spare,
    )


def _entries(colours: Colours, space: Metric, solids: list[int]) -> Entries:
    points, alpha = to_points(colours, space), colours[:, 3]
    order = np.lexsort((points[:, 0], alpha))
    axes, first_opaque = np.ascontiguousarray(points[order].T), int((alpha < 255).sum())
    starts = first_opaque + axes[0, first_opaque:].searchsorted(np.arange(-128, 129) / 256)
    starts[0], starts[-1] = first_opaque, len(colours)
    numbers = order.astype(np.uint8)
    return Entries(axes, first_opaque, starts.astype(np.int32), numbers, np.array(solids, np.int32))
