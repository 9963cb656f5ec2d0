"""The scoring kernel against float64 NumPy. tests/native runs this on other targets too."""

import numpy as np
import pytest
from support import squared_distances

from vqtools.model.scoring import Anchors, Scorer


@pytest.mark.parametrize("columns", [1, 4, 7, 33])
@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize(("dtype", "unit"), [("f8", 1e-60), ("f8", 1e60), ("f4", 1), ("i2", 100)])
def test_scores_match_numpy(columns, is_mixed, dtype, unit):
    rng = np.random.default_rng(columns)
    x = ((rng.normal(size=(columns, 203)) + 100) * unit).astype(dtype).T
    origin, units = np.full(columns, 100.0 * unit), rng.uniform(0.5, 2, columns)
    mixing = rng.normal(size=(columns, columns) if is_mixed else (0, 0))
    sets = [
        Anchors(rng.normal(size=(count, columns)) * unit, rng.random(count) * unit**2, gain, cap)
        for count, gain, cap in ((5, 1, None), (1, 0.5, None), (8, 2, 2 * columns * unit**2))
    ]
    rows = (x - origin) / units @ (mixing if is_mixed else np.eye(columns))
    expected = []
    for anchors in sets:
        squared = (squared_distances(rows, anchors.places) + anchors.offsets).min(
            axis=1
        ) * anchors.gain
        expected.append(squared / (1 + (squared / (anchors.cap or np.inf)) ** 4) ** 0.25)
    scorer = Scorer(origin, units, mixing, sets, origin[None])
    for points in (x, np.ascontiguousarray(x)):
        np.testing.assert_allclose(scorer.score(points) ** 2, np.max(expected, axis=0), rtol=1e-4)
