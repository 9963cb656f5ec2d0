"""The page of an outlier search."""

from typing import Any

import numpy as np

from vqtools.outliers import Outliers
from vqtools.report.columns import columns_summary
from vqtools.report.html.page import BLUE, GREY, ORANGE, Page, Picture, Section, Table, share_of
from vqtools.report.html.plots import Map, as_counts, dots, plot
from vqtools.report.outliers import reading_of
from vqtools.report.summary import rows

_WORST, _MOST_MAPPED = 25, 500


def page_of(result: Outliers) -> Page:
    flagged, apart = result.flagged, result.apart
    verdict = f"{flagged:,} of {rows(result.rows)} {'is' if flagged == 1 else 'are'} flagged"
    if apart > flagged:
        verdict += f", though as many as {apart:,} stand apart from ordinary data."
    elif apart:
        verdict += (
            f", and {apart:,} {'stands' if apart == 1 else 'stand'} apart from ordinary data."
        )
    else:
        verdict += ", but none stands apart from ordinary data." if flagged else "."
    columns = columns_summary(result.clustering.features, result.oddities).lines
    return Page(
        f"Outliers in {result.data.name}",
        verdict,
        bool(apart),
        {
            "rows": f"{result.rows:,}",
            "flagged": share_of(flagged / result.rows),
            "stand apart": f"{apart:,}",
            "threshold": f"{result.threshold:.4g}",
        },
        [
            Section(
                "Scores",
                f"A score is how far a row lies from the usual kinds of row. {reading_of(result)}",
                [_scores(result), _map(result)],
            ),
            _worst(result),
            Section("What was measured", columns),
        ],
    )


def _scores(result: Outliers) -> Picture:
    scores, threshold = result.score, result.threshold
    is_long = bool(scores.max() > 8 * threshold > 0)
    least = max(float(np.median(scores[:100_000])) / 4, threshold / 100) if is_long else 0
    most = max(scores.max(), threshold) * 1.02 or 1
    edges = np.geomspace(least, most, 61) if is_long else np.linspace(0, most, 61)
    edges[np.abs(edges[1:-1] - threshold).argmin() + 1] = threshold or edges[1]
    counts = np.histogram(scores, np.concatenate([[-1], np.sort(edges)[1:]]))[0]
    is_flagged = edges[:-1] >= threshold

    def draw(axes: Any) -> None:
        for chosen, colour, label in (
            (~is_flagged, BLUE, "ordinary"),
            (is_flagged, ORANGE, "flagged"),
        ):
            axes.stairs(
                np.maximum(counts * chosen, 0.5),
                edges,
                baseline=0.5,
                fill=True,
                color=colour,
                label=label,
            )
        axes.axvline(threshold, color="black", linestyle="--", linewidth=1.2, label="threshold")
        axes.set(yscale="log", xscale="log" if is_long else "linear", ylim=(0.5, None))
        as_counts(axes.yaxis)
        if is_long:
            axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()

    return plot(
        "How many rows have each score. Each step up is ten times as many.", "score", "rows", draw
    )


def _map(result: Outliers) -> Picture:
    usual, flagged = result.points(_MOST_MAPPED)
    view = Map.of(usual)
    near, far = view.places(usual), view.places(flagged)
    low, high = np.quantile(near, [0.01, 0.99], axis=1)[:, :, None]
    reach = np.where(high > low, high - low, np.inf)

    def draw(axes: Any) -> None:
        dots(axes, near.clip(low - reach, high + reach), GREY, label="a sample")
        style = {"markersize": 5.5, "alpha": 1, "markeredgewidth": 1.3, "label": "flagged"}
        dots(axes, far.clip(low - reach, high + reach), ORANGE, "x", **style)

    return view.picture("A map, with the farthest rows drawn at its edge.", draw)


def _worst(result: Outliers) -> Section | None:
    if not (flags := result.worst(_WORST)):
        return None
    names = ["row", *filter(None, [result.id_column]), "score", "why"]
    cells = [[str(f.row), *[f.id] * bool(result.id_column), f.score, f.reason] for f in flags]
    return Section("The most unusual rows", "Rows are counted from 0.", table=Table(names, cells))
