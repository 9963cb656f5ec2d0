"""What a segmentation adds to centroids: the space that they lie in, merges, sizes and names."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset
from vqtools.data.features import Encoded, Features
from vqtools.engine.fit import nearest_centroids
from vqtools.engine.rows import Doubles, Indices, Labels, Rows, unit_length
from vqtools.errors import InputError, naming
from vqtools.runtime.parallel import run, spans
from vqtools.runtime.workspace import empty

Metric = Literal["euclidean", "cosine", "geo"]

EARTH_RADIUS = 6371.0088  # The mean, in kilometres.


@dataclass(frozen=True)
class View:
    """Turns scaled rows into the points that are clustered."""

    metric: Metric
    origin: Doubles  # Both are empty without PCA.
    axes: Doubles  # (component, feature)
    latitude: int = 0  # Which of the two features, on the sphere.
    explained: float = 1.0  # The share of the variance that the axes keep.

    @property
    def is_spherical(self) -> bool:
        return self.metric != "euclidean"

    def of(self, features: Features, encoded: Encoded, dataset: Dataset) -> NDArray[Any]:
        if self.metric == "geo":
            return self._on_sphere(features, encoded, dataset)
        if self.metric == "euclidean" and not len(self.axes):
            return encoded.points
        with naming(dataset.name):
            rows = Rows.of(encoded.points)
            kind = np.float32 if self.is_spherical else np.float64
            points = empty((len(rows), len(self.axes) or rows.columns), kind, shared=True)

            def view_chunk(span: tuple[int, int]) -> None:
                block = rows.read(slice(*span))
                block = (block - self.origin) @ self.axes.T if len(self.axes) else block
                points[slice(*span)] = unit_length(block) if self.is_spherical else block

            run(view_chunk, spans(len(rows), 1 + 2**17 // rows.columns))
        return points

    def distances(self, squared: Doubles) -> Doubles:
        """As reported: straight, 1 - cosine, or kilometres over the ground."""
        if self.metric == "cosine":
            return squared / 2
        straight = np.sqrt(squared)
        if self.metric == "geo":
            return 2 * EARTH_RADIUS * np.arcsin((straight / 2).clip(max=1))
        return straight

    def inertia(self, squared: Doubles) -> float:
        return float((self.distances(squared) ** 2 if self.metric == "geo" else squared).sum())

    def _on_sphere(self, features: Features, encoded: Encoded, dataset: Dataset) -> Doubles:
        angles = []
        for place, low, high in ((self.latitude, -90, 90), (1 - self.latitude, -180, 360)):
            name, degrees = features.columns[place].name, encoded.values[:, place]
            for row in np.flatnonzero(encoded.cells.gaps.get(name, ()))[:1]:
                raise InputError(f"{dataset.cell(row, name)}: the place is missing.")
            for row in np.flatnonzero((degrees < low) | (degrees > high))[:1]:
                raise InputError(
                    f"{dataset.cell(row, name)}: {degrees[row]:g} is not from {low} to {high} "
                    "degrees. --geo takes the latitude first."
                )
            angles.append(np.radians(degrees))
        (up, around), across = angles, np.cos(angles[0])
        return np.column_stack([across * np.cos(around), across * np.sin(around), np.sin(up)])


STRAIGHT = View("euclidean", np.zeros(0), np.zeros((0, 0)))


@dataclass(frozen=True)
class Segments:
    view: View
    owners: Indices  # Each centroid's cluster. A merged cluster has several.
    offsets: Doubles  # Added to each centroid's squared distance, to meet a least size.
    won: Doubles  # The rows that each centroid is the mean of.
    means: Doubles  # Of each cluster's scaled rows.
    names: list[str]


def nearest(
    points: NDArray[Any], centroids: Doubles, offsets: Doubles | None
) -> tuple[Labels, Doubles]:
    """Each row's centroid, and the squared distance to it."""
    if offsets is None or not np.ptp(offsets):
        return nearest_centroids(points, centroids)
    # An offset is the same as a height above the rows.
    raised = np.column_stack([centroids, np.sqrt(offsets - offsets.min())])
    blocks = (points[slice(*span)] for span in spans(len(points), 1 + 2**22 // points.shape[1]))
    padded = (np.pad(block, ((0, 0), (0, 1))) for block in blocks)
    labels = np.concatenate([nearest_centroids(block, raised).labels for block in padded])
    return labels, squared_to_own(points, centroids, labels)


def squared_to_own(points: NDArray[Any], centroids: Doubles, labels: Labels) -> Doubles:
    def measure(span: tuple[int, int]) -> Doubles:
        offsets = points[slice(*span)] - centroids[labels[slice(*span)]]
        return np.einsum("ij,ij->i", offsets, offsets)

    return np.concatenate(run(measure, spans(len(points), 1 + 2**17 // points.shape[1])))
