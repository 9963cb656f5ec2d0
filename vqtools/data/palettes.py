"""Palettes as files: JSON, GIMP's .gpl, a list of colours, or a swatch image."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images import png
from vqtools.data.images.model import Colours, Display, Indexed, as_colours
from vqtools.data.images.reading import SUFFIXES, open_image
from vqtools.errors import InputError, OptionError, reading, require
from vqtools.runtime.atomic import atomic_write

FORMAT, VERSION = "vqtools palette", 1

_SQUARE, _SQUARES_IN_A_ROW = 48, 16
_HEX = re.compile(r"#?([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})", re.IGNORECASE)
_GPL_ENTRY = re.compile(r"(\d+)\s+(\d+)\s+(\d+)(?:\s+(.*))?")


def parse_colour(colour: Any) -> tuple[int, ...]:
    """From hex, a CSS name or rgb(), or 3 or 4 numbers from 0 to 255. Raises ValueError."""
    from PIL import ImageColor

    try:
        if isinstance(colour, str):
            text = colour.strip()
            channels = ImageColor.getrgb(f"#{text.lstrip('#')}" if _HEX.fullmatch(text) else text)
        else:
            channels = tuple(colour)
        if len(channels) in (3, 4) and all(value in range(256) for value in channels):
            return (*map(int, channels), 255)[:4]
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{str(colour)[:40]!r} is not a colour. Write one like #ff8800")


def parse_colours(colours: Iterable[Any], option: str) -> Colours:
    try:
        return _distinct([parse_colour(colour) for colour in colours])
    except ValueError as error:
        raise OptionError(f"{option}: {error}.") from None


def load_palette(source: Any) -> Colours:
    """From a file or a sequence of colours, in their order."""
    if not isinstance(source, str | os.PathLike):
        palette = parse_colours(source, "palette")
        require(0 < len(palette) <= 256, f"A palette has 1 to 256 colours, not {len(palette):,}.")
        return palette
    path = Path(source)
    with reading(path, "a palette"):
        if path.suffix.lower() in SUFFIXES:
            palette = _image_colours(path)
        else:
            text = path.read_text("utf-8-sig")
            palette = _distinct(
                (_from_json if path.suffix.lower() == ".json" else _from_lines)(text)
            )
    if not 0 < len(palette) <= 256:
        raise InputError(f"{path}: it has {len(palette):,} colours, and a palette has 1 to 256.")
    return palette


def check_name(path: Path) -> None:
    is_known = path.suffix.lower() in (".json", ".gpl", ".png")
    require(is_known, f"Name a palette's file .json, .gpl or .png, not {path.name}.")


def save_palette(path: Path, palette: Colours, shares: NDArray[np.float64]) -> None:
    """`shares` are of the pixels, and add up to 1."""
    check_name(path)
    with atomic_write(path) as file:
        file.write(_encode(palette, shares, path.suffix.lower()))


def _encode(palette: Colours, shares: NDArray[np.float64], suffix: str) -> bytes:
    if suffix == ".png":
        return png.encode(Indexed(_swatch(shares)[None], palette, Display(None, {})), effort=4)
    entries = list(zip(palette.tolist(), shares.tolist(), strict=True))
    if suffix == ".gpl":
        lines = [f"{c[0]:3} {c[1]:3} {c[2]:3}\t{_hex(c)} {share:.3%}\n" for c, share in entries]
        return f"GIMP Palette\nName: vqtools\nColumns: 16\n#\n{''.join(lines)}".encode()
    listed = ",\n".join(
        "  " + json.dumps({"hex": _hex(colour), "rgba": colour, "share": share})
        for colour, share in entries
    )
    return f'{{"format": "{FORMAT}", "version": {VERSION}, "colors": [\n{listed}\n]}}\n'.encode()


def _hex(colour: Sequence[int]) -> str:
    return "#" + bytes(colour[: 3 if colour[3] == 255 else 4]).hex()


def _distinct(colours: Sequence[tuple[int, ...]]) -> Colours:
    return np.array(list(dict.fromkeys(colours)), np.uint8).reshape(-1, 4)


def _image_colours(path: Path) -> Colours:
    with open_image(path) as opened:
        words, firsts = np.unique(opened.decode().words, return_index=True)
    return as_colours(words[firsts.argsort()])


def _from_json(text: str) -> list[tuple[int, ...]]:
    entries = json.loads(text)
    if isinstance(entries, dict):
        if entries.get("format") == FORMAT and entries.get("version", VERSION) > VERSION:
            raise ValueError("a newer vqtools wrote it")
        entries = entries.get("colors")
    if not isinstance(entries, list):
        raise ValueError('it has no list of "colors"')
    return [parse_colour(_entry_colour(entry)) for entry in entries]


def _entry_colour(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    given = {parse_colour(entry[key]) for key in ("hex", "rgba") if key in entry}
    if len(given) != 1:  # An edit to just one of them must not be passed over.
        raise ValueError(f'{json.dumps(entry)[:80]} needs a "hex" or an "rgba", or two that agree')
    return given.pop()


def _from_lines(text: str) -> list[tuple[int, ...]]:
    lines, colours = [line.strip() for line in text.splitlines()], []
    is_gpl = lines[:1] == ["GIMP Palette"]
    for number, line in enumerate(lines, 1):
        if not line or (is_gpl and (number == 1 or re.match(r"#|\w+:", line))):
            continue
        try:
            entry = _GPL_ENTRY.fullmatch(line)
            colours.append(
                _gpl_colour(entry, "Channels: RGBA" in lines) if entry else parse_colour(line)
            )
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    return colours


def _gpl_colour(entry: re.Match[str], has_alpha_column: bool) -> tuple[int, ...]:
    """GIMP has no alpha, so ours is in the colour's name. Aseprite adds a column."""
    name, channels = entry[4] or "", [int(entry[place]) for place in (1, 2, 3)]
    if has_alpha_column and name:
        channels.append(int(name.split()[0]))
    elif re.match(r"#[0-9a-f]{8} ", name):
        channels.append(int(name[7:9], 16))
    return parse_colour(channels)


def _swatch(shares: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Equal squares, over a bar that gives each its share. No other colour, so it reads back."""
    count, width = len(shares), _SQUARE * _SQUARES_IN_A_ROW
    rows = np.array_split(np.arange(count), -(-count // _SQUARES_IN_A_ROW))
    lines = [row[np.arange(width) * len(row) // width] for row in rows]
    largest = np.argsort(-shares, kind="stable")
    bar = largest[shares[largest].cumsum()[:-1].searchsorted((np.arange(width) + 0.5) / width)]
    return np.array([*lines, bar, bar], np.uint8).repeat(_SQUARE, axis=0)
