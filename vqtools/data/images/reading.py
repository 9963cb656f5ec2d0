"""Opens files, PIL images and arrays as pictures."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from vqtools.data.images import gif, png_reading
from vqtools.data.images.colour import display_of
from vqtools.data.images.model import Picture, Words, as_colours
from vqtools.data.images.pixels import as_stored, copy_pixels, orientation_of, upright_shape
from vqtools.data.images.png_chunks import SIGNATURE
from vqtools.errors import InputError, naming, reading

# Each format's Pillow plugin, and the endings of its files' names.
FORMATS = {
    "PNG": ("Png", ".png", ".apng"),
    "JPEG": ("Jpeg", ".jpg", ".jpeg"),
    "GIF": ("Gif", ".gif"),
    "WEBP": ("WebP", ".webp"),
    "BMP": ("Bmp", ".bmp"),
    "TIFF": ("Tiff", ".tif", ".tiff"),
    "PPM": ("Ppm", ".ppm", ".pgm"),
}
SUFFIXES = {suffix: name.lower() for name, (_, *endings) in FORMATS.items() for suffix in endings}
MAX_PIXELS = 250_000_000  # Over all frames.


class ImageFile(NamedTuple):
    """An encoded image, on disk or in memory."""

    name: str
    content: Path | bytes

    @staticmethod
    def at(path: str | os.PathLike[str]) -> "ImageFile":
        return ImageFile(str(path), Path(path))

    def open(self) -> BinaryIO:
        return (
            self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)
        )

    def read(self) -> bytes:
        return self.content.read_bytes() if isinstance(self.content, Path) else self.content

    def is_at(self, path: Path) -> bool:
        return isinstance(self.content, Path) and path.exists() and path.samefile(self.content)

    def size(self) -> int:
        return self.content.stat().st_size if isinstance(self.content, Path) else len(self.content)


class Opened(NamedTuple):
    """An image whose header has been read, and whose size is within the limit."""

    name: str
    image: Image.Image
    frames: int
    file: ImageFile | None = None

    @property
    def format(self) -> str | None:
        """Of the file, in lower case."""
        return str(self.image.format).lower().replace("mpo", "jpeg") if self.file else None

    @property
    def pixels(self) -> int:
        return self.frames * self.image.width * self.image.height

    def decode(self) -> Picture:
        """Call it once. A file's decoder gives its memory back at the end."""
        with reading(self.name, "an image"):
            picture = _animation(self) if self.frames > 1 else _still(self)
        if self.file:
            self.image.close()
        return picture


@contextmanager
def open_image(source: Any) -> Iterator[Opened]:
    """From a path, a file's bytes, a PIL image, or a uint8 array of grey, RGB or RGBA."""
    if isinstance(source, bytes):
        source = ImageFile("the image", source)
    elif isinstance(source, str | os.PathLike):
        source = ImageFile.at(source)
    file = source if isinstance(source, ImageFile) else None
    name = file.name if file else "the image"
    with reading(name, "an image"):
        stream = file.open() if file else None
    with stream or nullcontext():
        with reading(name, "an image"):
            image = _open(stream) if stream else _as_image(source)
            with naming(name):
                frames = _checked_frames(image)
        yield Opened(name, image, frames, file)


def _open(file: BinaryIO) -> Image.Image:
    """Through the plugin itself, since `Image.open` has a lower limit on size than ours."""
    start = file.read(16)
    if start.startswith(SIGNATURE):
        return png_reading.open_png(file)
    for name, (plugin, *_) in FORMATS.items():
        import_module(f"PIL.{plugin}ImagePlugin")
        factory, accepts = Image.OPEN[name]
        if accepts and accepts(start) is True:
            file.seek(0)
            if name == "GIF":
                gif.read_blocks(file.read())  # Pillow takes a cut between frames for the end.
                file.seek(0)
            return factory(file, "")
    if start[1:4].upper() == b"PNG" or start[4:8] == SIGNATURE[4:]:
        raise ValueError("its PNG signature is damaged, as by a transfer in text mode")
    raise ValueError(f"it is not {', '.join(FORMATS)}" if start else "it is empty")


