"""The one plot style. Plots hold no text of the user's: that goes in tables, where it can wrap."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from vqtools.engine.axes import principal_axes
from vqtools.engine.rows import Doubles
from vqtools.report.html.page import BLUE, ORANGE, Picture

_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a8f98",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "font.size": 10.5,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "vqtools",  # So that one run's page equals another's.
    "text.parse_math": False,
}


def plot(caption: str, across: str, up: str, draw: Callable[[Any], Any]) -> Picture:
    """`draw` takes matplotlib's axes."""
    with matplotlib.rc_context({**matplotlib.rcParamsDefault, "backend": "svg", **_STYLE}):
        figure = Figure((4.8, 3.2), layout="constrained")
        axes = figure.add_subplot(xlabel=across, ylabel=up)
        draw(axes)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside upper center", ncols=3, handlelength=1.4, columnspacing=1)
        unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(file := io.BytesIO(), format="svg", metadata=unsigned, dpi=160)
    return Picture(file.getvalue(), "svg+xml", caption)


def curve(axes: Any, xs: Any, ys: Any, chosen: Any = None, label: str | None = None) -> None:
    """A line through points, with a mark at the `chosen` x."""
    axes.plot(xs, ys, "o-" if len(xs) <= 40 else "-", color=BLUE, label=label)
    if chosen is not None:
        axes.axvline(chosen, color=ORANGE, linestyle="--", linewidth=1.2)
    if all(isinstance(x, int) for x in xs):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=7))


def as_shares(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))


def as_counts(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda count, _: "" if count % 1 else f"{count:,.0f}"))


class Map(NamedTuple):
    """The flat view that shows most of how some rows differ."""

    middle: Doubles
    axes: Doubles
    shown: float  # The share of their variance.

    @staticmethod
    def of(rows: Doubles) -> "Map":
        middle = np.median(rows, axis=0)
        lengths = np.linalg.norm(rows - middle, axis=1)
        # Far rows are drawn in, or the view would be of them alone.
        reach = np.maximum(lengths, 2 * np.quantile(lengths, 0.9) or 1)
        tamed = ((rows - middle) / reach[:, None]).astype(np.float32)
        tamed -= tamed.mean(axis=0)
        axes = principal_axes(tamed, 32, np.random.default_rng(0))[:, :2]
        whole = float(np.square(tamed).sum())
        return Map(middle, axes, float(np.square(tamed @ axes).sum() / whole) if whole else 1.0)

    def places(self, rows: Doubles) -> Doubles:
        """(2, row). Rows of one column are spread upwards, so that they can be told apart."""
        places = ((rows - self.middle) @ self.axes).T
        return places if len(places) == 2 else np.vstack([places, np.arange(len(rows)) * 0.618 % 1])

    def picture(self, what: str, draw: Callable[[Any], Any]) -> Picture:
        def bare(axes: Any) -> None:
            draw(axes)
            axes.set(xticks=[], yticks=[])

        caution = " Rows that look close may differ in other ways." * (self.shown < 0.9)
        return plot(f"{what} It shows {self.shown:.0%} of how rows differ.{caution}", "", "", bare)


def dots(axes: Any, places: Doubles, colour: str, marker: str = "o", **style: Any) -> None:
    style = {"markersize": 2.8, "alpha": 0.55, "markeredgewidth": 0} | style
    axes.plot(*places, marker, color=colour, rasterized=True, **style)
