"""Fills gaps with what suits the rest of the row.

The column's median would often be odd in that row, and the flags would all go to rows with gaps.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqtools.data.features import Mask
from vqtools.engine.rows import Doubles
from vqtools.model.clustering import squared_distances
from vqtools.model.scoring import Scorer
from vqtools.runtime.parallel import run, spans

_DONORS = 512


def borrow_from_neighbours(sample: Doubles, gaps: dict[int, Mask]) -> None:
    """Before there is a model, each gap takes the value of a like row. Changes `sample`."""
    if not gaps:
        return
    centred = sample - np.median(sample, axis=0)
    for feature, is_gap in gaps.items():
        donors = np.flatnonzero(~is_gap)
        donors = donors[:: 1 + len(donors) // _DONORS]
        if len(donors) and is_gap.any():
            others = centred[donors]
            others[:, feature] = 0
            nearest = squared_distances(others, centred[is_gap]).argmin(axis=0)
            sample[is_gap, feature] = sample[donors[nearest], feature]


def fill_from_cells(points: NDArray[Any], gaps: dict[int, Mask], scorer: Scorer) -> None:
    """Each gap takes the value that brings its row closest to a cell. Changes `points`."""
    cells = (scorer.cells - scorer.origin) / scorer.units

    def fill_chunk(span: tuple[int, int]) -> None:
        is_gap = np.zeros((span[1] - span[0], points.shape[1]), bool)
        for feature, mask in gaps.items():
            is_gap[:, feature] = mask[slice(*span)]
        rows = np.flatnonzero(is_gap.any(axis=1))
        is_gap, given = is_gap[rows], points[span[0] + rows].astype(float)
        known = np.where(is_gap, 0, (given - scorer.origin) / scorer.units)
        nearest = scorer.cells[(~is_gap @ (cells**2).T - 2 * known @ cells.T).argmin(axis=1)]
        offsets = np.where(is_gap, 0, given - nearest)
        for feature in [*gaps] * 2 if len(scorer.mixing) else ():
            pull, own = scorer.precision[feature], is_gap[:, feature]
            offsets[own, feature] -= (offsets[own] * pull).sum(axis=1) / pull[feature]
        points[span[0] + rows] = np.where(is_gap, nearest + offsets, given)

    run(fill_chunk, spans(len(points), 1 + 2**18 // points.shape[1]))
