"""What each command prints: lines for people, and one JSON object for programs."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple


class Summary(NamedTuple):
    lines: list[str]
    facts: dict[str, Any]
    on_stderr: bool = False  # Standard output carries a file.
    result: Any = None  # For a report.


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it can't drive the terminal."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs") else letter
        for letter in text
    )


def facts_of(result: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def table(headings: list[str], cells: list[list[Any]], texts: int) -> list[str]:
    """Figures are set right, and the last few columns, which are `texts`, left."""
    lines = [list(map(str, line)) for line in (headings, *cells)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ">" * (len(widths) - texts) + "<" * texts
    form = "".join(f"  {{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return [form.format(*line).rstrip() for line in lines]


def chance_of(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"


def size_of(count: float) -> str:
    """Of bytes."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.3g} TB"
