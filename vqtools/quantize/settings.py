"""The quantizer's options, checked once for all the images of a run."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from vqtools.data.images.model import Colours
from vqtools.errors import require
from vqtools.quantize.spaces import Metric, Space

Dither = Literal["auto", "none", "full"]
Format = Literal["png", "gif", "webp"]

FORMATS = ("png", "gif", "webp")


class Settings(NamedTuple):
    colors: int
    space: Space
    dither: Dither
    quality: float | None
    min_quality: float | None
    max_bytes: int | None
    effort: int
    palette: Colours | None
    kept: Colours
    format: str
    seed: int

    @property
    def metric(self) -> Metric:
        """In which a palette is chosen, and dithered."""
        return "hues" if self.space == "oklab" else "rgb"


def checked_settings(
    colors: int | None = None,
    *,
    space: Space = "oklab",
    dither: Dither = "auto",
    quality: float | None = None,
    min_quality: float | None = None,
    max_bytes: int | None = None,
    effort: int = 3,
    palette: Any = None,
    keep_color: str | Sequence[Any] = (),
    format: str = "png",
    seed: int = 0,
) -> Settings:
    require(colors in (None, *range(2, 257)), f"colors must be from 2 to 256, not {colors}.")
    require(space in ("oklab", "rgb"), f"space is oklab or rgb, not {space!r}.")
    require(dither in ("auto", "none", "full"), f"dither is auto, none or full, not {dither!r}.")
    require(effort in range(1, 6), f"effort must be from 1 to 5, not {effort}.")
    require(format in FORMATS, f"format is png, gif or webp, not {format!r}.")
    require(isinstance(seed, Integral) and int(seed) >= 0, f"seed must be 0 or more, not {seed!r}.")
    require(max_bytes is None or max_bytes > 0, f"max_bytes must be above 0, not {max_bytes}.")
    for name, value in (("quality", quality), ("min_quality", min_quality)):
        is_valid = value is None or (isinstance(value, Real) and 0 <= float(value) <= 100)
        require(is_valid, f"{name} must be from 0 to 100, not {value!r}.")
    require(
        quality is None or (min_quality or 0) <= quality,
        "The least quality to accept is above the quality to aim for.",
    )
    fixed, kept = None, np.empty((0, 4), np.uint8)
    if palette is not None or len(keep_color):
        from vqtools.data.palettes import load_palette, parse_colours

        is_one = isinstance(keep_color, str) or any(isinstance(c, Integral) for c in keep_color)
        kept = parse_colours([keep_color] if is_one else keep_color, "keep_color")
        fixed = None if palette is None else load_palette(palette)
    if fixed is not None:
        require(
            quality is None, "A given palette fixes the colours, so quality cannot choose them."
        )
        fixed = np.array(list(dict.fromkeys(map(tuple, [*fixed, *kept]))), np.uint8)
        limit = colors or 256
        require(len(fixed) <= limit, f"The palette has {len(fixed)} colours, more than {limit}.")
    colors = int(colors or (64 if quality is None and fixed is None else 256))
    require(len(kept) <= colors, f"{len(kept)} colours cannot be kept in a palette of {colors}.")
    limits = quality, min_quality, max_bytes
    return Settings(colors, space, dither, *limits, int(effort), fixed, kept, format, int(seed))
