"""The directions in which rows vary most."""

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.rows import Doubles


def principal_axes(centred: NDArray[np.float32], most: int, rng: np.random.Generator) -> Doubles:
    """Orthonormal columns. They need only be roughly the best, so wide rows are sketched first."""
    basis = None
    if centred.shape[1] > 1.6 * most:
        guess = rng.standard_normal((centred.shape[1], most), np.float32)
        basis = np.linalg.qr((centred.T @ (centred @ guess)).astype(np.float64))[0]
        centred = centred @ basis.astype(np.float32)
    turn = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, ::-1][:, :most]
    return turn if basis is None else basis @ turn
