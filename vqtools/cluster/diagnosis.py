"""The ways in which a clustering fails silently, each with its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from vqtools.cluster.choosing_k import fewest
from vqtools.data.dataset import listed
from vqtools.data.features import Features
from vqtools.engine.rows import Doubles, Indices, Labels
from vqtools.model.agreement import crosstab
from vqtools.model.clustering import rough_clustering, squared_distances, touching_groups

MOST_SHOWN = 10  # Rows.


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    remedy: str
    rows: list[int] = field(default_factory=list)  # Some of those that it is about.


def of_columns(features: Features, values: Doubles, scaled: Doubles) -> Iterator[Finding]:
    """Both are of a sample."""
    columns = features.named
    variances = np.add.reduceat(scaled.var(axis=0), features.starts)
    shares = variances / (variances.sum() or 1)
    # A rare category has little variance by design, and is not drowned.
    is_number = np.array([not column.categories for column in columns])
    order = np.argsort(-shares * is_number, kind="stable")[: is_number.sum()]
    ranked = shares[order][shares[order] > 0]
    for count in range(1, min(4, len(ranked))):
        if (
            ranked[:count].sum() > (0.75 if count == 1 else 0.95)
            and ranked[count - 1] > 10 * ranked[count]
        ):
            names = listed([columns[number].name for number in order[:count]])
            yield Finding(
                "dominant column",
                f"{ranked[:count].sum():.0%} of the distance comes from {names} alone.",
                "Use --scale standard, or a lower --weight or --log there.",
            )
            break
    skewed = [
        column.name
        for column, start in zip(columns, features.starts, strict=True)
        if not (column.categories or column.log_unit) and _wants_logarithm(values[:, start])
    ]
    if skewed:
        yield Finding(
            "skew",
            f"A long tail in {listed(skewed)} squeezes most rows together.",
            f'Pass --log "{",".join(skewed)}".' if features.columns else "Take their logarithms.",
        )
    one_hot = [number for number, column in enumerate(columns) if column.width > 1]
    if shares[one_hot].sum() > 0.5:
        yield Finding(
            "one-hot",
            f"{shares[one_hot].sum():.0%} of the distance comes from categories "
            f"({listed([columns[number].name for number in one_hot])}), which clusters repeat.",
            "Give them a lower --weight, or --validate them instead.",
        )


def _wants_logarithm(values: Doubles) -> bool:
    """A small, far group skews a column too, but a logarithm does little for that."""
    if values.min() < 0 or not np.ptp(values) or _skew(values / values.max()) < 2:
        return False
    logs = np.log(values + np.quantile(values[values > 0], 0.02))
    return abs(_skew(logs)) < _skew(values / values.max()) / 3


def _skew(values: Doubles) -> float:
    centred = values - values.mean()
    return float((centred**2 * centred).mean() / centred.var() ** 1.5)


def of_sizes(members: list[Indices], count: int) -> Iterator[Finding]:
    sizes, k = np.array([len(rows) for rows in members]), len(members)
    if len(tiny := np.flatnonzero(sizes < fewest(count, k)).tolist()):
        told = listed([f"cluster {number} has {sizes[number]:,}" for number in tiny])
        yield Finding(
            "tiny clusters",
            f"Of {count:,} rows, {told}. Such rows are often errors.",
            "Check them, or pass --min-size or --trim.",
            [row for number in tiny[::-1] for row in members[number][:MOST_SHOWN].tolist()][
                : 2 * MOST_SHOWN
            ],
        )
    if k > 1 and sizes.max() > 0.92 * count:
        yield Finding(
            "giant cluster",
            f"Cluster {sizes.argmax()} has {sizes.max() / count:.1%} of the rows.",
            "Try --log on skewed columns, --min-size, or --split.",
        )


def of_strays(strays: Indices) -> Iterator[Finding]:
    if len(strays):
        yield Finding(
            "stray rows",
            f"{len(strays):,} of the rows lay so far out that they were left out of the fit. Each "
            "is in its nearest cluster.",
            "Check them with vqtools outliers, or give -k to fit every row.",
            strays[:MOST_SHOWN].tolist(),
        )


def of_structure(has_structure: bool, k: int) -> Iterator[Finding]:
    if not has_structure:
        cut = f"these {k} clusters are no tighter than cuts through noise"
        yield Finding(
            "no structure",
            f"There is no cluster structure: {cut if k > 1 else 'the rows are one mass'}.",
            "Choose other --columns, or a wider --k-range. Cuts (-k) can still serve as bands.",
        )


def of_separation(silhouette: float, negative: float) -> Iterator[Finding]:
    if silhouette < 0.25 or negative > 0.1:
        yield Finding(
            "weak separation",
            f"The clusters overlap: the mean silhouette is {silhouette:.2f}, and {negative:.1%} of "
            "rows have a negative one, so lie nearer to another cluster.",
            "Use fewer --columns, or --pca. Treat the borders as soft.",
        )


def of_stability(agreement: float, spread: float) -> Iterator[Finding]:
    if agreement < 0.85:
        yield Finding(
            "unstable",
            f"Other seeds give other clusters: they agree at ARI {agreement:.2f}, and their "
            f"inertias differ by {spread:.1%}.",
            "Try another -k, and keep a result with --save-model.",
        )


def of_shapes(rows: Doubles, labels: Labels, seed: int) -> Iterator[Finding]:
    """Finds groups with gaps between them, of any shape, and checks that clusters follow them."""
    if (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0).min() < 30:
        return  # A column of a few values makes bands, which mean nothing.
    rows = rows - np.median(rows, axis=0)
    cells, of_row = rough_clustering(rows, min(64, len(rows) // 8), seed)
    groups = touching_groups(rows, cells, of_row)[of_row]
    table = crosstab(groups, labels)
    large = np.flatnonzero(table.sum(axis=1) >= 0.05 * len(rows))
    table = table[large]
    has_part = table > 0.1 * table.sum(axis=1, keepdims=True)
    is_cut, is_mixed = has_part.sum(axis=1) > 1, has_part.sum(axis=0) > 1

    def is_hollow(own: Doubles) -> bool:
        """No row is near its mean, although it lies in few dimensions."""
        squared = squared_distances(own.mean(axis=0)[None], own)[0]
        reach = np.sort(squared_distances(own[:50], own), axis=1)[:, min(5, len(own) - 1)]
        return bool(np.quantile(squared, 0.01) > 3 * np.median(reach))

    is_bent = any(is_hollow(rows[groups == group]) for group in large[is_cut])
    # Groups that only lie side by side are mixed by a k that is too small, but not cut as well.
    if is_bent or has_part[is_cut][:, is_mixed].any():
        yield Finding(
            "shapes",
            "The clusters cut across rings, chains or long bands, which k-means cannot follow.",
            "Try --method dbscan or --method spectral.",
        )
