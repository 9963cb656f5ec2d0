"""An image to a palette: count its colours, cluster them, remap, and dither."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from vqtools.data.images import Bytes, encode_png, load_picture, palette_images
from vqtools.errors import require
from vqtools.quantize import dithering
from vqtools.quantize.palette import choose_palette, count_colours, nearest_entries, points_of
from vqtools.quantize.spaces import Space
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.parallel import run, spans, use_threads


@dataclass(frozen=True)
class Quantized:
    palette: Bytes  # (colors, RGBA)
    frames: Bytes  # (frame, row, column) indices into the palette.
    psnr: float | None  # In dB, over RGB as seen on black and on white. None if lossless.
    display: dict[str, Any] = field(repr=False)

    @property
    def colors(self) -> int:
        return len(self.palette)

    @property
    def image(self) -> Image.Image:
        """The first frame, as a "P" image."""
        return palette_images(self.frames[:1], self.palette)[0]

    def png(self) -> bytes:
        return encode_png(self.frames, self.palette, self.display)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a palette PNG, with every frame and the colour profile."""
        encoded = self.png()
        with atomic_write(Path(path)) as file:
            file.write(encoded)


def quantize_image(
    image: Any,
    colors: int = 64,
    *,
    space: Space = "oklab",
    dither: Literal["auto", "none", "full"] = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> Quantized:
    """Reduce a path, a PIL image or a uint8 array to at most `colors` colours.

    space: "oklab" looks best, and "rgb" gives the best PSNR.
    dither: "auto" dithers only where banding would show.
    """
    require(colors in range(2, 257), f"colors must be from 2 to 256, not {colors}.")
    require(space in ("oklab", "rgb"), f"space is oklab or rgb, not {space!r}.")
    require(dither in ("auto", "none", "full"), f"dither is auto, none or full, not {dither!r}.")
    with use_threads(threads):
        picture = load_picture(image)
        histogram = count_colours(picture.pixels)
        if len(histogram.colours) <= colors:
            return Quantized(
                histogram.colours, histogram.places.astype(np.uint8), None, picture.display
            )
        points = points_of(histogram.colours, space)
        palette = choose_palette(histogram, points, colors, space, seed)
        frames = nearest_entries(histogram, points, palette, space)[histogram.places]
        if dither != "none":
            targets = points_of(palette, space)
            dithering.dither(frames, histogram, points, palette, targets, dither == "full")
        return Quantized(palette, frames, _psnr(picture.pixels, frames, palette), picture.display)


def _psnr(pixels: Bytes, frames: Bytes, palette: Bytes) -> float:
    before, indices, entries = pixels.reshape(-1, 4), frames.ravel(), palette.view("<u4").ravel()

    def squared_error(span: tuple[int, int]) -> float:
        old = before[slice(*span)].astype(np.float32)
        new = entries.take(indices[slice(*span)]).view(np.uint8).reshape(-1, 4).astype(np.float32)
        if min(old[:, 3].min(), new[:, 3].min()) < 255:
            # The mean over black and white backgrounds is that over grey, plus a term in alpha.
            for rgba in (old, new):
                rgba[:, :3] = (rgba[:, :3] - 127.5) * (rgba[:, 3:] / 255)
                rgba[:, 3] *= 0.75**0.5
        old -= new
        return float(np.square(old, out=old).sum())

    total = sum(run(squared_error, spans(len(indices), 1 << 16)))
    return 10 * math.log10(255**2 * 3 * len(indices) / total)
