"""A model, and how rows are placed and scored by it."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from vqtools.data.dataset import Dataset, Reading
from vqtools.data.features import Cells, Encoded, Features
from vqtools.data.loading import load
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.errors import InputError, naming
from vqtools.model.census import Census, Counter, Yardstick
from vqtools.model.gaps import fill_from_cells
from vqtools.model.scoring import Scorer
from vqtools.model.segments import STRAIGHT, Segments, View, nearest
from vqtools.model.timeline import Timeline
from vqtools.runtime import progress
from vqtools.runtime.blas import own_threads
from vqtools.runtime.executor import spread
from vqtools.runtime.jobs import scalable
from vqtools.runtime.parallel import spans
from vqtools.runtime.workspace import empty

_BATCH_VALUES = 1 << 20


class _Pair(NamedTuple):
    cluster: Labels
    distance: Doubles


class Assigned(_Pair):
    """It unpacks as (cluster, distance)."""

    k: int

    @property
    def rows(self) -> int:
        return len(self.cluster)

    @property
    def sizes(self) -> list[int]:
        parts = np.array_split(self.cluster, 1 + self.rows // 2**17)  # bincount copies its input.
        return np.sum([np.bincount(part, minlength=self.k) for part in parts], axis=0).tolist()


@dataclass(frozen=True)
class Clustering:
    features: Features
    centroids: Doubles  # Largest cluster first, until a model is refined.
    scorer: Scorer | None  # With none, the score is the distance to the nearest centroid.
    segments: Segments | None  # From `cluster`.

    @property
    def method(self) -> str:
        return "robust" if self.scorer else "plain"

    @property
    def view(self) -> View:
        return self.segments.view if self.segments else STRAIGHT

    @property
    def means(self) -> Doubles:
        """The middle of each cluster, among scaled rows."""
        return self.segments.means if self.segments else self.centroids

    @property
    def k(self) -> int:
        return len(self.means)

    @property
    def names(self) -> list[str] | None:
        return self.segments.names if self.segments else None

    @scalable
    def assign(self, data: Any, *, threads: int | None = None, **reading: Any) -> Assigned:
        """Each row's nearest cluster, and its distance from that centroid."""
        with own_threads(threads):
            return self.label(load(data, self.features.reading(Reading(**reading))))[0]

    def label(self, dataset: Dataset) -> tuple[Assigned, Cells]:
        """Numbers go a batch at a time, which saves two copies of them all."""

        def label_batch(batch: Dataset) -> tuple[Labels, Doubles, Cells]:
            encoded = self.encode(batch)
            return *self.place(encoded, batch), replace(encoded.cells, codes={})

        def take(span: tuple[int, int], found: tuple[Labels, Doubles, Cells]) -> Cells:
            cluster[slice(*span)], distance[slice(*span)], cells = found
            return cells

        cluster, distance = empty(len(dataset), np.int32), empty(len(dataset))
        batches, portable = [(0, len(dataset))], dataset.portable()
        with progress.stage("Assigning"):
            if self.features.is_typed(dataset):
                batches = spans(len(dataset), 1 + _BATCH_VALUES // len(self.features.center))
                try:
                    parts = spread(lambda s: label_batch(portable.take(slice(*s))), batches, take)
                except InputError:
                    label_batch(dataset)  # Fails again, and names the first bad row by its place.
                    raise
            else:
                parts = [take(batches[0], label_batch(dataset))]
        assigned = Assigned(cluster, distance)
        assigned.k = self.k
        return assigned, Cells.joined(parts, [stop - start for start, stop in batches])

    def read(self, data: Any, options: Reading) -> tuple[Dataset, Encoded]:
        dataset = load(data, self.features.reading(options))
        return dataset, self.encode(dataset)

    def encode(self, dataset: Dataset) -> Encoded:
        """With the robust score, gaps are filled to suit their rows."""
        encoded = self.features.apply(dataset)
        if self.scorer and (gaps := self.features.gaps_in(encoded.cells)):
            fill_from_cells(encoded.points, gaps, self.scorer)
        return encoded

    def place(self, encoded: Encoded, dataset: Dataset) -> tuple[Labels, Doubles]:
        labels, squared = self.nearest(self.view.of(self.features, encoded, dataset), dataset)
        return labels, self.view.distances(squared)

    def nearest(self, points: Any, dataset: Dataset) -> tuple[Labels, Doubles]:
        """The cluster and squared distance of points in the view."""
        segments = self.segments
        with naming(dataset.name), progress.stage("Assigning"):
            labels, squared = nearest(
                points, self.centroids, segments.offsets if segments else None
            )
        if segments and (segments.owners != np.arange(len(self.centroids))).any():
            labels = segments.owners.astype(np.int32)[labels]
        return labels, squared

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
        return Counter(self.features, self.yardstick, self.k)

    def save(self, path: str | os.PathLike[str]) -> None:
        from vqtools.model.file import save_model

        save_model(self, path)
