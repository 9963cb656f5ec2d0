"""The page of a segmentation."""

from typing import Any

import numpy as np

from vqtools.cluster import Segmentation
from vqtools.data.column import Column
from vqtools.report.columns import columns_summary
from vqtools.report.html.page import (
    COLOURS,
    GREY,
    Bar,
    Page,
    Picture,
    Section,
    Shade,
    Table,
    share_of,
)
from vqtools.report.html.plots import Map, as_shares, curve, dots, plot
from vqtools.report.segments import figure_of, validation_line
from vqtools.report.summary import rows

_MOST_SHADED, _MOST_NUMBERED, _MOST_MAPPED = 20, 30, 4000


def page_of(result: Segmentation) -> Page:
    k, quality, kinds = result.k, result.quality, [finding.kind for finding in result.findings]
    verdict = f"The {rows(result.rows)} fall into {k} group{'s' * (k > 1)}"
    if not result.structure:
        cut = f", so these {k} are only cuts through one mass" * (k > 1)
        verdict = f"The {rows(result.rows)} have no natural groups{cut}."
    elif kinds:
        verdict += f", with cause for care: {', '.join(dict.fromkeys(kinds))}."
    else:
        verdict += ", and the checks found nothing wrong."
    figures = {"groups": f"{k:,}", "rows": f"{result.rows:,}"}
    if quality.silhouette is not None:
        figures["separation (above 0.5 is clear)"] = f"{quality.silhouette:.2f}"
    if quality.stability is not None:
        figures["agreement between tries (1 is full)"] = f"{quality.stability:.2f}"
    findings = [f"{finding.message} {finding.remedy}" for finding in result.findings]
    return Page(
        f"Groups in {result.data.name}",
        verdict,
        bool(kinds),
        figures,
        [
            _groups(result),
            _profiles(result) or _distances(result),
            _choice(result),
            _convergence(result),
            Section(
                "Diagnosis",
                [*(findings or ["Nothing is wrong."]), *map(validation_line, result.validation)],
            ),
            Section("What was measured", columns_summary(result.features, result.oddities).lines),
        ],
    )


def _colour(cluster: int) -> str:
    return COLOURS[cluster % len(COLOURS)] if cluster >= 0 else GREY


def _groups(result: Segmentation) -> Section:
    most = max(result.sizes)
    cells = [
        [p.cluster, p.name, p.size, [Bar(share_of(p.share), p.size / most, _colour(p.cluster))]]
        for p in result.profiles
    ]
    noise = [f"{rows(result.noise)} are in no group."] * bool(result.noise)
    return Section(
        "The groups", noise, [_map(result)], Table(["group", "name", "rows", "share"], cells)
    )


