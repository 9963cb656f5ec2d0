"""Measures a clustering on a sample, and gathers the findings about it."""

from itertools import combinations

import numpy as np

from vqtools.cluster import diagnosis
from vqtools.cluster.diagnosis import Finding
from vqtools.cluster.grouping import Grouping
from vqtools.cluster.noise import beats_noise
from vqtools.cluster.result import Quality
from vqtools.cluster.settings import Settings
from vqtools.data.features import Encoded, Features
from vqtools.engine.fit import kmeans
from vqtools.engine.rows import Doubles, Indices
from vqtools.model.agreement import adjusted_rand, crosstab
from vqtools.model.segments import View
from vqtools.runtime import progress
from vqtools.runtime.parallel import run

_SEEDS = 5
_MOST_REFITTED = 300  # Clusters. With more, a sample has too few rows for each to show anything.


def judge(
    grouping: Grouping,
    members: list[Indices],
    features: Features,
    encoded: Encoded,
    view: View,
    settings: Settings,
) -> tuple[Quality, list[Finding]]:
    sample, choice, k, seed = grouping.sample, grouping.choice, len(members), settings.seed
    rows, labels = sample.rows, grouping.fit.labels[sample.picks]
    findings, quality = list[Finding](), Quality()
    is_refitted = settings.has_centroids and 1 < k <= min(_MOST_REFITTED, len(rows) // 3)
    is_refitted = is_refitted and grouping.is_fresh and bool(np.ptp(rows, axis=0).any())
    with progress.stage("Checking"):
        if choice or is_refitted:
            has_structure = choice.has_structure if choice else beats_noise(rows, k, seed)
            findings += diagnosis.of_structure(has_structure, k)
        if view.metric != "geo" and not features.is_embedding:
            some = encoded.take(sample.picks)
            findings += diagnosis.of_columns(
                features, some.values.astype(float), some.points.astype(float)
            )
        if grouping.is_fresh or len(rows) >= 30 * k:  # A small batch says little of a model.
            findings += diagnosis.of_sizes(members, len(grouping.fit.labels))
        findings += diagnosis.of_strays(grouping.strays)
        if 1 < len(np.unique(labels)) <= min(_MOST_REFITTED, len(rows) // 2):
            each = sample.silhouettes.of(labels)
            silhouette, negative = float(each.mean()), float((each < 0).mean())
            stability = _stability(rows, k, seed) if is_refitted else (None, None)
            quality = Quality(silhouette, negative, *stability)
            if settings.has_centroids:  # A silhouette says nothing of a ring.
                findings += diagnosis.of_separation(silhouette, negative)
            if quality.stability is not None:
                findings += diagnosis.of_stability(quality.stability, quality.inertia_spread or 0)
        if settings.has_centroids and len(rows) >= 100 and not features.is_embedding:
            findings += diagnosis.of_shapes(rows, labels, seed)
    return quality, findings


def _stability(rows: Doubles, k: int, seed: int) -> tuple[float, float]:
    fits = run(lambda n: kmeans(rows, k, seed=seed + n, tol=3e-4, drop_empty=True), range(_SEEDS))
    agreements = [adjusted_rand(crosstab(a.labels, b.labels)) for a, b in combinations(fits, 2)]
    inertias = [fit.inertia for fit in fits]
    return float(np.mean(agreements)), float(np.ptp(inertias) / (min(inertias) or 1))
