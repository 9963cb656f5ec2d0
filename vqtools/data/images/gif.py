"""Writes GIFs, and finds a GIF's blocks. Pillow's own writer drops frames that repeat."""

import struct

import numpy as np

from vqtools.data.images.colour import in_srgb
from vqtools.data.images.model import Indexed, box_round, whole_steps
from vqtools.errors import InputError

LONGEST_SIDE = 65535
LOOP = b"!\xff\x0bNETSCAPE2.0"

_KEEP, _CLEAR = 1, 2  # What becomes of a frame's box when the next is due.


def encode(indexed: Indexed, effort: int) -> bytes:
    """Every entry is opaque or clear. There is nothing to spend `effort` on."""
    from PIL.GifImagePlugin import getdata

    frames, palette, display = indexed
    if max(frames.shape[1:]) > LONGEST_SIDE:
        raise InputError(f"a GIF's sides are at most {LONGEST_SIDE:,} pixels. Write a PNG.")
    bits = max((len(palette) - 1).bit_length(), 1)
    clear = np.flatnonzero(palette[:, 3] == 0).tolist()
    if len(clear) > 1:  # A GIF has one clear entry.
        frames = np.where(palette[frames, 3] == 0, np.uint8(clear[0]), frames)
    parts = [
        b"GIF89a" + struct.pack("<2H3B", *frames.shape[:0:-1], 0xEF + bits, max([0, *clear]), 0),
        in_srgb(palette, display)[:, :3].tobytes().ljust(3 << bits, b"\0"),
    ]
    if indexed.is_animated and display.plays != 1:
        parts.append(LOOP + struct.pack("<2BHB", 3, 1, min(max(display.plays - 1, 0), 65535), 0))
    options: dict[str, int] = {"transparency": clear[0]} if clear else {}
    if clear:  # A clear pixel lets the last frame show through, so that frame must be wiped.
        boxes = [*[next(indexed.changes())], *(box_round(f != clear[0]) for f in frames[1:])]
    else:
        boxes = list(indexed.changes())
    delays = whole_steps(display.durations, 10) if indexed.is_animated else [0]
    for frame, box, delay in zip(frames, boxes, delays, strict=True):
        if indexed.is_animated:
            options |= {"duration": 10 * min(delay, 65535), "disposal": _CLEAR if clear else _KEEP}
        parts += getdata(indexed.image(frame[box]), (box[1].start, box[0].start), **options)
    return b"".join([*parts, b";"])


def read_blocks(content: bytes) -> list[bytes]:
    """The header, and each extension or frame. Raises ValueError if the file is cut short."""

    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 7) if flags & 128 else 0

    try:
        at = 13 + palette_bytes(content[10])
        blocks = [content[:at]]
        while content[at] != ord(";"):
            start, kind = at, content[at : at + 1]
            if kind not in b"!,":  # Padding, which decoders pass over.
                at += 1
                continue
            at += 2 if kind == b"!" else 11 + palette_bytes(content[at + 9])
            while content[at]:
                at += content[at] + 1
            at += 1
            blocks.append(content[start:at])
    except IndexError:
        raise ValueError("it is cut short") from None
    return blocks
