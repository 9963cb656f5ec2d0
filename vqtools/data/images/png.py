"""Writes palette PNGs, still or animated, at the smallest bit depth."""

import struct
from fractions import Fraction

import deflate
import numpy as np
from numpy.typing import NDArray

from vqtools.data.images.model import Indexed
from vqtools.data.images.png_chunks import FRAME_CONTROL, SIGNATURE, chunk
from vqtools.runtime.parallel import run

Lines = NDArray[np.uint8]

_NONE, _SUB, _UP = range(3)  # PNG's filters.

# libdeflate's level for each effort. From 10 it weighs every match, and takes seven times as long.
_LEVELS = {1: 1, 2: 4, 3: 6, 4: 10, 5: 12}
_SMALL, _LARGE = 70_000, 8_000_000  # Bytes.


def encode(indexed: Indexed, effort: int) -> bytes:
    frames, palette, display = indexed
    depth = next(bits for bits in (1, 2, 4, 8) if len(palette) <= 1 << bits)
    header = struct.pack(">2I5B", frames.shape[2], frames.shape[1], depth, 3, 0, 0, 0)
    chunks = [SIGNATURE, chunk(b"IHDR", header), *(chunk(*pair) for pair in display.chunks.items())]
    if display.profile:
        chunks.append(chunk(b"iCCP", b"icc\0\0" + deflate.zlib_compress(display.profile, 9)))
    chunks.append(chunk(b"PLTE", palette[:, :3].tobytes()))
    if alphas := palette[:, 3].tobytes().rstrip(b"\xff"):
        chunks.append(chunk(b"tRNS", alphas))
    if indexed.is_animated:
        chunks += _animation(indexed, depth, effort)
    else:
        chunks.append(chunk(b"IDAT", _compress(frames[0], depth, effort)))
    return b"".join([*chunks, chunk(b"IEND")])


def _animation(indexed: Indexed, depth: int, effort: int) -> list[bytes]:
    """Each frame replaces the box in which it differs from the one before."""
    boxes = list(indexed.changes())
    parts = [frame[box] for frame, box in zip(indexed.frames, boxes, strict=True)]
    streams = run(lambda part: _compress(part, depth, effort), parts)
    chunks = [chunk(b"acTL", struct.pack(">2I", len(parts), indexed.display.plays))]
    for box, part, stream, duration in zip(
        boxes, parts, streams, indexed.display.durations, strict=True
    ):
        number, place = max(len(chunks) - 2, 0), (box[1].start, box[0].start)
        seconds = Fraction(duration / 1000).limit_denominator(int(65535 / max(duration / 1000, 1)))
        control = FRAME_CONTROL.pack(
            number, *part.shape[::-1], *place, *seconds.as_integer_ratio(), 0, 0
        )
        chunks.append(chunk(b"fcTL", control))
        chunks.append(
            chunk(b"fdAT", (number + 1).to_bytes(4) + stream) if number else chunk(b"IDAT", stream)
        )
    return chunks


def _compress(indices: Lines, depth: int, effort: int) -> bytearray:
    lines, level, kind = _packed(indices, depth), _LEVELS[effort], _NONE
    if effort == 3 and lines.size <= _SMALL:
        level = 10
    elif effort == 3 and len(lines) > 1 and np.mean(lines[1::16] == lines[:-1:16]) > 0.8:
        level = 10 if lines.size <= _LARGE else 9  # A drawing: it gains more, and sooner.
    if effort > 3 or (effort == 3 and lines.size <= _SMALL):  # A filter seldom helps indices.
        kind = min(
            _NONE, _SUB, _UP, key=lambda k: len(deflate.zlib_compress(_filtered(lines, k), 6))
        )
    return deflate.zlib_compress(_filtered(lines, kind), level)


def _packed(indices: Lines, depth: int) -> Lines:
    """Several pixels to a byte, the first in its highest bits."""
    if depth == 8:
        return indices
    step = 8 // depth
    packed = np.zeros((len(indices), -(-indices.shape[1] // step)), np.uint8)
    for place in range(step):
        some = indices[:, place::step]
        packed[:, : some.shape[1]] |= some << (8 - depth * (place + 1))
    return packed


def _filtered(lines: Lines, kind: int) -> Lines:
    out = np.empty((len(lines), lines.shape[1] + 1), np.uint8)
    out[:, 0], out[:, 1:] = kind, lines
    if kind == _SUB:
        out[:, 2:] -= lines[:, :-1]
    elif kind == _UP:
        out[1:, 1:] -= lines[:-1]
    return out
