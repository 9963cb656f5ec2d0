"""Silhouettes of a sample, whose distances are worked out once for any number of labellings."""

import numpy as np

from vqtools.engine.rows import Doubles, Labels
from vqtools.model.clustering import squared_distances

_MOST_ROWS = 2000


class Silhouettes:
    def __init__(self, rows: Doubles) -> None:
        """`rows` are in random order, so the first are a fair sample."""
        some = rows[:_MOST_ROWS] - np.median(rows[:_MOST_ROWS], axis=0)
        squared = squared_distances(some, some)
        np.fill_diagonal(squared, 0)
        squared /= squared.max() or 1  # Only ratios matter, and float32 has little range.
        self._distances = np.sqrt(squared.clip(0, out=squared), dtype=np.float32)

    def of(self, labels: Labels) -> Doubles:
        """From -1 to 1: how much nearer a row is to its own cluster than to the next."""
        own = np.unique(labels[: len(self._distances)], return_inverse=True)[1]
        sizes, rows = np.bincount(own), np.arange(len(own))
        if len(sizes) < 2:
            return np.zeros(len(own))
        totals = (self._distances @ np.eye(len(sizes), dtype=np.float32)[own]).astype(float)
        within = totals[rows, own] / (sizes[own] - 1).clip(1)
        totals[rows, own] = np.inf
        between = (totals / sizes).min(axis=1)
        return (between - within) / np.maximum(within, between).clip(1e-300) * (sizes[own] > 1)
