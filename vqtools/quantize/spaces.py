"""Colours as points whose distances say how different they look.

A point is three colour axes, centred on mid-grey and multiplied by alpha, then alpha. So a
difference counts as much as it shows over black and white backgrounds.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Space = Literal["oklab", "rgb"]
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
# A little glare, as on any screen. Without it the cube root spends colours on unseen blacks.
_GLARE = 0.004
_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_GREY = {"oklab": np.array([0.58, 0, 0]), "rgb": np.full(3, 0.5)}
_ALPHA_WEIGHT = {"oklab": 0.42, "rgb": 0.75**0.5}  # The distance from mid-grey to white.


def to_points(colours: NDArray[np.uint8], space: Space) -> Points:
    """From (count, RGBA) to (count, 4)."""
    if space == "oklab":
        linear = (_LINEAR + _GLARE).astype(np.float32)[colours.T[:3]]
        axes = _mix(_TO_LAB, np.cbrt(_mix(_TO_CONES, linear)))
    else:
        axes = colours.T[:3] / np.float32(255)
    alpha = colours[:, 3] / np.float32(255)
    points = np.empty((len(colours), 4), np.float32)
    for axis in range(3):
        points[:, axis] = (axes[axis] - np.float32(_GREY[space][axis])) * alpha
    points[:, 3] = alpha * _ALPHA_WEIGHT[space]
    return points


def to_colours(points: NDArray[Any], space: Space) -> NDArray[np.uint8]:
    alpha = points[:, 3:] / _ALPHA_WEIGHT[space]
    axes = points[:, :3] / np.maximum(alpha, 1e-6) + _GREY[space]
    if space == "oklab":
        linear = _mix(np.linalg.inv(_TO_CONES), _mix(np.linalg.inv(_TO_LAB), axes.T) ** 3).T
        axes = np.interp(linear - _GLARE, _LINEAR, _LEVELS)
    return (np.hstack([axes, alpha]).clip(0, 1) * 255).round().astype(np.uint8)


def _mix(matrix: NDArray[Any], channels: NDArray[Any]) -> NDArray[Any]:
    """A matrix product without BLAS, whose threads would compete with ours."""
    return np.einsum("ij,jk->ik", matrix.astype(channels.dtype), np.ascontiguousarray(channels))