def _map(result: Segmentation) -> Picture:
    numbers, points = result.sample[0][:_MOST_MAPPED], result.sample[1][:_MOST_MAPPED]
    view, labels = Map.of(points), result.cluster[numbers]
    places, what = view.places(points), "A map of a sample of the rows."
    if result.view.metric == "geo":  # Seen from above its middle, with north upwards.
        east = np.cross([0, 0, 1], view.middle)
        places = (
            np.array([east, np.cross(view.middle / np.linalg.norm(view.middle), east)]) @ points.T
        )

    size = 5 if len(points) < 600 else 2.8

    def draw(axes: Any) -> None:
        for kind in np.unique(np.where(labels < 0, -1, labels % (3 * len(COLOURS)))).tolist():
            own = labels < 0 if kind < 0 else (labels >= 0) & (labels % (3 * len(COLOURS)) == kind)
            dots(axes, places[:, own], _colour(kind), "os^"[kind // len(COLOURS)], markersize=size)
        for cluster in np.unique(labels[(labels >= 0) & (labels < _MOST_NUMBERED)]).tolist():
            box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": _colour(cluster)}
            middle = np.median(places[:, labels == cluster], axis=1)
            axes.text(*middle, cluster, ha="center", va="center", bbox=box, fontsize=9)

    return view.picture(what, draw)


def _profiles(result: Segmentation) -> Section | None:
    if not result.profiles[0].columns:
        return None
    lines = [line for column in result.features.named for line in _profile_lines(result, column)]
    lines.sort(key=lambda line: -max(abs(cell.level) for cell in line[1:]))
    return Section(
        "What sets each group apart",
        "Each cell is a group's mean, or the share of its rows with that value. Orange is above "
        "the rest of the data, and blue below. The columns that differ most come first.",
        table=Table(["group", *map(str, range(min(result.k, _MOST_SHADED)))], lines),
    )


def _profile_lines(result: Segmentation, column: Column) -> list[list[Any]]:
    found = [profile.columns[column.name] for profile in result.profiles]
    weights = np.array(result.sizes) * [bool(each) for each in found] + 1e-9

    def line(name: str, means: Any, variances: Any, texts: list[str]) -> list[Any]:
        middle = np.average(means, weights=weights)
        spread = np.sqrt(np.average(variances + (means - middle) ** 2, weights=weights)) or 1
        levels = ((means - middle) / spread / 1.5 * (weights >= 1)).tolist()
        return [name, *map(Shade, texts[:_MOST_SHADED], levels)]

    if not column.categories:
        means, spreads = (np.array([each.get(key, 0) for each in found]) for key in ("mean", "std"))
        spelled = column.spelled if column.date_order else figure_of
        texts = [spelled(each["mean"]) if each else "" for each in found]
        return [line(column.name, means, spreads**2, texts)]
    lines = []
    for value in dict.fromkeys(next(iter(each["shares"])) for each in found if each["shares"]):
        shares = np.array([each["shares"].get(value, 0) for each in found])
        # A profile lists only its commonest values.
        texts = [f"{share:.0%}" if share else "–" for share in shares]
        lines.append(line(f"{column.name}: {value}", shares, shares * (1 - shares), texts))
    return lines


def _distances(result: Segmentation) -> Section | None:
    """For vectors, text and places, whose columns mean nothing one by one."""
    numbers, points = result.sample
    labels = result.cluster[numbers]
    shown = [n for n in range(min(result.k, _MOST_SHADED)) if (labels == n).any()]
    if len(shown) < 2:
        return None
    means = np.array([points[labels == n].mean(axis=0) for n in shown])
    apart = np.linalg.norm(means[:, None] - means, axis=2)
    lines = [
        [n, *(Shade(f"{share:.0%}", share - 1) if share else Shade("", 0) for share in shares)]
        for n, shares in zip(shown, (apart / (apart.max() or 1)).tolist(), strict=True)
    ]
    text = "How far apart two groups' middles are, against the farthest two. Darker is more alike."
    return Section("Which groups are alike", text, table=Table(["group", *map(str, shown)], lines))


def _choice(result: Segmentation) -> Section | None:
    if len(trials := result.trials) < 2:
        return None
    ks = [trial.k for trial in trials]

    def chart(measure: str, up: str, caption: str) -> Picture:
        values = [getattr(trial, measure) for trial in trials]
        return plot(caption, "number of groups", up, lambda axes: curve(axes, ks, values, result.k))

    pictures = [
        chart(
            "inertia",
            "spread within groups",
            "It always falls. A bend shows where more stop helping.",
        ),
        chart("silhouette", "separation", "The silhouette: higher means clearer groups."),
    ]
    return Section("Why this many groups", f"{result.k}, because {result.reason}.", pictures)


def _convergence(result: Segmentation) -> Section | None:
    if len(errors := result.errors) < 2 or not errors[-1]:
        return None

    def draw(axes: Any) -> None:
        curve(axes, range(1, len(errors) + 1), errors / errors[-1] - 1)
        as_shares(axes.yaxis)

    text = "Groups are first found on a sample, and then improved on all rows until little changes."
    caption = "How far the spread within groups was above its final value."
    return Section("How the fit settled", text, [plot(caption, "round", "still to gain", draw)])
