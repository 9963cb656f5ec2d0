"""The page of a search for duplicates."""

from typing import Any

import numpy as np

from vqtools.dedup.result import Duplicates, Pair
from vqtools.report.duplicates import random_lines
from vqtools.report.html.page import BLUE, Bar, Page, Picture, Section, Table, share_of
from vqtools.report.html.plots import as_counts, curve, plot
from vqtools.report.summary import rows

_SHOWN = 10


def page_of(result: Duplicates) -> Page:
    dropped = result.rows - result.kept
    verdict = f"None of the {rows(result.rows)} is a near-duplicate."
    if dropped:
        are = "is a near-duplicate" if dropped == 1 else "are near-duplicates"
        verdict = f"{dropped:,} of {rows(result.rows)} {are}, which leaves {result.kept:,} to keep."
    return Page(
        f"Near-duplicates in {result.data.name}",
        verdict,
        False,
        {
            "dropped": share_of(dropped / result.rows),
            "exact copies among them": f"{result.copies:,}",
            f"{result.limit.measure} that makes a match": f"{result.limit.value:g}",
            "of near-duplicates found": share_of(result.recall),
        },
        [
            _limit(result) if dropped else None,
            _recall(result),
            _groups(result) if dropped else None,
            _pairs(
                "Borderline pairs",
                "These only just match. If they are not duplicates to you, be stricter.",
                result.nearest_the_limit(_SHOWN),
                result,
            ),
            _pairs("Labels that disagree", "", result.conflicts(_SHOWN), result),
        ],
    )


def _limit(result: Duplicates) -> Section:
    limit, values = result.limit, result.values[~result.keep]
    limits = [limit.value, *(each.limit for each in result.stricter)]
    counts = [len(values), *(each.dropped for each in result.stricter)]
    about = "" if all(each.is_exact for each in result.stricter) else " The others are estimates."

    def draw_counts(axes: Any) -> None:
        curve(axes, limits, counts, limit.value)
        axes.set_ylim(0, None)
        as_counts(axes.yaxis)

    def draw_values(axes: Any) -> None:
        low, high = sorted((limit.value, float(limit.is_cosine)))
        axes.stairs(*np.histogram(values.clip(low, high), 30, (low, high)), fill=True, color=BLUE)
        as_counts(axes.yaxis)

    pictures: list[Picture] = [
        plot(
            f"The dashed line is this run's limit.{about}",
            f"limit on the {limit.measure}",
            "rows dropped",
            draw_counts,
        ),
        plot("How close each dropped row is to its match.", limit.measure, "rows", draw_values),
    ]
    same = "A similarity of 1" if limit.is_cosine else "A distance of 0"
    text = [f"{same} means that two rows are the same.", *random_lines(result)]
    return Section("What a stricter limit would drop", " ".join(text), pictures)


def _recall(result: Duplicates) -> Section:
    low, high = map(share_of, result.recall_interval)
    text = "Every pair was compared, so none was missed."
    if result.search != "exact":
        text = (
            "To save time, each row was compared only with rows in groups near it. A sample was "
            f"then checked against all rows. That shows a recall of {share_of(result.recall)} "
            f"({low} to {high}, with 95% confidence): at most {rows(result.missed_at_most)} missed."
        )
    return Section("How many were missed", text)


def _groups(result: Duplicates) -> Section:
    groups = result.largest_groups(_SHOWN)
    has_texts = any(group.text is not None for group in groups)
    cells = [
        [
            str(group.row),
            *[group.text or ""] * has_texts,
            [Bar(f"{group.dropped:,}", group.dropped / groups[0].dropped)],
        ]
        for group in groups
    ]
    names = ["matched row", *["its text"] * has_texts, "rows dropped for it"]
    return Section("The largest groups", "Rows are counted from 0.", table=Table(names, cells))


def _pairs(heading: str, text: str, pairs: list[Pair], result: Duplicates) -> Section | None:
    if not pairs:
        return None
    cells = [
        [
            *(
                f"{row}: {cell}" if pair.cells else str(row)
                for row, cell in zip(pair[:2], pair.cells or ("", ""), strict=True)
            ),
            pair.value,
        ]
        for pair in pairs
    ]
    return Section(
        heading, text, table=Table(["dropped row", "its match", result.limit.measure], cells)
    )
