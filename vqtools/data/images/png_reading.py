"""What Pillow leaves undone in reading a PNG: checksums, low bytes, and blending frames."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import Blend, Disposal, PngImageFile

from vqtools.data.images.png_chunks import FRAME_CONTROL, SIGNATURE, chunk, read_chunks

# The bit depths of each colour type.
_DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
# Raw modes that keep what the usual ones drop. Grey with alpha has just four bytes in all.
_LOW_BYTES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L", "LA;16B": "RGBA"}


def open_png(file: BinaryIO) -> PngImageFile:
    """Check the whole file, decoding nothing. Raises ValueError with the fault."""
    found = {name: content[:13] for name, content in read_chunks(file)}
    header = found.get(b"IHDR", b"")
    if len(header) < 13:
        raise ValueError("it has no header")
    if header[8] not in _DEPTHS.get(header[9], ()):
        raise ValueError(f"PNG has no colour type {header[9]} with bit depth {header[8]}")
    if b"IDAT" not in found:
        raise ValueError("it has no pixel data")
    if header[9] == 3 and b"PLTE" not in found:
        raise ValueError("it has no palette")
    file.seek(0)
    image = PngImageFile(file)
    if b"cICP" in found:
        image.info["cicp"] = found[b"cICP"]
    return image


def raw_mode(image: Image.Image) -> str:
    """How a PNG that is not yet loaded stores its pixels."""
    tiles = getattr(image, "tile", None)
    return str(tiles[0].args) if tiles and image.format == "PNG" else ""


def low_bytes(file: BinaryIO) -> NDArray[Any] | None:
    """What reading a 16-bit PNG at 8 bits leaves out, as (line, column, ...). Otherwise None."""
    file.seek(0)
    image = PngImageFile(file)
    if (mode := raw_mode(image)) in _LOW_BYTES:
        image.tile = [image.tile[0]._replace(args=_LOW_BYTES[mode])]
    return np.asarray(image) if "16" in mode else None


def frame_files(file: BinaryIO) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Each frame of an animation: its FRAME_CONTROL fields, and a PNG of it alone."""
    shared, control, parts = dict[bytes, bytes](), None, list[bytes]()
    for name, content in read_chunks(file):
        if name in (b"IHDR", b"PLTE", b"tRNS", b"iCCP"):
            shared[name] = content
        elif name in (b"IDAT", b"fdAT"):
            parts.append(content if name == b"IDAT" else content[4:])
        elif name in (b"fcTL", b"IEND"):
            if control:  # Pixels before the first are a still, for viewers that can't animate.
                header = {b"IHDR": control[4:12] + shared[b"IHDR"][8:]}
                chunks = shared | header | {b"IDAT": b"".join(parts), b"IEND": b""}
                alone = SIGNATURE + b"".join(chunk(*pair) for pair in chunks.items())
                yield FRAME_CONTROL.unpack(control), alone
            control, parts = content, []


class Canvas:
    """Plays an animation. Pillow's own blending is wrong for soft alpha."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._shown = Image.new("RGBA", size)

    def check(self, control: tuple[int, ...]) -> None:
        _, width, height, x, y, *_ = control
        if x + width > self._shown.width or y + height > self._shown.height:
            raise ValueError("a frame lies outside the picture")

    def show(self, control: tuple[int, ...], frame: Image.Image) -> Image.Image:
        _, width, height, x, y, _, _, disposal, blending = control
        shown, box = self._shown.copy(), (x, y, x + width, y + height)
        if blending == Blend.OP_OVER:
            shown.alpha_composite(frame, (x, y))
        else:
            shown.paste(frame, box)
        if disposal == Disposal.OP_NONE:
            self._shown = shown
        elif disposal == Disposal.OP_BACKGROUND:
            self._shown = shown.copy()
            self._shown.paste(0, box)
        return shown
