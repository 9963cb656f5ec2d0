"""A model, and how rows are placed and scored by it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.features import Encoded, Features
from vqtools.data.loading import load
from vqtools.engine.fit import nearest_centroids
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.errors import naming
from vqtools.model.census import Census, Counter, Yardstick
from vqtools.model.gaps import fill_from_cells
from vqtools.model.scoring import Scorer
from vqtools.model.timeline import Timeline
from vqtools.runtime import progress


class Assigned(NamedTuple):
    cluster: Labels
    distance: Doubles


@dataclass(frozen=True)
class Clustering:
    features: Features
    centroids: Doubles  # Largest cluster first.
    scorer: Scorer | None  # With none, the score is the distance to the nearest centroid.

    @property
    def method(self) -> str:
        return "robust" if self.scorer else "plain"

    def assign(self, data: Any, **reading: Any) -> Assigned:
        """Each row's nearest cluster, and its distance from that centroid."""
        dataset, encoded = self.read(data, Reading(**reading))
        return self.place(encoded, dataset)

    def read(self, data: Any, options: Reading) -> tuple[Dataset, Encoded]:
        dataset = load(data, self.features.reading(options))
        return dataset, self.filled(self.features.apply(dataset))

    def filled(self, encoded: Encoded) -> Encoded:
        """With gaps filled to suit their rows, if the score is the robust one."""
        if self.scorer and (gaps := self.features.gaps_in(encoded.cells)):
            fill_from_cells(encoded.points, gaps, self.scorer)
        return encoded

    def place(self, encoded: Encoded, dataset: Dataset) -> Assigned:
        """`assign`, for rows that are already encoded."""
        with naming(dataset.name), progress.stage("Assigning"):
            labels, squared = nearest_centroids(encoded.points, self.centroids)
        return Assigned(labels, np.sqrt(squared, out=squared))

    def score(self, encoded: Encoded, dataset: Dataset) -> tuple[Labels, Doubles]:
        """Each row's cluster and score."""
        cluster, distance = self.place(encoded, dataset)
        with progress.stage("Scoring"):
            return cluster, self.scorer.score(encoded.points) if self.scorer else distance


@dataclass(frozen=True)
class Model(Clustering):
    """A clustering with its calibration: how rows that it never saw fall in it.

    Rows that shaped the centroids lie too close to them to say what new rows will do.
    """

    scores: Doubles  # Sorted. Evenly spaced ranks, if there were very many.
    yardstick: Yardstick
    census: Census
    timeline: Timeline | None

    @property
    def sizes(self) -> Indices:
        return self.census.clusters.sum(axis=0)

    @property
    def counter(self) -> Counter:
        return Counter(self.features, self.yardstick, len(self.centroids))

    def save(self, path: str | os.PathLike[str]) -> None:
        from vqtools.model.file import save_model

        save_model(self, path)
