"""What `find_outliers` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.data.dataset import Dataset
from vqtools.engine.rows import Doubles, Labels
from vqtools.model import Fit, Model
from vqtools.model.fitted import Clustering
from vqtools.model.oddities import Oddities
from vqtools.outliers.reasons import Evidence, explain
from vqtools.outliers.thresholds import apart_from_reference, apart_from_rest


class Flag(NamedTuple):
    row: int
    id: str | None
    score: float
    reason: str


@dataclass(frozen=True)
class Outliers:
    score: Doubles
    outlier: NDArray[np.bool_]
    cluster: Labels
    threshold: float
    percentile: float | None  # None if the threshold was given.
    oddities: Oddities
    id_column: str | None
    clustering: Clustering = field(repr=False)
    data: Dataset = field(repr=False)
    _source: Fit | Model = field(repr=False)
    _faults: Labels | None = field(repr=False)  # How many each row has.
    _evidence: Evidence = field(repr=False)
    _sample: NDArray[Any] = field(repr=False)

    @property
    def rows(self) -> int:
        return len(self.score)

    @property
    def flagged(self) -> int:
        return len(self._evidence.rows)

    @property
    def missing(self) -> dict[str, int]:
        """Cells that were filled in, by column."""
        return self.oddities.missing

    @property
    def has_reference(self) -> bool:
        return isinstance(self._source, Model)

    @property
    def model(self) -> Model:
        """Of the reference or, if there was none, of the data."""
        return self._source if isinstance(self._source, Model) else self._source.model

    @cached_property
    def reason(self) -> NDArray[np.object_]:
        """Text for flagged rows, None for the others."""
        reason = np.empty(self.rows, object)
        reason[self._evidence.rows] = explain(self._evidence, self.clustering, self.data)
        return reason

    @cached_property
    def apart(self) -> int:
        """How many rows stand apart from ordinary data, and are not just its tail."""
        sound = self.score if self._faults is None else self.score[self._faults == 0]
        if isinstance(self._source, Model):
            return self.rows - len(sound) + apart_from_reference(sound, self._source.scores)
        return self.rows - len(sound) + apart_from_rest(sound)

    def points(self, count: int) -> tuple[Doubles, Doubles]:
        """As they are measured: a sample of all rows, and up to `count` of the worst flagged."""
        return self._sample.astype(float), self._worst(count).encoded.points.astype(float)

    def _worst(self, count: int) -> Evidence:
        return self._evidence.take(np.argsort(-self._evidence.score, kind="stable")[:count])

    def worst(self, count: int = 5) -> list[Flag]:
        """The flagged rows that score highest."""
        some = self._worst(count)
        ids = self.data.typed(self.id_column, some.rows) if self.id_column else [None] * count
        reasons = explain(some, self.clustering, self.data)
        return list(map(Flag, some.rows.tolist(), ids, some.score.tolist(), reasons))
