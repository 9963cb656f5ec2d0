"""Fills gaps with what suits the rest of the row.

The column's median would often be odd in that row, and the flags would all go to rows with gaps.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.data.features import Mask
from vqtools.engine.rows import Doubles, Indices
from vqtools.model.scoring import Scorer
from vqtools.runtime.parallel import run, spans

_DONORS = 512


def borrow_from_neighbours(sample: Doubles, gaps: dict[int, Mask]) -> None:
    """Before there is a model, gaps take the values of a like row with few. Changes `sample`."""
    is_gap = _gap_matrix(gaps, slice(0, len(sample)), sample.shape[1])
    counts, middle = is_gap.sum(axis=1), np.median(sample, axis=0)
    fewest = np.flatnonzero(counts <= np.sort(counts)[min(len(counts) // 4, _DONORS)])
    donors = sample[fewest[:_DONORS]]
    nearest = _nearest_by_known(sample - middle, is_gap, donors - middle)
    sample[is_gap] = donors[nearest][is_gap]


def fill_from_cells(points: NDArray[Any], gaps: dict[int, Mask], scorer: Scorer) -> None:
    """Each gap takes the value that brings its row closest to a cell. Changes `points`."""
    cells = (scorer.cells - scorer.origin) / scorer.units

    def fill_chunk(span: tuple[int, int]) -> None:
        is_gap = _gap_matrix(gaps, slice(*span), points.shape[1])
        rows = np.flatnonzero(is_gap.any(axis=1))
        is_gap, given = is_gap[rows], points[span[0] + rows].astype(float)
        nearest = scorer.cells[
            _nearest_by_known((given - scorer.origin) / scorer.units, is_gap, cells)
        ]
        offsets = np.where(is_gap, 0, given - nearest)
        for feature in [*gaps] * 2 if len(scorer.mixing) else ():
            pull, own = scorer.precision[feature], is_gap[:, feature]
            offsets[own, feature] -= (offsets[own] * pull).sum(axis=1) / pull[feature]
        points[span[0] + rows] = np.where(is_gap, nearest + offsets, given)

    run(fill_chunk, spans(len(points), 1 + 2**18 // points.shape[1]))


def _gap_matrix(gaps: dict[int, Mask], rows: slice, width: int) -> Mask:
    is_gap = np.zeros((rows.stop - rows.start, width), bool)
    for feature, mask in gaps.items():
        is_gap[:, feature] = mask[rows]
    return is_gap


def _nearest_by_known(rows: Doubles, is_gap: Mask, others: Doubles) -> Indices:
    return (~is_gap @ (others**2).T - 2 * np.where(is_gap, 0, rows) @ others.T).argmin(axis=1)
