"""Sample images, and independent ways to read and judge them."""

import io
from functools import cache

import numpy as np
import png
from PIL import Image, ImageCms, ImageDraw, ImageSequence
from scipy.ndimage import uniform_filter
from sklearn.datasets import load_sample_image
from support import PUBLIC_DATA

IMAGES = PUBLIC_DATA / "images"


@cache
def photo(name="china.jpg"):
    return load_sample_image(name)[::2, ::2]


def with_alpha(rgb, alpha=255):
    return np.dstack([rgb, np.broadcast_to(alpha, rgb.shape[:2]).astype(np.uint8)])


def faded():
    """From clear, through every soft alpha, to opaque."""
    return with_alpha(photo(), np.linspace(-30, 290, photo().shape[1]).clip(0, 255))


def screenshot():
    """Smoothed text in several colours on two fills, beside a photograph."""
    image = Image.new("RGB", (640, 240), (243, 240, 233))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 160, 319, 239), (30, 44, 71))
    for line, colour in enumerate(["black", "crimson", "teal", "navy", "gold", "white"]):
        draw.text((8, 10 + 38 * line), "The quick brown fox jumps", colour, font_size=22)
    image.paste(Image.fromarray(photo()), (320, 10))
    return np.asarray(image)


def few_colours(count, shape=(60, 61), seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 256, (count, 4), np.uint8)[rng.integers(count, size=shape)]


def file_of(pixels, format="PNG", **options):
    out = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(
        out, format, **options
    )
    return out.getvalue()


def shown(result):
    """As Pillow reads it from a result's file, or from a file's bytes."""
    content = result if isinstance(result, bytes) else result.encode()
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"))


def played(content):
    """Frames, durations, and how often it plays."""
    image = Image.open(io.BytesIO(content))
    plays = image.info.get("loop", 1) + (image.format == "GIF" and image.info.get("loop", 0) > 0)
    frames = [
        (np.asarray(f.convert("RGBA")), f.info["duration"]) for f in ImageSequence.Iterator(image)
    ]
    return visible(np.array([f for f, _ in frames])), [duration for _, duration in frames], plays


def read_with_pypng(content):
    """RGBA from 0 to 255, as floats, with no help from Pillow."""
    width, height, rows, info = png.Reader(bytes=content).read()
    raw = np.array([list(row) for row in rows]).reshape(height, width, -1)
    if raw.shape[2] == 1 and not info["greyscale"]:
        return np.array([(*entry, 255)[:4] for entry in info["palette"]], float)[raw[..., 0]]
    scaled = raw * 255 / (2 ** info["bitdepth"] - 1)
    keyed = np.where((raw == info.get("transparent", -1)).all(axis=2), 0, 255)
    colour = scaled[..., [0, 0, 0] if info["greyscale"] else [0, 1, 2]]
    return np.dstack([colour, scaled[..., -1] if info["alpha"] else keyed])


def in_srgb(content):
    image = Image.open(io.BytesIO(content))
    profile, image = (
        image.info.get("icc_profile"),
        image.convert("RGB") if image.mode != "CMYK" else image,
    )
    if profile:
        srgb = ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    return np.asarray(image)


def visible(rgba):
    return rgba * (rgba[..., 3:] > 0)


def over(rgba, background):
    return rgba[..., :3] * (rgba[..., 3:] / 255) + background * (1 - rgba[..., 3:] / 255)


def psnr(a, b):
    """On black and on white."""
    a, b = (x if x.shape[-1] == 4 else with_alpha(x) for x in (a, b))
    error = np.mean([(over(a, level) - over(b, level)) ** 2 for level in (0, 255)])
    return 10 * np.log10(255**2 / error) if error else np.inf


def banding(before, after):
    """The error that is left when the eye blurs."""
    return np.abs(uniform_filter(after[..., :3] - before.astype(float), (8, 8, 1))).mean()


def oklab(rgb):
    """From Ottosson's formulas, with the glare that the docs give."""
    level = rgb / 255
    light = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4) + 0.004
    r, g, b = np.moveaxis(light, -1, 0)
    long = np.cbrt(0.4122214708 * r + 0.5363325363 * g + 0.0514459929 * b)
    medium = np.cbrt(0.2119034982 * r + 0.6806995451 * g + 0.1073969566 * b)
    short = np.cbrt(0.0883024619 * r + 0.2817188376 * g + 0.6299787005 * b)
    return np.stack(
        [
            0.2104542553 * long + 0.7936177850 * medium - 0.0040720468 * short,
            1.9779984951 * long - 2.4285922050 * medium + 0.4505937099 * short,
            0.0259040371 * long + 0.7827717662 * medium - 0.8086757660 * short,
        ],
        axis=-1,
    )


def private_exif(orientation=1):
    exif = Image.Exif()
    exif[0x0112], exif[0x0110] = orientation, "Secret camera"
    exif.get_ifd(0x8825)[0x0012] = "Secret place"
    return exif
