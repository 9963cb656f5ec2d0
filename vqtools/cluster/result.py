"""What `segment` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from vqtools.cluster.choosing_k import Trial
from vqtools.cluster.diagnosis import Finding
from vqtools.cluster.profiles import Profile
from vqtools.data.dataset import Dataset
from vqtools.data.features import Features, Mask
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.model import Model
from vqtools.model.oddities import Oddities
from vqtools.model.segments import View


@dataclass(frozen=True)
class Quality:
    """Of a sample. Each is None where it has no meaning, as for one cluster."""

    silhouette: float | None = None
    negative_silhouette: float | None = None  # The share of rows that have one.
    stability: float | None = None  # The mean ARI between seeds.
    inertia_spread: float | None = None  # Between seeds, as a share of the least.


@dataclass(frozen=True)
class Segmentation:
    cluster: Labels  # -1 is DBSCAN's noise.
    distance: Doubles
    trimmed: Mask | None
    inertia: float
    reason: str | None  # Why this k, if it was chosen.
    trials: list[Trial]
    profiles: list[Profile]
    quality: Quality
    findings: list[Finding]
    validation: list[dict[str, Any]]
    oddities: Oddities
    id_column: str | None
    errors: Doubles = field(repr=False)  # At each iteration of the fit, if there was a plain one.
    sample: tuple[Indices, Doubles] = field(repr=False)  # Random rows, and their points.
    features: Features = field(repr=False)
    view: View = field(repr=False)
    data: Dataset = field(repr=False)
    _make_model: Callable[[], Model] = field(repr=False)

    @property
    def k(self) -> int:
        return len(self.profiles)

    @property
    def rows(self) -> int:
        return len(self.cluster)

    @property
    def sizes(self) -> list[int]:
        return [profile.size for profile in self.profiles]

    @property
    def names(self) -> list[str]:
        return [profile.name for profile in self.profiles]

    @property
    def noise(self) -> int:
        return self.rows - sum(self.sizes)

    @property
    def structure(self) -> bool:
        """False if the clusters are no better than cuts through noise."""
        return all(finding.kind != "no structure" for finding in self.findings)

    @cached_property
    def model(self) -> Model:
        return self._make_model()
