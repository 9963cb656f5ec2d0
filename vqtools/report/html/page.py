"""What a page is made of, and the one template that sets it."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined

from vqtools import __version__
from vqtools.report.summary import printable

MOST_ROWS = 50  # Of a table, which with `_LONGEST` bounds a page's size.

_LONGEST = 400  # Characters of one piece of a user's text.

# Okabe and Ito's, which people with any kind of colour blindness can tell apart.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8a8f98"
COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", ORANGE, "#222222")


class Bar(NamedTuple):
    text: str
    share: float  # Of the cell's width.
    colour: str = BLUE


class Shade(NamedTuple):
    text: str
    level: float  # From -1, blue, to 1, orange.


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]  # A cell is text, a whole number, a `Shade` or a list of `Bar`s.


class Picture(NamedTuple):
    content: bytes
    kind: str  # What follows "image/" in its media type.
    caption: str
    is_zoomed: bool = False  # Its pixels are shown as squares.

    @property
    def address(self) -> str:
        return f"data:image/{self.kind};base64,{b64encode(self.content).decode()}"


class Section(NamedTuple):
    heading: str
    text: str | Sequence[str] = ()  # Paragraphs.
    pictures: Sequence[Picture] = ()
    table: Table | None = None
    swatches: Sequence[tuple[str, float]] = ()  # Colours, and their shares.


class Page(NamedTuple):
    title: str
    verdict: str
    is_alarm: bool
    figures: Mapping[str, str]  # A few numbers, by what they are.
    sections: Sequence[Section | None]


def render(page: Page, settings: Mapping[str, Any], command: str | None) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"plain": _plain, "number": "{:,}".format}
    environment.tests["shade"] = lambda cell: isinstance(cell, Shade)
    environment.tests["unbroken"] = lambda text: any(len(word) > 18 for word in text.split())
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        page=page, settings=settings, command=command, version=__version__, most_rows=MOST_ROWS
    )


def share_of(share: float) -> str:
    """A small share is never shown as none, nor a large one as all."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}"


def _plain(value: Any, longest: int = _LONGEST) -> str:
    text = printable(" ".join(str(value)[: 2 * longest].splitlines()))
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
