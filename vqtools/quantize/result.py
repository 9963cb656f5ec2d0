"""A quantized image, and the ways to write it."""

import os
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vqtools.data.images.model import Colours, Display, Indexed
from vqtools.data.images.reading import SUFFIXES
from vqtools.errors import require
from vqtools.quantize.settings import FORMATS
from vqtools.runtime.atomic import atomic_write


@dataclass(frozen=True)
class Quantized:
    palette: Colours  # (colors, RGBA)
    frames: NDArray[np.uint8]  # (frame, row, column) indices into the palette.
    counts: NDArray[np.int64]  # Of each entry's pixels.
    psnr: float | None  # In dB, over RGB as seen on black and on white. None if lossless.
    quality: float  # From 0 to 100, which is lossless.
    format: str
    effort: int
    display: Display = field(repr=False)
    kept_original: bool = False  # The input file has these pixels in fewer bytes, so it is used.
    _files: dict[str, bytes] = field(default_factory=dict, repr=False, compare=False)

    @property
    def colors(self) -> int:
        return len(self.palette)

    @property
    def shares(self) -> NDArray[np.float64]:
        """Each entry's share of the pixels."""
        return self.counts / self.counts.sum()

    @property
    def image(self) -> Image.Image:
        """The first frame, as a "P" image."""
        return self._indexed.image(self.frames[0].copy())

    def encode(self, format: str | None = None) -> bytes:
        """A file with every frame and the colour profile: by default in `self.format`."""
        format = format or self.format
        require(format in FORMATS, f"format is png, gif or webp, not {format!r}.")
        require(
            format != "gif" or set(self.palette[:, 3]) <= {0, 255},
            'A GIF has no soft alpha. Quantize with format="gif".',
        )
        if format not in self._files:
            writer = import_module(f"vqtools.data.images.{format}")
            self._files[format] = writer.encode(self._indexed, self.effort)
        return self._files[format]

    def png(self) -> bytes:
        return self.encode("png")

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a PNG, GIF or WebP if the name says so, and otherwise in `self.format`."""
        named = SUFFIXES.get(Path(path).suffix.lower())
        encoded = self.encode(named if named in FORMATS else None)
        with atomic_write(Path(path)) as file:
            file.write(encoded)

    def save_palette(self, path: str | os.PathLike[str]) -> None:
        """With each colour's share, as .json, .gpl or a .png swatch."""
        from vqtools.data.palettes import save_palette

        save_palette(Path(path), self.palette, self.shares)

    @property
    def _indexed(self) -> Indexed:
        return Indexed(self.frames, self.palette, self.display)
