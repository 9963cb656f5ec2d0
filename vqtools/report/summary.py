"""What each command prints: lines for people, and one JSON object for programs."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple


class Summary(NamedTuple):
    lines: list[str]
    facts: dict[str, Any]
    on_stderr: bool = False  # Standard output carries a file.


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
