"""One decoded frame to upright RGBA words, a strip at a time so that no third copy is made."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vqtools.data.images.colour import grey_levels, profile_space, srgb_transform
from vqtools.data.images.model import Words, as_words
from vqtools.runtime.parallel import run, spans

ORIENTATION = 0x0112

_STRIP_PIXELS = 1 << 17


def orientation_of(image: Image.Image) -> int:
    """From 1 to 8, as in EXIF. Viewers show an image with damaged EXIF as it is stored."""
    if not image.info.keys() & {"exif", "xmp", "Raw profile type exif"}:
        return 1
    try:
        orientation = image.getexif().get(ORIENTATION, 1)
    except (SyntaxError, ValueError):
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def upright_shape(image: Image.Image, orientation: int) -> tuple[int, int]:
    return image.size if orientation > 4 else (image.height, image.width)


def as_stored(upright: Words, orientation: int) -> Words:
    """A view of an upright frame, in the order in which its pixels are stored."""
    lines = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    flipped = upright[::lines, ::columns]
    return flipped.T if orientation > 4 else flipped


def copy_pixels(image: Image.Image, out: Words, raw_mode: str = "") -> None:
    """`raw_mode` is how a PNG stored them."""
    image.load()
    to_rgba = _converter(image, raw_mode)

    def copy_strip(span: tuple[int, int]) -> None:
        out[slice(*span)] = as_words(to_rgba(image.crop((0, span[0], image.width, span[1]))))

    run(copy_strip, spans(image.height, max(_STRIP_PIXELS // image.width, 1)))


def _converter(image: Image.Image, raw_mode: str) -> Callable[[Image.Image], NDArray[Any]]:
    space, profile = profile_space(image), image.info.get("icc_profile", b"")
    key = image.info.get("transparency")
    greys = grey_levels(profile) if space == b"GRAY" else None
    inks = srgb_transform(profile, "CMYK") if (space, image.mode) == (b"CMYK", "CMYK") else None

    def to_rgba(strip: Image.Image) -> NDArray[Any]:
        if strip.mode.startswith("I"):  # `convert` would clip 16-bit grey, not scale it.
            deep = np.asarray(strip).clip(0, 65535).astype(np.int32)
            alpha = np.where(deep == (-1 if key is None else key), 0, 255)
            strip = Image.fromarray(np.dstack([(deep + 128) // 257, alpha]).astype(np.uint8))
        elif key is not None and raw_mode in ("L;2", "L;4"):  # Pillow scales only the pixels.
            strip.info["transparency"] = key * (85 if raw_mode == "L;2" else 17)
        elif raw_mode == "RGB;16B":  # The key needs the low bytes too, which the caller has.
            strip.info.pop("transparency", None)
        strip = inks.apply(strip) if inks else strip
        rgba = np.asarray(strip if strip.mode == "RGBA" else strip.convert("RGBA"))
        return rgba if greys is None else np.dstack([greys[rgba[..., :3]], rgba[..., 3]])

    return to_rgba
