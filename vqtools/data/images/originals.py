"""Passes an input file on with its pixels untouched, less what could say who took it, or where."""

import io
import re
import struct

import numpy as np
from PIL import Image

from vqtools.data.images import gif, png_reading, webp
from vqtools.data.images.pixels import ORIENTATION, orientation_of
from vqtools.data.images.png_chunks import SIGNATURE, chunk, read_chunks
from vqtools.data.images.reading import ImageFile, open_image

_PNG_CHUNKS = b"IHDR PLTE IDAT IEND tRNS acTL fcTL fdAT iCCP sRGB gAMA cHRM cICP mDCV cLLI"
_PNG_HINTS = b"sBIT bKGD pHYs hIST"
_WEBP_CHUNKS = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF")
_WEBP_EXIF, _WEBP_XMP = 0x08, 0x04
# A JPEG's application segments that decoding needs: JFIF, the ICC profile, and Adobe's.
_JPEG_SEGMENTS = {0xE0: b"JFIF\0", 0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
# Orientation, resolution and its unit, and where chroma samples lie.
_LAYOUT_TAGS = {ORIENTATION, 0x011A, 0x011B, 0x0128, 0x0213}


def without_metadata(file: ImageFile) -> bytes | None:
    """Never larger than the file. None for a TIFF, whose metadata is woven into it."""
    content = file.read()
    with open_image(ImageFile(file.name, content)) as opened:
        kind, image = opened.format, opened.image
        if kind == "tiff":
            return None
        if kind == "png" and opened.frames == 1:
            image.load()  # EXIF may follow the pixels.
        exif = _layout_only(image)
    if kind == "png":
        return _png(content, exif)
    if kind == "jpeg":
        return _jpeg(content, exif)
    if kind == "webp":
        return _webp(content, exif)
    return _gif(content) if kind == "gif" else content


def has_at_most(file: ImageFile, colours: int) -> bool:
    """Given that a PNG has at most this many colours at 8 bits, whether it has at its own depth."""
    with file.open() as stream:
        low = png_reading.low_bytes(stream)
    if low is None:
        return True
    with file.open() as stream:
        high = np.asarray(png_reading.open_png(stream))
    both = np.dstack([high, low])
    return len(np.unique(both.reshape(-1, both.shape[2]), axis=0)) <= colours


def _layout_only(image: Image.Image) -> bytes:
    """EXIF as it is if it tells nothing else, or with just the orientation, or none."""
    orientation, stored = (
        orientation_of(image),
        image.info.get("exif", b"").removeprefix(b"Exif\0\0"),
    )
    order = "<" if stored[:2] == b"II" else ">"
    count = struct.unpack(order + "H", stored[8:10])[0] if len(stored) >= 10 else 0
    tags = {stored[at : at + 2] for at in range(10, 10 + 12 * count, 12)}
    allowed = {struct.pack(order + "H", tag) for tag in _LAYOUT_TAGS}
    # The length leaves room for the two resolutions, and for nothing hidden.
    if tags and tags <= allowed and len(stored) <= 14 + 12 * count + 16:
        return stored
    upright = struct.pack(">4sIH2HI2HI", b"MM\0*", 8, 1, ORIENTATION, 3, 1, orientation, 0, 0)
    return upright if orientation > 1 else b""


def _png(content: bytes, exif: bytes) -> bytes:
    names = {*_PNG_CHUNKS.split(), *_PNG_HINTS.split()}
    header, *rest = (chunk(*pair) for pair in read_chunks(io.BytesIO(content)) if pair[0] in names)
    return b"".join([SIGNATURE, header, chunk(b"eXIf", exif) if exif else b"", *rest])


def _jpeg(content: bytes, exif: bytes) -> bytes:
    """It ends at the first picture's end. Phones put previews and films after that."""
    kept, at = [content[:2]], 2
    while (found := _JPEG_MARKER.search(content, at)) and found[0] != b"\xff\xd9":
        start, marker = found.start(), found[0][1]
        kept.append(content[at:start])
        at = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        is_extra = marker >= 0xE0
        if not is_extra or content.startswith(_JPEG_SEGMENTS.get(marker, b"\xff\xff"), start + 4):
            kept.append(content[start:at])
        elif marker == 0xE1 and exif:
            kept.append(b"\xff\xe1" + (len(exif) + 8).to_bytes(2) + b"Exif\0\0" + exif)
            exif = b""
    return b"".join([*kept, content[at : found.end() if found else None]])


def _webp(content: bytes, exif: bytes) -> bytes:
    chunks = []
    for name, part in webp.read_chunks(content):
        if name == b"VP8X":
            flags = part[0] & ~(_WEBP_EXIF | _WEBP_XMP) | _WEBP_EXIF * bool(exif)
            part = bytes([flags]) + part[1:]
        if name in _WEBP_CHUNKS:
            chunks.append(webp.chunk(name, part))
    return webp.container([*chunks, webp.chunk(b"EXIF", exif) if exif else b""])


def _gif(content: bytes) -> bytes:
    header, *blocks = gif.read_blocks(content)
    needed = [block for block in blocks if block.startswith((b",", b"!\xf9", gif.LOOP))]
    return b"".join([header, *needed, b";"])
