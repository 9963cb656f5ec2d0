"""Colour spaces. RGB values keep theirs wherever the format can say so, so wide gamuts survive."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vqtools.data.images.model import Colours, Display

_LEVELS = np.arange(256.0)
# The light that each level of sRGB stands for.
LINEAR = np.where(_LEVELS <= 10, _LEVELS / 255 / 12.92, ((_LEVELS / 255 + 0.055) / 1.055) ** 2.4)

_SRGB_GAMMA = 45455  # In PNG's units.


def display_of(image: Image.Image) -> Display:
    """Only the tags that a viewer obeys: a profile outranks sRGB, which outranks the others."""
    info = image.info
    chunks = {b"cICP": info["cicp"]} if "cicp" in info else {}
    if space := profile_space(image):
        return Display(info["icc_profile"] if space == b"RGB " else None, chunks)
    if "srgb" in info:
        return Display(None, chunks | {b"sRGB": bytes([info["srgb"]])})
    for key, name in (("gamma", b"gAMA"), ("chromaticity", b"cHRM")):
        if key in info:
            chunks[name] = np.round(np.ravel(info[key]) * 1e5).astype(">u4").tobytes()
    return Display(None, chunks)


def profile_space(image: Image.Image) -> bytes:
    return (image.info.get("icc_profile") or b"")[16:20]


def srgb_transform(profile: bytes, mode: str) -> Any:
    """Its `apply` takes an image of that mode to an "RGB" one."""
    from PIL import ImageCms

    return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")


def grey_levels(profile: bytes) -> NDArray[np.uint8]:
    """The sRGB level for each level of a grey profile."""
    return np.asarray(srgb_transform(profile, "L").apply(Image.linear_gradient("L")))[:, 0, 1]


def in_srgb(palette: Colours, display: Display) -> Colours:
    """For a format that cannot carry the profile or the gamma."""
    shown, gamma = palette.copy(), int.from_bytes(display.chunks.get(b"gAMA", b""))
    if display.profile:
        row = Image.fromarray(palette[None, :, :3])
        shown[:, :3] = np.asarray(srgb_transform(display.profile, "RGB").apply(row))[0]
    elif gamma and abs(gamma / _SRGB_GAMMA - 1) > 0.02:
        shown[:, :3] = np.interp((palette[:, :3] / 255) ** (1e5 / gamma), LINEAR, _LEVELS).round()
    return shown
