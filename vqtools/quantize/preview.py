"""Small pictures of what quantizing did to an image, for a report."""

import io
import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from vqtools.data.images.model import Colours, as_colours
from vqtools.data.images.reading import ImageFile, open_image
from vqtools.quantize.result import Quantized
from vqtools.runtime.parallel import spans

MOST_PREVIEWS = 4

_SIDE, _CLOSE_SIDE = 640, 96
_DARKEST = 24  # A difference, of 255.


class Preview(NamedTuple):
    before: bytes  # WebP, as are the next two.
    after: bytes
    errors: bytes
    close_before: bytes  # PNG, pixel for pixel.
    close_after: bytes
    palette: list[tuple[str, float]]  # CSS colours and their shares, commonest first.


def preview_of(file: ImageFile, result: Quantized) -> Preview:
    """Of the first frame."""
    with open_image(file) as opened:
        words = opened.decode().words[0]
    before, indices = as_colours(words).reshape(*words.shape, 4), result.frames[0]
    factor, palette = math.ceil(max(words.shape) / _SIDE), _on_white(result.palette[None])[0]
    strips = []
    for start, stop in spans(len(words), factor * (1 + 2**20 // (factor * words.shape[1]))):
        old, new = _on_white(before[start:stop]), palette[indices[start:stop]]
        gaps = np.maximum(old, new) - np.minimum(old, new)
        largest = np.maximum(np.maximum(gaps[..., 0], gaps[..., 1]), gaps[..., 2])
        strips.append([Image.fromarray(part).reduce(factor) for part in (old, new, largest)])
    old, new, errors = (np.concatenate(parts) for parts in zip(*strips, strict=True))
    close = _worst_part(errors, factor, words.shape)
    colours = [f"#{bytes(colour).hex()}" for colour in result.palette]
    return Preview(
        _encoded(old, "webp"),
        _encoded(new, "webp"),
        _encoded(255 - errors.clip(max=_DARKEST) * (255 // _DARKEST), "webp"),
        _encoded(_on_white(before[close]), "png"),
        _encoded(palette[indices[close]], "png"),
        sorted(zip(colours, result.shares.tolist(), strict=True), key=lambda pair: -pair[1]),
    )


def _on_white(colours: Colours) -> Colours:
    image = Image.fromarray(np.ascontiguousarray(colours))
    page = Image.new("RGB", image.size, "white")
    page.paste(image, mask=image)
    return np.asarray(page)


def _worst_part(errors: Colours, factor: int, shape: tuple[int, ...]) -> tuple[slice, ...]:
    block = max(_CLOSE_SIDE // factor, 1)
    means = np.asarray(Image.fromarray(errors).reduce(block))
    corner = np.array(np.unravel_index(means.argmax(), means.shape)) * block * factor
    starts = np.minimum(corner, np.array(shape) - _CLOSE_SIDE).clip(0).tolist()
    return tuple(slice(start, start + _CLOSE_SIDE) for start in starts)


def _encoded(pixels: Colours, kind: str) -> bytes:
    """At this quality even noise takes under 300 kB, which bounds the size of a page."""
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, quality=85, method=1)
    return file.getvalue()
