"""The robust score: how far a row lies from its nearest anchor."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.rows import Doubles, Rows
from vqtools.engine.stack import is_in_files
from vqtools.model.kernels import MODULE
from vqtools.runtime.executor import spread
from vqtools.runtime.parallel import spans
from vqtools.runtime.workspace import empty


@dataclass(frozen=True)
class Anchors:
    """Their score is `gain` times the least of squared distance plus offset, eased under `cap`."""

    places: Doubles
    offsets: Doubles
    gain: float = 1.0
    cap: float | None = None


@dataclass(frozen=True)
class Scorer:
    """Rows are measured at `(point - origin) / units @ mixing`."""

    origin: Doubles
    units: Doubles
    mixing: Doubles  # Empty if features are left unmixed.
    anchors: list[Anchors]  # The set that finds a row farthest decides.
    cells: Doubles  # Centroids of many small clusters, as points.

    def score(self, points: NDArray[Any]) -> Doubles:
        """The same bits for a row, whatever rows it comes with. `points` must be finite."""
        rows, scores = Rows.of(points), empty(len(points))
        parts = [
            (span, rows.between(*span)) for span in spans(len(rows), 64 + 2**19 // rows.columns)
        ]

        def take(part: tuple[tuple[int, int], Rows], found: Doubles) -> None:
            scores[slice(*part[0])] = found

        spread(lambda part: self._score(part[1]), parts, take, far=is_in_files(points))
        return scores

    def _score(self, rows: Rows) -> Doubles:
        from vqtools.engine.kernel_step import aligned, source_of
        from vqtools.native.target import current_target

        packed, tile, scores = self._packed, current_target().tile, np.empty(len(rows))
        block = np.zeros((tile, len(packed.origin)))
        columns = aligned((2, len(packed.origin), tile), np.float32)
        MODULE.load().score(source_of(rows), packed, block, columns, scores)
        # Or it would rank rows that lie right on an anchor.
        scores[scores < 1e-6 * packed.unit * math.sqrt(len(self.origin))] = 0
        return scores

    @cached_property
    def precision(self) -> Doubles:
        """Mixed features have the squared length `offset @ precision @ offset`."""
        return self.mixing @ self.mixing.T / self.units / self.units[:, None]

    def blame(self, offsets: Doubles) -> Doubles:
        """Each feature's part in the squared length of each of `offsets`."""
        return offsets * (offsets @ self.precision if len(self.mixing) else offsets / self.units**2)

    @cached_property
    def _packed(self) -> Any:
        from vqtools.engine.kernels.layout import pad
        from vqtools.model.kernels.layout import Packed

        # float32 has little range, so the kernel works on lengths near 1.
        first = self.anchors[0]
        length = max(np.abs(first.places).max(), math.sqrt(first.offsets.max()))
        scale = 2.0 ** min(-math.frexp(length)[1], 400)
        # The last anchor of a set is repeated to make up a four.
        fours = [np.arange(-len(s.offsets) % 4 + len(s.offsets)) for s in self.anchors]
        sets = list(zip(self.anchors, fours, strict=True))
        places = np.concatenate([s.places.take(picks, 0, mode="clip") for s, picks in sets])
        offsets = np.concatenate([s.offsets.take(picks, mode="clip") for s, picks in sets])
        typical = float(np.sort(self.units)[len(self.units) // 2])
        return Packed(
            origin=pad(self.origin[None])[0],
            scale=scale / typical,
            factors=pad(typical / self.units[None])[0].astype(np.float32),
            mixing=_in_fours(pad(self.mixing).T),
            places=_in_fours(places * scale),
            offsets=(offsets * scale * scale).astype(np.float32),
            ends=np.cumsum([len(picks) // 4 for picks in fours]),
            gains=np.array([s.gain for s in self.anchors], np.float32),
            caps=np.array([(s.cap or math.inf) * scale * scale for s in self.anchors], np.float32),
            unit=1 / scale,
        )


def _in_fours(vectors: Doubles) -> NDArray[np.float32]:
    count, width = vectors.shape
    return np.ascontiguousarray(vectors.reshape(count // 4, 4, width).swapaxes(1, 2), np.float32)
