"""Describes each cluster by what sets it apart, in the user's units."""

import numpy as np

from vqtools.data.column import CATEGORY_WEIGHT
from vqtools.data.features import Features
from vqtools.engine.rows import Doubles, Indices


def describe(features: Features, centroids: Doubles, sizes: Indices) -> list[str]:
    """Such as "high income (86), region north (95%)"."""
    by_cluster = _traits(features, centroids, sizes)
    return [
        _phrase([f"{words}{figure}" for words, figure in traits], features, n)
        for n, traits in enumerate(by_cluster)
    ]


def short_names(features: Features, centroids: Doubles, sizes: Indices) -> list[str]:
    """Such as "high income, low spending". Clusters that would share one get their figures too."""
    by_cluster = _traits(features, centroids, sizes)
    names = [
        _phrase([words for words, _ in traits], features, n) for n, traits in enumerate(by_cluster)
    ]
    longer = describe(features, centroids, sizes)
    return distinct(
        [full if names.count(name) > 1 else name for name, full in zip(names, longer, strict=True)]
    )


def distinct(names: list[str]) -> list[str]:
    return [f"{name} [{n}]" if names.count(name) > 1 else name for n, name in enumerate(names)]


def _phrase(traits: list[str], features: Features, number: int) -> str:
    return ", ".join(traits) or (f"group {number}" if features.is_embedding else "near the average")


def _traits(features: Features, centroids: Doubles, sizes: Indices) -> list[list[tuple[str, str]]]:
    """For each cluster, up to three things that set it apart, each with its figure."""
    if features.is_embedding:
        return [[] for _ in centroids]
    shares = (sizes + 1e-9) / (sizes + 1e-9).sum()
    offsets = centroids - shares @ centroids
    values = centroids * features.spread + features.center
    overall = shares @ values
    apart = np.add.reduceat(offsets**2, features.starts, axis=1)
    slight = (shares @ apart).sum() / apart.shape[1] / 8

    def trait(cluster: int, number: int) -> tuple[str, str]:
        column, start = features.named[number], features.starts[number]
        value, is_above = values[cluster, start], offsets[cluster, start] > 0
        if column.counts:
            return f"{'common' if is_above else 'rare'} {column.name}", ""
        if column.categories:
            place = offsets[cluster, start : start + column.width - 1].argmax()
            share = values[cluster, start + place] / CATEGORY_WEIGHT
            return f"{column.name} {column.label(int(place))}", f" ({share:.0%})"
        spelled = column.spelled(column.number_of(value), column.number_of(overall[start]))
        words = ("early", "late") if column.date_order else ("low", "high")
        return f"{words[int(is_above)]} {column.name}", f" ({spelled})" * (features.scale != "l2")

    return [
        [
            trait(cluster, number)
            for number in np.argsort(-parts, kind="stable")[:3]
            if parts[number] > max(parts.max() / 6, slight)
        ]
        for cluster, parts in enumerate(apart)
    ]
