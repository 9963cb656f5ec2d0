"""The summaries of a segmentation, an assignment and a comparison."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from vqtools.cluster import Comparison, Segmentation
from vqtools.cluster.choosing_k import Trial
from vqtools.cluster.diagnosis import Finding
from vqtools.cluster.profiles import Profile
from vqtools.data.column import spelled_time
from vqtools.report.columns import columns_summary
from vqtools.report.summary import Summary, chance_of, facts_of, rows, table

_MOST_COLUMNS, _MOST_PROFILED = 12, 20


def segmentation_summary(result: Segmentation) -> Summary:
    lines = [*_verdict(result), "", *_sizes(result.names, result.sizes, result.rows)]
    if result.noise:
        lines.append(f"  {rows(result.noise)} are noise, with the cluster -1.")
    lines += _profiles(result) + _trials(result.trials, result.k)
    lines += [""] * bool(result.validation) + list(map(validation_line, result.validation))
    lines += ["", "Diagnosis:" if result.findings else "Diagnosis: nothing is wrong."]
    lines += [line for finding in result.findings for line in _finding(finding, result)]
    columns, view = columns_summary(result.features, result.oddities), result.view
    lines += ["", *columns.lines]
    if len(view.axes):
        lines.append(
            f"{len(view.axes)} principal components keep {view.explained:.0%} of the variance."
        )
    names = "k inertia sizes names rows noise structure reason validation"
    lists = facts_of(result, ("trials", "profiles", "findings"))
    facts = facts_of(result, names.split()) | {k: list(map(asdict, v)) for k, v in lists.items()}
    return Summary(
        lines,
        facts | asdict(result.quality) | {"metric": view.metric} | columns.facts,
        result=result,
    )


def _sizes(names: list[str], sizes: list[int], total: int) -> list[str]:
    cells = [[n, f"{size:,}", f"{size / total:.1%}", names[n]] for n, size in enumerate(sizes)]
    return table(["cluster", "rows", "share", "name"], cells, texts=1)


def comparison_summary(result: Comparison) -> Summary:
    cells = [
        [
            *("-" if number is None else number for number in (match.a, match.b)),
            *(f"{count:,}" for count in (match.rows_a, match.rows_b, match.shared)),
            match.status
            + (
                ""
                if match.source is None
                else f" {'from' if match.a is None else 'into'} {match.source}"
            ),
            " -> ".join(dict.fromkeys(filter(None, (match.name_a, match.name_b)))),
        ]
        for match in result.mapping
    ]
    agreement = f"ARI {result.ari:.3f} and NMI {result.nmi:.3f}"
    lines = [
        f"On {rows(result.rows)}, the models agree at {agreement}, where 1 is the same groups.",
        *table(["A", "B", "rows in A", "rows in B", "shared", "status", "name"], cells, texts=2),
    ]
    facts = facts_of(result, ("ari", "nmi", "rows"))
    return Summary(
        lines,
        facts | {"mapping": list(map(asdict, result.mapping)), "table": result.table.tolist()},
    )


def _verdict(result: Segmentation) -> list[str]:
    k, quality = result.k, result.quality
    if k == 1 and not result.structure:
        return [f"There is no cluster structure in {rows(result.rows)}: {result.reason}."]
    measures = [f"inertia {figure_of(result.inertia)}{' km²' * (result.view.metric == 'geo')}"]
    if quality.silhouette is not None:
        measures.append(f"silhouette {quality.silhouette:.2f}")
    if quality.stability is not None:
        measures.append(f"ARI between seeds {quality.stability:.2f}")
    lines = [f"{k} cluster{'s' * (k > 1)} in {rows(result.rows)}: {', '.join(measures)}."]
    if result.reason:
        is_last = len(result.trials) > 1 and k == result.trials[-1].k
        more = " It is the largest that was tried, so a wider --k-range may find more." * is_last
        lines.append(f"k = {k} because {result.reason}.{more}")
    if result.trimmed is not None:
        lines.append(f"The farthest {rows(int(result.trimmed.sum()))} shaped no centroid.")
    return lines


def _profiles(result: Segmentation) -> list[str]:
    dates = {column.name for column in result.features.columns if column.date_order}
    lines = []
    for profile in result.profiles[:_MOST_PROFILED]:
        if told := _profile(profile, dates):
            lines += ["", f"Cluster {profile.cluster}: {profile.name}", *told]
    is_cut = result.k > _MOST_PROFILED or len(result.profiles[0].columns) > _MOST_COLUMNS
    return lines + ["--json has every cluster and column."] * (is_cut and bool(lines))


def _profile(profile: Profile, dates: set[str]) -> list[str]:
    if place := profile.place:
        kilometres = [figure_of(place[name]) for name in ("median_km", "p90_km", "max_km")]
        return [
            "  Half lie within {} km of there, 90% within {} km, and all within {} km.".format(
                *kilometres
            )
        ]
    if profile.terms:
        return [f"  {', '.join(profile.terms)}"]
    columns = list(profile.columns.items())[:_MOST_COLUMNS]
    numbers = [
        [
            *(
                _date(key, value) if name in dates else figure_of(value)
                for key, value in figures.items()
            ),
            name,
        ]
        for name, figures in columns
        if "mean" in figures
    ]
    lines = table(["mean", "std", "q1", "median", "q3", ""], numbers, texts=1) if numbers else []
    return lines + [
        f"  {name}: "
        + ", ".join(f"{value} {share:.0%}" for value, share in figures["shares"].items())
        for name, figures in columns
        if figures.get("shares")
    ]


def _trials(trials: list[Trial], chosen: int) -> list[str]:
    cells = [
        [
            trial.k,
            figure_of(trial.inertia),
            f"{trial.fall:.1%}",
            f"{trial.silhouette:.2f}",
            "-" if trial.calinski_harabasz is None else figure_of(trial.calinski_harabasz),
            f"{trial.gap:.3f} ± {trial.gap_error:.3f}",
            ", ".join(["chosen"] * (trial.k == chosen) + ["elbow"] * trial.elbow),
        ]
        for trial in trials
    ]
    headings = ["k", "inertia", "fall", "silhouette", "Calinski–Harabasz", "gap", ""]
    return ["", *table(headings, cells, texts=1)] if trials else []


def validation_line(test: dict[str, Any]) -> str:
    chance = chance_of(test["p_value"])
    verb = "differs" if test["p_value"] < 0.05 else "does not clearly differ"
    start = f"{test['column']} {verb} by cluster"
    if test["test"] == "anova":
        means = ", ".join(
            "-" if mean is None else figure_of(mean) for mean in test["means"][:_MOST_PROFILED]
        )
        return f"{start}: ANOVA {chance}, {test['explained']:.0%} of its variance. Means: {means}."
    if test["test"] == "chi-squared":
        agreement = f"Cramér's V {test['cramers_v']:.2f}, ARI {round(test['ari'], 2) + 0:.2f}"
        return f"{start}: χ² {chance}, {agreement}."
    medians = (
        "not reached" if c["median"] is None else figure_of(c["median"]) for c in test["curves"]
    )
    return f"{start}: log-rank {chance}. Kaplan–Meier medians: {', '.join(medians)}."


def _finding(finding: Finding, result: Segmentation) -> list[str]:
    lines, shown = (
        [f"  {finding.kind}: {finding.message} {finding.remedy}"],
        np.array(finding.rows[:5], int),
    )
    names = [result.id_column] if result.id_column else []
    names += (
        [result.features.text.column]
        if result.features.text
        else [c.name for c in result.features.columns[:6]]
    )
    cells = {name: result.data.typed(name, shown) for name in names}
    for place, row in enumerate(shown.tolist()):
        told = [f"{name} {typed[place] or 'missing'}" for name, typed in cells.items()]
        if result.data.array is not None and not result.features.is_embedding:
            told += map(figure_of, result.data.array[row, :8].tolist())
        lines.append(f"    row {row}{': ' * bool(told)}{', '.join(told)}")
    return lines


def _date(key: str, seconds: float) -> str:
    return f"{figure_of(seconds / 86400)} days" if key == "std" else spelled_time(seconds)


def figure_of(number: float) -> str:
    """Four digits, or all those before the point."""
    if not 1e-4 <= abs(number) < 1e12:
        return f"{number:.4g}"
    text = f"{number:,.{max(3 - math.floor(math.log10(abs(number))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
