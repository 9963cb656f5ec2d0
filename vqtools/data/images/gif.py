"""Writes GIFs, and finds a GIF's blocks. Pillow's own writer drops frames that repeat."""

import struct
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from vqtools.data.images.colour import in_srgb
from vqtools.data.images.model import Indexed, box_round, whole_steps
from vqtools.errors import InputError

LONGEST_SIDE = 65535
LOOP = b"!\xff\x0bNETSCAPE2.0"

_KEEP, _WIPE = 1, 2  # What becomes of a frame's box when the next is due.


def encode(indexed: Indexed, effort: int) -> bytes:
    """Every entry is opaque or clear. There is nothing to spend `effort` on."""
    frames, palette, display = indexed
    if max(frames.shape[1:]) > LONGEST_SIDE:
        raise InputError(f"a GIF's sides are at most {LONGEST_SIDE:,} pixels. Write a PNG.")
    is_clear = palette[:, 3] == 0
    clear = int(is_clear.argmax()) if is_clear.any() else None
    if clear is not None and is_clear.sum() > 1:  # A GIF has one clear entry.
        indexed = indexed._replace(frames=np.where(is_clear[frames], np.uint8(clear), frames))
    if clear is None and indexed.is_animated and len(palette) < 256:
        clear = len(palette)  # For what a frame leaves as it was.
    bits = max(len(palette) - 1, clear or 1).bit_length()
    parts = [
        b"GIF89a" + struct.pack("<2H3B", *frames.shape[:0:-1], 0xEF + bits, clear or 0, 0),
        in_srgb(palette, display)[:, :3].tobytes().ljust(3 << bits, b"\0"),
    ]
    if indexed.is_animated and display.plays != 1:
        parts.append(LOOP + struct.pack("<2BHB", 3, 1, min(max(display.plays - 1, 0), 65535), 0))
    return b"".join([*parts, *_frames(indexed, clear), b";"])


def _frames(indexed: Indexed, clear: int | None) -> Iterator[bytes]:
    from PIL.GifImagePlugin import getdata

    frames, options = indexed.frames, {} if clear is None else {"transparency": clear}
    # A clear pixel lets the last frame show through. If one must not, every frame is wiped.
    wipes = any(((now == clear) & (then != clear)).any() for then, now in pairwise(frames))
    delays = whole_steps(indexed.display.durations, 10) if indexed.is_animated else [0]
    for number, (box, delay) in enumerate(zip(indexed.changes(), delays, strict=True)):
        if indexed.is_animated:
            options |= {"duration": 10 * min(delay, 65535), "disposal": _WIPE if wipes else _KEEP}
        if number and wipes:
            box = box_round(frames[number] != clear)
        ways = [frames[number][box]]
        if number and clear is not None and not wipes:
            ways.append(np.where(ways[0] == frames[number - 1][box], np.uint8(clear), ways[0]))
        place = box[1].start, box[0].start
        yield min((b"".join(getdata(indexed.image(w), place, **options)) for w in ways), key=len)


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
