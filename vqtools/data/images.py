"""Reads images as they display, and writes palette PNGs."""

import io
import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence, PngImagePlugin

from vqtools.errors import InputError, reading

FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "PPM")
SUFFIXES = (
    ".png",
    ".apng",
    ".jpg",
    ".jpeg",
    ".gif",
    ".webp",
    ".bmp",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
)
MAX_PIXELS = 178_000_000  # Over all frames. Pillow refuses single images just above this.

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Picture:
    pixels: Bytes  # (frame, row, column, RGBA)
    # What it takes to display them, as options of `Image.save`. Never camera or location data.
    display: dict[str, Any] = field(default_factory=dict)


def load_picture(source: Any) -> Picture:
    """From a path, a PIL image, or a uint8 array of grey, RGB or RGBA."""
    if isinstance(source, str | os.PathLike):
        with reading(source, "an image"):
            with Image.open(source, formats=FORMATS) as image:
                image.verify()  # Decoding alone passes a bad checksum.
            with Image.open(source, formats=FORMATS) as image:
                return _picture(image, str(source))
    if not isinstance(source, Image.Image):
        array = np.asarray(source)
        if array.dtype != np.uint8 or array.ndim not in (2, 3) or array.shape[2:] > (4,):
            raise InputError(
                f"An image array is uint8, of shape (height, width) or (height, width, channels); "
                f"this is {array.dtype} of shape {array.shape}."
            )
        source = Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
    with reading("the image", "an image"):
        return _picture(source, "the image")


def _picture(image: Image.Image, name: str) -> Picture:
    count = getattr(image, "n_frames", 1) if image.format != "MPO" else 1  # A JPEG's previews.
    if count > 1 and image.format == "TIFF":
        raise InputError(f"{name}: it has {count} pages, and a PNG holds one. Split it first.")
    if not 0 < count * image.width * image.height <= MAX_PIXELS:
        size = f"{image.width:,} × {image.height:,}" + (f" × {count:,} frames" if count > 1 else "")
        raise InputError(f"{name}: it is {size}, and the limit is 1 to {MAX_PIXELS:,} pixels.")
    if image.mode == "F":
        raise InputError(
            f"{name}: its pixels are floats, which have no fixed white. Convert it first."
        )
    display = _colour_tags(image)
    if count == 1:
        return Picture(_rgba(image)[None], display)
    loop = image.info.get("loop", 1)
    if image.format == "GIF" and image.info.get("loop"):
        loop += 1  # A GIF counts repeats, and a PNG counts plays.
    frames = [
        (_rgba(frame), frame.info.get("duration", 0)) for frame in ImageSequence.Iterator(image)
    ]
    frames = frames[
        bool(image.info.get("default_image")) :
    ]  # A still for viewers that can't animate.
    pixels, durations = zip(*frames, strict=True)
    return Picture(np.stack(pixels), display | {"duration": list(durations), "loop": loop})


def _colour_tags(image: Image.Image) -> dict[str, Any]:
    """RGB values keep their colour space, so wide-gamut colours survive."""
    if _profile_space(image) == b"RGB ":
        return {"icc_profile": image.info["icc_profile"]}
    chunks = PngImagePlugin.PngInfo()
    if "srgb" in image.info:
        chunks.add(b"sRGB", bytes([image.info["srgb"]]))
    for key, chunk in (("gamma", b"gAMA"), ("chromaticity", b"cHRM")):
        if key in image.info and not _profile_space(image):
            chunks.add(chunk, np.round(np.array(image.info[key]) * 1e5).astype(">u4").tobytes())
    return {"pnginfo": chunks}


def _profile_space(image: Image.Image) -> bytes:
    return (image.info.get("icc_profile") or b"")[16:20]


def _rgba(image: Image.Image) -> Bytes:
    stored = getattr(image, "tile", None)
    raw_mode = str(stored[0].args) if stored and image.format == "PNG" else ""
    space, profile, key = (
        _profile_space(image),
        image.info.get("icc_profile"),
        image.info.get("transparency"),
    )
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # `convert` would clip 16-bit grey, not scale it.
        deep = np.asarray(image).clip(0, 65535).astype(np.uint32)
        alpha = np.where(deep == key, 0, 255) if key is not None else np.full_like(deep, 255)
        image = Image.fromarray(np.dstack([(deep + 128) // 257, alpha]).astype(np.uint8))
    elif key is not None and raw_mode in ("L;2", "L;4"):  # Pillow scales the pixels, not the key.
        image.info["transparency"] = key * (85 if raw_mode == "L;2" else 17)
    elif key is not None and raw_mode == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in key)
    rgba = image.convert("RGBA")
    if profile and (space, image.mode) in ((b"CMYK", "CMYK"), (b"GRAY", "L"), (b"GRAY", "LA")):
        from PIL import ImageCms

        plain = image.convert("L") if space == b"GRAY" else image
        srgb = ImageCms.createProfile("sRGB")
        shown: Any = ImageCms.profileToProfile(plain, io.BytesIO(profile), srgb, outputMode="RGB")
        shown.putalpha(rgba.getchannel("A"))
        rgba = shown
    return np.asarray(rgba)


def palette_images(indices: Bytes, palette: Bytes) -> list[Image.Image]:
    """A "P" image for each frame. Entries that are not opaque must come first in `palette`."""
    alphas = palette[palette[:, 3] < 255, 3].tobytes()
    frames = [Image.fromarray(frame) for frame in indices]
    for frame in frames:
        frame.putpalette(palette[:, :3].tobytes())
        if alphas:
            frame.info["transparency"] = alphas
    return frames


def encode_png(indices: Bytes, palette: Bytes, display: dict[str, Any]) -> bytes:
    """At the smallest bit depth that holds the palette."""
    first, *others = palette_images(indices, palette)
    animation = {"save_all": True, "append_images": others} if others else {}
    display = {
        key: value for key, value in display.items() if others or key not in ("duration", "loop")
    }
    encoded = io.BytesIO()
    first.save(encoded, "PNG", **display, **animation)
    return encoded.getvalue()
