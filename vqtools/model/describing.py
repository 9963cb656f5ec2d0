"""Describes each cluster by what sets it apart, in the user's units."""

import numpy as np

from vqtools.data.column import CATEGORY_WEIGHT
from vqtools.data.features import Features
from vqtools.engine.rows import Doubles, Indices


def describe(features: Features, centroids: Doubles, sizes: Indices) -> list[str]:
    """Such as "high income (86), region north"."""
    if features.is_embedding:
        return [f"vectors of group {number}" for number in range(len(centroids))]
    shares = (sizes + 1e-9) / (sizes + 1e-9).sum()
    offsets = centroids - shares @ centroids
    values = centroids * features.spread + features.center
    overall = shares @ values
    apart = np.add.reduceat(offsets**2, features.starts, axis=1)
    slight = (shares @ apart).sum() / apart.shape[1] / 8

    def trait(cluster: int, number: int) -> str:
        column, start = features.named[number], features.starts[number]
        value, is_above = values[cluster, start], offsets[cluster, start] > 0
        if column.counts:
            return f"{'common' if is_above else 'rare'} {column.name}"
        if column.categories:
            place = offsets[cluster, start : start + column.width - 1].argmax()
            share = values[cluster, start + place] / CATEGORY_WEIGHT
            return f"{column.name} {column.categories[place] or 'missing'} ({share:.0%})"
        spelled = column.spelled(column.number_of(value), column.number_of(overall[start]))
        words = ("early", "late") if column.date_order else ("low", "high")
        return f"{words[int(is_above)]} {column.name}" + f" ({spelled})" * (features.scale != "l2")

    return [
        ", ".join(
            trait(cluster, number)
            for number in np.argsort(-parts, kind="stable")[:3]
            if parts[number] > max(parts.max() / 4, slight)
        )
        or "near the average"
        for cluster, parts in enumerate(apart)
    ]
