"""Writes lossless WebP. Frames are put together here, since libwebp drops those that repeat."""

import io
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images.colour import in_srgb
from vqtools.data.images.model import Indexed, whole_steps
from vqtools.errors import InputError
from vqtools.runtime.parallel import run

LONGEST_SIDE = 16383

_HAS_PROFILE, _HAS_ALPHA, _IS_ANIMATED = 0x20, 0x10, 0x02
_NO_BLENDING = b"\x02"
_EFFORTS = {1: (0, 0), 2: (1, 25), 3: (2, 50), 4: (4, 80), 5: (6, 100)}  # Method and quality.


def encode(indexed: Indexed, effort: int) -> bytes:
    frames, palette, display = indexed
    if max(frames.shape[1:]) > LONGEST_SIDE:
        raise InputError(f"a WebP's sides are at most {LONGEST_SIDE:,} pixels. Write a PNG.")
    if not display.profile:
        indexed = indexed._replace(palette=in_srgb(palette, display))
    boxes = list(indexed.changes(grid=2))
    parts = [frame[box] for frame, box in zip(frames, boxes, strict=True)]
    streams = run(lambda part: _compress(indexed, part, effort), parts)
    if not (indexed.is_animated or display.profile):
        return container(streams)
    flags = _HAS_ALPHA * bool(palette[:, 3].min() < 255) | _IS_ANIMATED * indexed.is_animated
    flags |= _HAS_PROFILE * bool(display.profile)
    chunks = [chunk(b"VP8X", flags.to_bytes(4, "little") + _sides(frames[0]))]
    if display.profile:
        chunks.append(chunk(b"ICCP", display.profile))
    if not indexed.is_animated:
        return container(chunks + streams)
    chunks.append(chunk(b"ANIM", bytes(4) + min(display.plays, 65535).to_bytes(2, "little")))
    durations = whole_steps(display.durations, 1)
    for box, part, stream, duration in zip(boxes, parts, streams, durations, strict=True):
        place = _triples(box[1].start // 2, box[0].start // 2) + _sides(part)
        timing = _triples(min(duration, 2**24 - 1))
        chunks.append(chunk(b"ANMF", place + timing + _NO_BLENDING + stream))
    return container(chunks)


def chunk(name: bytes, content: bytes) -> bytes:
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


def container(chunks: list[bytes]) -> bytes:
    return chunk(b"RIFF", b"".join([b"WEBP", *chunks]))


def read_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    at, end = 12, min(8 + int.from_bytes(content[4:8], "little"), len(content))
    while at + 8 <= end:
        length = int.from_bytes(content[at + 4 : at + 8], "little")
        yield content[at : at + 4], content[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def _compress(indexed: Indexed, indices: NDArray[np.uint8], effort: int) -> bytes:
    """One frame's VP8L chunk."""
    encoded, (method, quality) = io.BytesIO(), _EFFORTS[effort]
    image = indexed.image(indices).convert("RGBA")
    image.save(encoded, "WEBP", lossless=True, exact=True, method=method, quality=quality)
    return chunk(b"VP8L", dict(read_chunks(encoded.getvalue()))[b"VP8L"])


def _sides(frame: NDArray[np.uint8]) -> bytes:
    return _triples(frame.shape[1] - 1, frame.shape[0] - 1)


def _triples(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(3, "little") for number in numbers)
