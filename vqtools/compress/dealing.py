"""Shares axes out among subspaces, by what rate-distortion theory says that each will cost."""

import math

import numpy as np

from vqtools.engine.rows import Doubles, Indices


def deal(variances: Doubles, subspaces: int) -> Indices:
    """Each axis in turn goes to the subspace with room that needs fewest bits so far."""
    depth = math.ceil(len(variances) / subspaces)
    bits = np.log1p(variances / water_level(variances, subspaces))
    places, loads = np.full((subspaces, depth), -1), np.zeros(subspaces)
    filled = np.zeros(subspaces, int)
    for axis in np.argsort(-variances, kind="stable"):
        subspace = loads.argmin()
        places[subspace, filled[subspace]] = axis
        filled[subspace] += 1
        loads[subspace] += bits[axis] + 1e-9 if filled[subspace] < depth else np.inf
    return places.ravel()


def water_level(variances: Doubles, subspaces: int) -> float:
    """The error that an ideal code of this size leaves in each Gaussian dimension that it codes."""
    logs = np.log(np.sort(variances)[::-1] + 1e-12)
    levels = (logs.cumsum() - 16 * math.log(2) * subspaces) / np.arange(1, len(logs) + 1)
    return math.exp(levels[levels < logs][-1])
