"""The chunks that a PNG file is made of."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from deflate import crc32

SIGNATURE = b"\x89PNG\r\n\x1a\n"
# An animation's frame: its number, size, place, duration as a fraction, disposal and blending.
FRAME_CONTROL = struct.Struct(">5I2H2B")


def chunk(name: bytes, content: bytes | bytearray = b"") -> bytes:
    checksum = crc32(content, crc32(name))
    return b"".join([len(content).to_bytes(4), name, content, checksum.to_bytes(4)])


def read_chunks(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's name and content. Raises ValueError if the file is damaged."""
    left, name = file.seek(0, 2) - file.seek(len(SIGNATURE)), b""
    while name != b"IEND":
        length, name = int.from_bytes(file.read(4)), file.read(4)
        if (left := left - length - 12) < 0:
            raise ValueError("it is cut short")
        content = file.read(length)
        if crc32(content, crc32(name)) != int.from_bytes(file.read(4)):
            raise ValueError(f"the checksum of its {ascii(name)[2:-1]} chunk is wrong")
        yield name, content
