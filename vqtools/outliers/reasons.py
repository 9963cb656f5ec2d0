"""Says, in the user's units, which columns put a row far out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from vqtools.data.column import Column
from vqtools.data.dataset import Dataset, listed
from vqtools.data.features import Encoded, Mask
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.model.clustering import squared_distances
from vqtools.model.fitted import Clustering
from vqtools.runtime.parallel import spans

_MOST_NAMED = 3


@dataclass(frozen=True)
class Evidence:
    """A copy of the flagged rows, so that their reasons can wait until they are asked for."""

    rows: Indices
    encoded: Encoded
    cluster: Labels
    score: Doubles
    threshold: float

    def take(self, places: slice | Indices) -> Evidence:
        parts = self.encoded.take(places), self.cluster[places], self.score[places]
        return Evidence(self.rows[places], *parts, self.threshold)


def explain(evidence: Evidence, clustering: Clustering, dataset: Dataset) -> list[str]:
    chunks = spans(len(evidence.rows), 1 + 2**20 // len(clustering.features.center))
    return [
        reason
        for span in chunks
        for reason in _explain(evidence.take(slice(*span)), clustering, dataset)
    ]


def _explain(evidence: Evidence, clustering: Clustering, dataset: Dataset) -> list[str]:
    features, cells = clustering.features, evidence.encoded.cells
    if features.text:
        return [f"{features.text.column} is unlike the usual texts"] * len(evidence.rows)
    parts = _faults(evidence, clustering, dataset)
    centroids, blame = _blame(evidence, clustering, has_fault=np.array(list(map(bool, parts))))
    usual = centroids * features.spread + features.center
    if features.scale == "l2":
        usual *= np.linalg.norm(evidence.encoded.values / features.spread, axis=1, keepdims=True)
    ranked = np.argsort(-blame, axis=1, kind="stable")[:, :_MOST_NAMED]
    shares = np.take_along_axis(blame, ranked, axis=1)
    is_named = (shares >= shares[:, :1] / 4) & (shares > 0)
    for rank in range(ranked.shape[1]):
        for number in np.unique(ranked[is_named[:, rank], rank]).tolist():
            places = np.flatnonzero(is_named[:, rank] & (ranked[:, rank] == number))
            column, start = features.named[number], features.starts[number]
            norms = usual[places, start : start + column.width]
            if column.categories:
                texts = _categories(column, evidence, places, norms, dataset)
            else:
                texts = _numbers(column, evidence.encoded.values[places, start], norms[:, 0])
            gaps = cells.gaps.get(column.name, np.zeros(len(parts), bool))[places].tolist()
            for place, text, is_gap in zip(places.tolist(), texts, gaps, strict=True):
                parts[place].append(f"{column.name} is missing" if is_gap else text)
    for place in np.flatnonzero(cells.empty if cells.empty is not None else []).tolist():
        parts[place] = ["the row is empty"]
    return ["; ".join(texts) or "it lies in a sparse place" for texts in parts]


def _faults(evidence: Evidence, clustering: Clustering, dataset: Dataset) -> list[list[str]]:
    features, cells = clustering.features, evidence.encoded.cells
    parts: list[list[str]] = [[] for _ in evidence.rows]
    missing: dict[int, list[str]] = {}
    for column in features.watched:
        for place in np.flatnonzero(cells.gaps.get(column.name, ())).tolist() * column.complete:
            missing.setdefault(place, []).append(column.name)
    for place, names in missing.items():
        verb = "is" if len(names) == 1 else "are"
        parts[place].append(f"{listed(names, 5)} {verb} missing (never in the reference)")
    for column in features.constants:
        places = np.flatnonzero(cells.novel.get(column.name, ()))
        typed = dataset.typed(column.name, evidence.rows[places])
        for place, text in zip(places.tolist(), typed, strict=True):
            parts[place].append(
                f"{column.name} is {text} (always {column.constant} in the reference)"
            )
    return parts


def _blame(evidence: Evidence, clustering: Clustering, has_fault: Mask) -> tuple[Doubles, Doubles]:
    """The centroid that each row is set against, and each column's part in the distance."""
    features, scorer = clustering.features, clustering.scorer
    points, centroids = evidence.encoded.points.astype(float), clustering.means
    own = centroids[evidence.cluster]
    if scorer:  # A row can be typical of its cluster, and flagged because all that cluster is.
        scores = scorer.score(centroids)
        is_common = scores <= max(0.9 * evidence.threshold, scores.min())
        is_rare, common = ~is_common[evidence.cluster], centroids[is_common]
        squared = squared_distances(points[is_rare] - common[0], common - common[0])
        own[is_rare] = common[squared.argmin(axis=1)]
    parts = scorer.blame(points - own) if scorer else (points - own) ** 2
    blame = np.add.reduceat(parts, features.starts, axis=1)
    blame[has_fault & (blame.sum(axis=1) < evidence.score**2 / 4)] = 0
    for number, column in enumerate(features.columns):  # Those that a fault has named.
        if column.complete and column.name in evidence.encoded.cells.gaps:
            blame[evidence.encoded.cells.gaps[column.name], number] = 0
        if column in features.constants:
            blame[:, number] = 0
    return own, blame


def _numbers(column: Column, features: Doubles, usual: Doubles) -> list[str]:
    # As its own type prints it, so that a float32 0.1 stays 0.1.
    is_narrow = features.dtype.kind == "f" and features.itemsize < 8
    values = (features.astype(str) if is_narrow else features).astype(float).tolist()
    norms = usual.tolist()
    if column.log_unit:
        values = [float(f"{column.number_of(value):.12g}") for value in values]
        norms = list(map(column.number_of, norms))
    return [
        f"{column.name} is {column.spelled(value)} (usually {column.spelled(norm, value)})"
        for value, norm in zip(values, norms, strict=True)
    ]


def _categories(
    column: Column, evidence: Evidence, places: Indices, usual: Doubles, dataset: Dataset
) -> list[str]:
    codes, total = evidence.encoded.cells.codes[column.name][places].tolist(), sum(column.counts)

    def remark(code: int, commonest: int) -> str:
        if code == len(column.categories):
            return "not in the reference"
        return (
            f"in {column.counts[code]:,} of {total:,} rows"
            if total
            else f"usually {column.label(commonest)}"
        )

    typed = dataset.typed(column.name, evidence.rows[places])
    return [
        f"{column.name} is {text} ({remark(code, commonest)})"
        for text, code, commonest in zip(typed, codes, usual.argmax(axis=1).tolist(), strict=True)
    ]
