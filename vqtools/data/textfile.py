"""The text of a file, which may be compressed."""

import io
import json
from importlib import import_module
from pathlib import Path
from typing import Any

from vqtools.errors import InputError, OptionError
from vqtools.runtime.memory import machine_memory

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # Imported only for a file that needs one.
_PACKED = (*_CODECS, ".zst", ".zip")


def kind_of(path: Path) -> str:
    """Its ending, less that of any compression."""
    if path.suffix.lower() not in _PACKED:
        return path.suffix.lower()
    return Path(path.stem).suffix.lower() or ".csv"


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in _PACKED


def as_utf8(path: Path, encoding: str | None) -> bytes:
    """The file's text in UTF-8, with no byte-order mark."""
    content = _unpacked(path)
    if encoding is None and content.isascii() and b"\0" not in content[:4]:
        return content  # Two copies of a large file would take as long as parsing it.
    return _decoded(path, content, encoding)[0].removeprefix("\ufeff").encode()


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text, and its encoding."""
    return _decoded(path, _unpacked(path), encoding)


def packed_like(path: Path, content: bytes) -> bytes:
    ending = path.suffix.lower()
    if ending == ".zst":
        import pyarrow as pa

        return pa.compress(content, "zstd", asbytes=True)
    if ending == ".zip":
        import zipfile

        with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_member(path, zipfile.ZipFile(io.BytesIO(path.read_bytes()))), content)
        return buffer.getvalue()
    return import_module(_CODECS[ending]).compress(content) if ending in _CODECS else content


def _decoded(path: Path, content: bytes, encoding: str | None) -> tuple[str, str]:
    # UTF-8, -16 and -32 show in the first bytes. A code page doesn't, and is never guessed.
    encoding = encoding or json.detect_encoding(content)
    try:
        return content.decode(encoding), encoding
    except LookupError:
        raise OptionError(f'"{encoding}" is not the name of a text encoding.') from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the text is not {encoding}. Name its encoding, such as "
            "--encoding cp1252 (Western Windows) or --encoding gb18030 (Chinese)."
        ) from None


def _unpacked(path: Path) -> bytes:
    ending = path.suffix.lower()
    if ending == ".zip":
        import zipfile

        with zipfile.ZipFile(path) as archive, archive.open(_member(path, archive)) as file:
            return _all_of(path, file)
    if ending == ".zst":
        import pyarrow as pa

        with pa.input_stream(path, "zstd") as stream:
            return _all_of(path, stream)
    if ending in _CODECS:
        with import_module(_CODECS[ending]).open(path) as file:
            return _all_of(path, file)
    return path.read_bytes()


def _all_of(path: Path, file: Any) -> bytes:
    content, limit = io.BytesIO(), machine_memory() // 5
    while block := file.read(1 << 22):
        if content.write(block) + content.tell() > limit:
            raise InputError(f"{path}: it unpacks to over {limit / 1e9:.1f} GB, a fifth of memory.")
    return content.getvalue()


def _member(path: Path, archive: Any) -> str:
    names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names):,} files, not one. Unpack it first.")
    return names[0]
