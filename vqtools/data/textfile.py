"""The text of a file, which may be compressed."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import IO, Any

from vqtools.errors import InputError, OptionError
from vqtools.runtime import workspace
from vqtools.runtime.memory import machine_memory

Text = Any  # Bytes, or a mapped file of them.

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # Imported only for a file that needs one.
_PACKED = (*_CODECS, ".zst", ".zip")
_BLOCK = 1 << 22
_MOST_SHRINKAGE = 100  # Real tables pack by 3 to 20.


def kind_of(path: Path) -> str:
    """Its ending, less that of any compression."""
    if path.suffix.lower() not in _PACKED:
        return path.suffix.lower()
    return Path(path.stem).suffix.lower() or ".csv"


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in _PACKED


def as_utf8(path: Path, encoding: str | None) -> Text:
    """The file's text in UTF-8, with no byte-order mark. It is mapped if it is large."""
    blocks, held = _utf8_blocks(path, encoding), []
    for block in blocks:
        held.append(block)
        if (room := workspace.current()) and len(held) * _BLOCK > max(room.memory / 12, _BLOCK):
            with room.file() as file:
                file.writelines(chain(held, blocks))
                return room.map(file)
    return b"".join(held)


@contextmanager
def copying(source: Path, target: IO[bytes], encoding: str | None) -> Iterator[tuple[Any, Any]]:
    """The source's lines, and a file for some of them, with its encoding and its compression."""
    with _unpacked(source) as file:
        encoding = encoding or json.detect_encoding(file.read(4))
    with _unpacked(source) as file, _packed_like(source, target) as packed:
        out = io.TextIOWrapper(packed, encoding, newline="")
        yield io.TextIOWrapper(file, encoding, newline=""), out
        out.detach()


def _utf8_blocks(path: Path, encoding: str | None) -> Iterator[bytes]:
    limit = max(machine_memory() // 5, _MOST_SHRINKAGE * path.stat().st_size)
    with _unpacked(path) as file:
        block, size = file.read(_BLOCK), 0
        # UTF-8, -16 and -32 show in the first bytes. A code page doesn't, and is never guessed.
        encoding = encoding or json.detect_encoding(block)
        try:
            decoder = codecs.getincrementaldecoder(encoding)()
            b"".decode(encoding)
        except LookupError:
            raise OptionError(f'"{encoding}" is not the name of a text encoding.') from None
        while block:
            following = file.read(_BLOCK)
            if encoding == "utf-8" and block.isascii() and not decoder.getstate()[0]:
                yield block  # Two copies of a large file would take as long as parsing it.
            else:
                try:
                    text = decoder.decode(block, final=not following)
                except UnicodeDecodeError as error:
                    raise _not_encoded_so(path, encoding, size, error) from None
                yield (text if size else text.removeprefix("\ufeff")).encode()
            block, size = following, size + len(block)
            if size > limit:
                raise InputError(
                    f"{path}: it unpacks to over {limit / 1e9:.1f} GB. Unpack it first."
                )


def _not_encoded_so(
    path: Path, encoding: str, before: int, error: UnicodeDecodeError
) -> InputError:
    with _unpacked(path) as file:
        earlier = sum(file.read(_BLOCK).count(b"\n") for _ in range(before // _BLOCK))
    line = earlier + error.object.count(b"\n", 0, error.start) + 1
    return InputError(
        f"{path}, line {line}: the text is not {encoding}. Name its encoding, such as "
        "--encoding cp1252 (Western Windows) or --encoding gb18030 (Chinese)."
    )


@contextmanager
def _unpacked(path: Path) -> Iterator[Any]:
    ending = path.suffix.lower()
    if ending == ".zip":
        import zipfile

        with zipfile.ZipFile(path) as archive, archive.open(_member(path, archive)) as file:
            yield file
    elif ending == ".zst":
        import pyarrow as pa

        with pa.input_stream(path, "zstd") as stream:
            yield stream
    else:
        with import_module(_CODECS.get(ending, "io")).open(path, "rb") as file:
            yield file


@contextmanager
def _packed_like(path: Path, target: IO[bytes]) -> Iterator[Any]:
    ending = path.suffix.lower()
    if ending == ".zip":
        import zipfile

        with (
            zipfile.ZipFile(path) as given,
            zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open(_member(path, given), "w", force_zip64=True) as file,
        ):
            yield file
    elif ending in _PACKED:
        import pyarrow as pa

        # A nameless handle, since gzip would store the name and Arrow would close the file.
        with (
            open(target.fileno(), "wb", closefd=False) as handle,
            pa.CompressedOutputStream(handle, "zstd")
            if ending == ".zst"
            else import_module(_CODECS[ending]).open(handle, "wb") as file,
        ):
            yield file
    else:
        yield target


def _member(path: Path, archive: Any) -> str:
    names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names):,} files, not one. Unpack it first.")
    return names[0]
