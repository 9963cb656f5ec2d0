"""Tests whether clusters differ in columns that they were not made from."""

from typing import Any

import numpy as np
from scipy import stats

from vqtools.data.dataset import Dataset
from vqtools.data.encoding import labelled
from vqtools.data.numbers import read_numbers
from vqtools.engine.rows import Doubles, Labels
from vqtools.errors import InputError
from vqtools.model.agreement import adjusted_rand, crosstab

_MOST_CODES = 20  # Whole numbers with no more values may be categories.
_MOST_CATEGORIES, _MOST_STEPS = 10_000, 200
_EVENTS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], 1.0) | {"": np.nan}
_EVENTS |= dict.fromkeys(["0", "0.0", "false", "f", "no", "n"], 0.0)

Test = dict[str, Any]


def validate(dataset: Dataset, names: list[str], labels: Labels) -> list[Test]:
    """One column, or a duration and an event. Rows with a gap, and noise, are left out."""
    if len(names) == 2:
        return [_survival(dataset, *names, labels=labels)]
    (name,) = names
    tests, values = [], read_numbers(dataset, [name]).get(name)
    if values is None:
        found = labelled(dataset.table[name])
        if len(found.names) > min(_MOST_CATEGORIES, max(len(dataset) // 2, 2)):
            raise InputError(
                f'{dataset.name}: "{name}" has too many different values to be tested.'
            )
        codes = np.where(np.equal(found.names, "")[found.codes], np.nan, found.codes)
        return [_chi_squared(name, *_usable(dataset, name, labels, codes))]
    labels, values = _usable(dataset, name, labels, values)
    tests.append(_anova(name, labels, values))
    if (values % 1 == 0).all() and len(np.unique(values)) <= _MOST_CODES:
        tests.append(_chi_squared(name, labels, values))
    return tests


def _usable(dataset: Dataset, name: str, labels: Labels, *columns: Doubles) -> list[Any]:
    is_usable = (labels >= 0) & ~np.isnan(columns).any(axis=0)
    if not is_usable.any():
        raise InputError(f'{dataset.name}: the column "{name}" has no values to test.')
    return [labels[is_usable], *(column[is_usable] for column in columns)]


def _anova(name: str, labels: Labels, values: Doubles) -> Test:
    sizes = np.bincount(labels)
    means, groups = np.bincount(labels, values) / sizes.clip(1), np.count_nonzero(sizes)
    between, within = sizes @ (means - values.mean()) ** 2, ((values - means[labels]) ** 2).sum()
    statistic, p_value = None, 1.0
    if 1 < groups < len(values) and np.ptp(values):
        statistic = (
            float(between / (groups - 1) / within * (len(values) - groups)) if within else None
        )
        p_value = stats.f.sf(statistic, groups - 1, len(values) - groups) if within else 0.0
    return _test(name, "anova", labels, statistic, p_value) | {
        "explained": float(between / (between + within)) if np.ptp(values) else 0.0,
        "means": [mean if size else None for mean, size in zip(means.tolist(), sizes, strict=True)],
    }


def _chi_squared(name: str, labels: Labels, values: Doubles) -> Test:
    clusters, codes = (np.unique(each, return_inverse=True)[1] for each in (labels, values))
    table = crosstab(clusters, codes)
    found = stats.chi2_contingency(table, correction=False)
    strength = (found.statistic / len(labels) / max(min(table.shape) - 1, 1)) ** 0.5
    test = _test(name, "chi-squared", labels, float(found.statistic), found.pvalue)
    return test | {"cramers_v": float(strength), "ari": adjusted_rand(table)}


def _survival(dataset: Dataset, duration: str, event: str, *, labels: Labels) -> Test:
    times = read_numbers(dataset, [duration], required=True)[duration]
    found = labelled(dataset.table[event])
    events = np.array([_EVENTS.get(name, -1.0) for name in found.names])[found.codes]
    for name, is_bad, cause in (
        (duration, times < 0, "a duration cannot be negative"),
        (event, events < 0, "an event is 1 or 0, true or false, or yes or no"),
    ):
        for row in np.flatnonzero(is_bad)[:1]:
            raise InputError(f"{dataset.cell(row, name)}: {cause}.")
    labels, times, events = _usable(dataset, duration, labels, times, events)
    curves = []
    for cluster in np.unique(labels).tolist():
        own = labels == cluster
        curve = stats.ecdf(stats.CensoredData.right_censored(times[own], events[own] == 0)).sf
        steps = np.unique(np.linspace(0, len(curve.quantiles) - 1, _MOST_STEPS).round().astype(int))
        halved = curve.quantiles[curve.probabilities <= 0.5 + 1e-12]
        curves.append(
            {
                "cluster": cluster,
                "events": int(events[own].sum()),
                "median": float(halved[0]) if len(halved) else None,
                "times": curve.quantiles[steps].tolist(),
                "survival": curve.probabilities[steps].tolist(),
            }
        )
    test = _test(f"{duration},{event}", "log-rank", labels, *_log_rank(labels, times, events))
    return test | {"curves": curves}


def _log_rank(labels: Labels, times: Doubles, events: Doubles) -> tuple[float, float]:
    """For any number of groups. SciPy's takes only two."""
    moments, groups = (np.unique(each, return_inverse=True)[1] for each in (times, labels))
    leaving = crosstab(moments, groups)
    ended = crosstab(moments[events == 1], groups[events == 1], leaving.shape)
    at_risk = leaving[::-1].cumsum(axis=0)[::-1]
    total, deaths = at_risk.sum(axis=1), ended.sum(axis=1)
    shares = at_risk / total[:, None]
    excess, weights = (
        ended.sum(axis=0) - deaths @ shares,
        deaths * (total - deaths) / (total - 1).clip(1),
    )
    variance = (np.diag(weights @ shares) - shares.T * weights @ shares)[1:, 1:]
    if not variance.any():
        return 0.0, 1.0
    statistic = float(excess[1:] @ np.linalg.pinv(variance) @ excess[1:])
    return statistic, stats.chi2.sf(statistic, np.linalg.matrix_rank(variance))


def _test(name: str, test: str, labels: Labels, statistic: float | None, p_value: float) -> Test:
    return {
        "column": name,
        "test": test,
        "rows": len(labels),
        "statistic": statistic,
        "p_value": float(p_value),
    }
