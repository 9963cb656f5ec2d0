"""Colours as points whose distances say how different they look.

A point is three colour axes, centred on mid-grey and multiplied by alpha, then alpha. So a
difference counts as much as it shows over black and white backgrounds.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images.colour import LINEAR
from vqtools.data.images.model import Colours, as_words
from vqtools.native.target import MOST_LANES
from vqtools.quantize.kernels import MODULE
from vqtools.quantize.kernels.layout import Conversion

Space = Literal["oklab", "rgb"]
# "hues" is Oklab with its two axes of hue stretched.
Metric = Literal["oklab", "rgb", "hues"]
Points = NDArray[np.float32]

# Björn Ottosson's Oklab: linear sRGB to cone responses, and their cube roots to L, a, b.
_TO_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
_TO_LAB = np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ]
)
# Dithering mends lightness well, but can only mix the hues that the palette has. And a broad patch
# of the wrong hue shows more than the small steps that Oklab was fitted to.
_HUES = np.array([[1], [1.35], [1.5]])
# A little glare, as on any screen. Without it the cube root spends colours on unseen blacks.
_GLARE = 0.004
_LEVELS = np.arange(256.0)


def _conversion(curve: Any, to_cones: Any, to_axes: Any, grey: float, opaque: float) -> Conversion:
    a, b, c = (np.array(array, np.float32, ndmin=2) for array in (curve, to_cones, to_axes))
    return Conversion(a[0], b, c, grey, opaque)


# Alpha's range is the distance from mid-grey to white. RGB's axes are exact in float32.
CONVERSIONS = {
    "oklab": _conversion(LINEAR + _GLARE, _TO_CONES, _TO_LAB, 0.58, 0.42),
    "hues": _conversion(LINEAR + _GLARE, _TO_CONES, _TO_LAB * _HUES, 0.58, 0.42),
    "rgb": _conversion((_LEVELS - 127.5) / 256, np.empty((0, 3)), np.empty((0, 3)), 0, 0.8626),
}


def to_points(colours: Colours, space: Metric) -> Points:
    """From (count, RGBA) to (count, 4)."""
    count = len(colours)
    words = np.zeros(count + -count % MOST_LANES, np.int32)
    words[:count] = as_words(colours)
    axes = np.empty((4, len(words)), np.float32)
    MODULE.load().to_points(words, CONVERSIONS[space], axes)
    return axes.T[:count]


def to_colours(points: NDArray[Any], space: Metric) -> Colours:
    """Three axes stand for an opaque colour. Colours outside sRGB are clipped."""
    conversion = CONVERSIONS[space]
    alpha = points[:, 3:] / conversion.opaque if points.shape[1] == 4 else np.ones((len(points), 1))
    axes = points[:, :3] / np.maximum(alpha, 1e-6)
    if len(conversion.to_cones):
        axes[:, 0] += conversion.grey
        cones = np.linalg.solve(conversion.to_axes, axes.T) ** 3
        axes = np.linalg.solve(conversion.to_cones, cones).T
    levels = np.interp(axes, conversion.curve, _LEVELS)
    return np.hstack([levels, 255 * alpha.clip(0, 1)]).round().astype(np.uint8)