def _as_image(source: Any) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    array = np.asarray(source)
    if array.dtype != np.uint8 or array.ndim not in (2, 3) or array.shape[2:] > (4,):
        raise InputError(
            f"An image array is uint8, of shape (height, width) or (height, width, channels); "
            f"this is {array.dtype} of shape {array.shape}."
        )
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def _checked_frames(image: Image.Image) -> int:
    count = getattr(image, "n_frames", 1) if image.format != "MPO" else 1  # A JPEG's previews.
    if count > 1 and image.format == "TIFF":
        raise InputError(f"it has {count} pages, and a PNG holds one. Split it first.")
    if not 0 < count * image.width * image.height <= MAX_PIXELS:
        size = f"{image.width:,} × {image.height:,}" + (f" × {count:,} frames" if count > 1 else "")
        raise InputError(f"it is {size}, and the limit is 1 to {MAX_PIXELS:,} pixels.")
    if image.mode == "F":
        raise InputError("its pixels are floats, which have no fixed white. Convert it first.")
    return count


def _still(opened: Opened) -> Picture:
    image, raw_mode = opened.image, png_reading.raw_mode(opened.image)
    image.load()  # A PNG's EXIF may follow its pixels, and a TIFF is turned as it loads.
    orientation = orientation_of(image)
    words = np.empty((1, *upright_shape(image, orientation)), np.int32)
    stored = as_stored(words[0], orientation)
    copy_pixels(image, stored, raw_mode)
    if raw_mode == "RGB;16B" and "transparency" in image.info:
        high, low = np.divmod(image.info["transparency"], 256)
        is_key = (as_colours(stored)[..., :3] == high).all(axis=2)
        if opened.file:
            with opened.file.open() as file:
                is_key &= (png_reading.low_bytes(file) == low).all(axis=2)
        stored[is_key] &= 0xFFFFFF
    return Picture(words, display_of(image))


def _animation(opened: Opened) -> Picture:
    image, durations = opened.image, list[float]()
    orientation, display = orientation_of(image), display_of(image)
    plays = image.info.get("loop", 1)
    if image.format == "GIF" and image.info.get("loop"):
        plays += 1  # A GIF counts repeats.
    words = np.empty((opened.frames, *upright_shape(image, orientation)), np.int32)
    for frame, duration in _png_frames(opened) if opened.format == "png" else _frames(opened):
        if len(durations) == opened.frames or frame.size != image.size:
            raise ValueError("its frames don't match its header")
        copy_pixels(frame, as_stored(words[len(durations)], orientation))
        durations.append(duration)
    if len(durations) < opened.frames - bool(image.info.get("default_image")):
        raise ValueError("some of its frames are missing")
    return Picture(
        words[: len(durations)], display._replace(durations=tuple(durations), plays=plays)
    )


def _frames(opened: Opened) -> Iterator[tuple[Image.Image, float]]:
    image, position, size = opened.image, opened.image.tell(), opened.image.size
    for number in range(bool(image.info.get("default_image")), opened.frames):
        image.seek(number)
        if image.size != size:
            raise ValueError("a frame lies outside the picture")
        image.load()
        yield image, image.info.get("duration", 0)
    image.seek(position)


def _png_frames(opened: Opened) -> Iterator[tuple[Image.Image, float]]:
    assert opened.file
    canvas = png_reading.Canvas(opened.image.size)
    with opened.file.open() as file:
        for control, alone in png_reading.frame_files(file):
            canvas.check(control)
            with open_image(ImageFile(opened.name, alone)) as frame:
                words: Words = frame.decode().words[0]
            shown = canvas.show(control, Image.fromarray(as_colours(words)))
            yield shown, 1000 * control[5] / (control[6] or 100)
