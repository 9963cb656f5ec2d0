"""Images in memory: as they were read, and as palette indices that are ready to write."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Colours = NDArray[np.uint8]  # (..., RGBA)
Words = NDArray[np.int32]  # The same bytes, a colour at a time. Alpha is the highest.
Box = tuple[slice, slice]  # Lines, then columns.


class Display(NamedTuple):
    """What it takes to show pixels as their author meant. Never camera or location data."""

    profile: bytes | None  # An ICC profile for RGB.
    chunks: dict[bytes, bytes]  # PNG's other ways to name a colour space, by chunk name.
    durations: tuple[float, ...] = ()  # Milliseconds, for each frame of an animation.
    plays: int = 0  # 0 is for ever.


class Picture(NamedTuple):
    words: Words  # (frame, line, column)
    display: Display


class Indexed(NamedTuple):
    frames: NDArray[np.uint8]  # (frame, line, column)
    palette: Colours
    display: Display

    @property
    def is_animated(self) -> bool:
        return len(self.frames) > 1

    def image(self, indices: NDArray[np.uint8]) -> Image.Image:
        """Some of a frame, as a "P" image."""
        image = Image.fromarray(indices)
        image.putpalette(self.palette[:, :3].tobytes())
        if alphas := self.palette[:, 3].tobytes().rstrip(b"\xff"):
            image.info["transparency"] = alphas
        return image

    def changes(self, grid: int = 1) -> Iterator[Box]:
        """For each frame, a box round what differs from the one before. Corners are on `grid`."""
        yield slice(0, self.frames.shape[1]), slice(0, self.frames.shape[2])
        for before, frame in zip(self.frames, self.frames[1:], strict=False):
            yield box_round(before != frame, grid)


def box_round(marked: NDArray[np.bool_], grid: int = 1) -> Box:
    """A box has at least one pixel, since no format has empty frames."""

    def extent(axis: int) -> slice:
        places = np.flatnonzero(marked.any(axis=axis)).tolist() or [0]
        return slice(places[0] - places[0] % grid, places[-1] + 1)

    return extent(1), extent(0)


def whole_steps(durations: tuple[float, ...], step: float) -> list[int]:
    """Durations in units of `step`, rounded so that the errors don't add up."""
    return np.diff(np.rint(np.cumsum([0, *durations]) / step)).astype(int).tolist()


def as_words(colours: NDArray[Any]) -> Words:
    return np.ascontiguousarray(colours).view(np.int32)[..., 0]


def as_colours(words: Words) -> Colours:
    return np.ascontiguousarray(words)[..., None].view(np.uint8)
