"""What each cluster's rows are like, in the user's own units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vqtools.data.column import Column
from vqtools.data.dataset import Dataset
from vqtools.data.features import Encoded, Features
from vqtools.engine import two_level
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.model.describing import distinct, short_names
from vqtools.model.segments import View
from vqtools.runtime.parallel import run, spans
from vqtools.runtime.workspace import budget

_MOST_CATEGORIES = 5


@dataclass(frozen=True)
class Profile:
    cluster: int
    name: str
    size: int
    share: float
    # For a number: mean, std, q1, median and q3. For a category: each common value's share.
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    terms: list[str] = field(default_factory=list)  # Of text.
    place: dict[str, float] = field(default_factory=dict)  # On the sphere.


def members_of(labels: Labels, k: int) -> list[Indices]:
    """Each cluster's rows. Noise, at -1, is in none."""
    return two_level.members(labels + 1, k + 1)[1:]


def profiles_of(
    dataset: Dataset,
    features: Features,
    encoded: Encoded,
    view: View,
    points: Any,
    members: list[Indices],
    means: Doubles,
) -> list[Profile]:
    """Each has a name made from what sets it apart."""
    sizes, k = np.array([len(rows) for rows in members]), len(members)
    names = short_names(features, means, sizes) if k > 1 else ["all rows"]
    columns, places = [dict[str, Any]() for _ in members], [dict[str, float]() for _ in members]
    terms: list[list[str]] = [[] for _ in members]
    if features.text:
        from vqtools.cluster.terms import top_terms

        terms = top_terms(dataset, features.text.column, members)
        names = distinct([", ".join(words[:3]) or "no words" for words in terms])
    elif view.metric == "geo":  # A mean of longitudes is wrong across the 180° meridian.
        places = [_place(points[rows], view) for rows in members]
        names = distinct([_place_name(place) if place else "" for place in places])
    elif not features.is_embedding:
        columns = _columns(features, encoded, members)
    shares = (sizes / len(dataset)).tolist()
    return list(map(Profile, range(k), names, sizes.tolist(), shares, columns, terms, places))


def _columns(
    features: Features, encoded: Encoded, members: list[Indices]
) -> list[dict[str, dict[str, Any]]]:
    """From all rows, and with gaps left out."""
    columns, cells = features.named, encoded.cells

    def profile(span: tuple[int, int]) -> list[list[dict[str, Any]]]:
        starts = features.starts[slice(*span)]
        first, part = starts[0], encoded.values[:, starts[0] : starts[-1] + 1]
        blocks = (np.array(part[rows].T, float, order="C") for rows in members)
        return [
            [
                _shares(column, cells.codes[column.name][rows])
                if column.categories
                else _figures(column, block[start - first], cells.gaps.get(column.name), rows)
                for column, start in zip(columns[slice(*span)], starts, strict=True)
            ]
            for rows, block in zip(members, blocks, strict=True)
        ]

    # Rows that lie side by side in memory are gathered a few columns at a time.
    is_tight = 400 * len(encoded.values) > budget()
    parts = run(profile, spans(len(columns), 1 if features.columns or is_tight else 5))
    return [
        dict(zip((c.name for c in columns), (f for part in parts for f in part[n]), strict=True))
        for n in range(len(members))
    ]


def _figures(column: Column, values: Doubles, gaps: Any, rows: Indices) -> dict[str, Any]:
    values = values if gaps is None else values[~gaps[rows]]
    if not len(values):
        return {}
    values = column.numbers_of(values)
    values.sort()
    ranks = np.array([0.25, 0.5, 0.75]) * (len(values) - 1)
    below, above = values[np.floor(ranks).astype(int)], values[np.ceil(ranks).astype(int)]
    quartiles = (below + (above - below) * (ranks % 1)).tolist()
    mean = float(values.mean())
    values -= mean
    deviation = (float(np.einsum("i,i->", values, values)) / max(len(values) - 1, 1)) ** 0.5
    return dict(
        zip(("mean", "std", "q1", "median", "q3"), (mean, deviation, *quartiles), strict=True)
    )


def _shares(column: Column, codes: Labels) -> dict[str, Any]:
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES].tolist()
    return {
        "shares": {column.label(n): float(counts[n] / len(codes)) for n in commonest if counts[n]}
    }


def _place(points: Doubles, view: View) -> dict[str, float]:
    """The middle of some places, and how far they lie from it."""
    if not len(points):
        return {}
    x, y, z = middle = points.mean(axis=0) / (np.linalg.norm(points.mean(axis=0)) or 1)
    distances = view.distances(((points - middle) ** 2).sum(axis=1))
    angles = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    figures = [*angles, distances.mean(), *np.quantile(distances, [0.5, 0.9, 1])]
    names = ("latitude", "longitude", "mean_km", "median_km", "p90_km", "max_km")
    return dict(zip(names, map(float, figures), strict=True))


def _place_name(place: dict[str, float]) -> str:
    up, around = place["latitude"], place["longitude"]
    return f"{abs(up):.2f}°{'NS'[up < 0]} {abs(around):.2f}°{'EW'[around < 0]}"
