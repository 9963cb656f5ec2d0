"""Calibrates a clustering on rows that it did not see, which makes it a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from vqtools.engine.fit import nearest_centroids
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.engine.stack import some_rows
from vqtools.model.census import Counter, Yardstick
from vqtools.model.clustering import labels_if_unseen, textbook_centroids
from vqtools.model.fitted import Clustering, Model
from vqtools.model.reference import Reference
from vqtools.model.timeline import FEWEST_STRETCHES, Timeline, times_of
from vqtools.runtime import progress
from vqtools.runtime.blas import own_threads
from vqtools.runtime.parallel import run

_MOST_KEPT_SCORES = 20_001


class Fit:
    """A clustering of a reference. Its calibration is worked out only if `model` is asked for."""

    def __init__(self, reference: Reference, clustering: Clustering | None = None) -> None:
        self.dataset, self.encoded = reference.dataset, reference.encoded
        self.clustering, self._reference = clustering or reference.clustering(), reference
        self._picks, self._usable = reference.picks, reference.usable

    @cached_property
    def scored(self) -> tuple[Labels, Doubles]:
        return self.clustering.score(self.encoded, self.dataset)

    @cached_property
    def model(self) -> Model:
        clustering, features = self.clustering, self.clustering.features
        timeline, stretches = None, None
        if self._reference.fitting.time:
            timed = times_of(self.dataset, self._reference.fitting.time)
            timeline, stretches = Timeline.of(self._reference.fitting.time, timed)
        with own_threads(None), progress.stage("Calibrating"):
            cluster, score = self._clusters_if_unseen(), self._scores_if_unseen(stretches)
        ordered = np.sort(score[self._usable])
        ranks = np.linspace(0, len(ordered) - 1, min(len(ordered), _MOST_KEPT_SCORES))
        kept = ordered[ranks.round().astype(int)]
        cells = self.encoded.cells
        yardstick = Yardstick.of(features, self.encoded.values, features.gaps_in(cells), kept)
        # A category that occurs once would have been new to the other rows.
        once = {name: (np.bincount(codes) == 1)[codes] for name, codes in cells.codes.items()}
        encoded = replace(self.encoded, cells=replace(cells, novel=once))
        count = 1 if stretches is None else int(stretches.max()) + 1
        counter = Counter(features, yardstick, clustering.k)
        census = counter.count(encoded, cluster, score, stretches, count)
        parts = features, clustering.centroids, clustering.scorer, clustering.segments
        return Model(*parts, kept, yardstick, census, timeline)

    def _clusters_if_unseen(self) -> Labels:
        clustering, cluster = self.clustering, self.scored[0].copy()
        segments, rows = clustering.segments, self.encoded.take(self._picks)
        if segments and segments.offsets.any():  # Its sizes were set, and not won.
            return cluster
        is_sampled = clustering.scorer and not segments
        sizes = np.bincount(
            cluster[self._picks if is_sampled else self._usable], minlength=clustering.k
        )
        points = clustering.view.of(clustering.features, rows, self.dataset).astype(float)
        cluster[self._picks] = labels_if_unseen(points, clustering.centroids, sizes)
        return cluster

    def _scores_if_unseen(self, stretches: Indices | None) -> Doubles:
        """Each fitted row is scored by a fit to the other folds."""
        seen, points, picks = self.scored[1], self.encoded.points, self._picks
        count = min(10 if len(picks) < 1000 else 4, len(picks))
        folds = np.full(len(seen), -1, np.int8)
        if stretches is not None and stretches.max() >= FEWEST_STRETCHES:
            # A row's neighbours in time would give it away, so they are held out with it.
            folds[self._usable] = (stretches // (1 + stretches.max() // 16) % count)[self._usable]
        elif self.clustering.scorer:
            folds[picks] = np.arange(len(picks)) % count
        else:
            shuffled = np.random.default_rng(self._reference.seed).permutation(len(seen)) % count
            folds[self._usable] = shuffled[self._usable]
        unseen = seen.copy()

        def score_fold(fold: int) -> None:
            held, rest = np.flatnonzero(folds == fold), picks[folds[picks] != fold]
            if len(held) and len(rest):
                score = self._refit(folds, fold)
                unseen[held] = _carried_over(
                    score(some_rows(points, held)), score(points[rest]), seen[rest]
                )

        run(score_fold, range(count))
        # A row with several copies would have been seen anyway, and they must go on scoring alike.
        held = np.flatnonzero(folds >= 0)
        _, kinds, copies = np.unique(seen[held], return_inverse=True, return_counts=True)
        common = held[copies[kinds] >= max(3, len(held) // 2000)]
        unseen[common] = seen[common]
        return unseen

    def _refit(self, folds: np.ndarray, fold: int) -> Callable[[Any], Doubles]:
        """The score, fitted again without one fold."""
        if self.clustering.scorer:
            return self._reference.scorer_of(
                self._reference.sample[folds[self._picks] != fold]
            ).score
        rest, first = (
            some_rows(self.encoded.points, (folds != fold) & (folds >= 0)),
            self.clustering.centroids,
        )
        # With many rows, a fresh start would differ by its local optimum and not by its rows.
        start: Any = first if len(rest) > 500 * len(first) else "k-means++"
        centroids = textbook_centroids(rest, len(first), self._reference.seed, start)
        return lambda points: np.sqrt(nearest_centroids(points, centroids).squared_distances)


def _carried_over(scores: Doubles, own: Doubles, final: Doubles) -> Doubles:
    """Scores from one fit, on the scale of another. `own` and `final` are of rows that both saw."""
    own, final = np.sort(own), np.sort(final)
    last = round(0.97 * (len(own) - 1))  # The few rows above are too noisy to go by.
    beyond = scores * (final[last] / own[last] if own[last] and final[last] else 1)
    return np.where(scores > own[last], beyond, np.interp(scores, own, final))
