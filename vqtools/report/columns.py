"""The part of a summary that says what became of each column, and of its odd cells."""

from dataclasses import asdict

from vqtools.data.dataset import listed
from vqtools.data.features import Features
from vqtools.model.oddities import Oddities
from vqtools.report.summary import Summary, facts_of, rows


def columns_summary(features: Features, oddities: Oddities) -> Summary:
    names = [features.text.column] if features.text else [c.name for c in features.columns]
    remarks = [
        f"{column.name} ({', '.join(words)})" if words else column.name
        for column in features.columns
        for words in [
            ["by frequency"] * bool(column.counts)
            + ["log"] * bool(column.log_unit)
            + [f"weight {column.weight:g}"] * (column.weight != 1)
        ]
    ]
    used = listed(remarks or names, 40) or f"{len(features.center):,} columns"
    lines = [f"Used {used}. Scale: {features.scale}."]
    usual_gaps = {n: c for n, c in oddities.missing.items() if n not in oddities.new_gaps}
    unseen = {
        name: f"{rows(count)}: {', '.join(oddities.unseen_values[name])}"
        for name, count in oddities.unseen.items()
    }
    for heading, by_column in (
        ("Left out", features.left_out),
        ("Missing, and filled in:", _in_rows(usual_gaps)),
        ("Missing, but complete in the reference:", _in_rows(oddities.new_gaps)),
        ("Changed, but constant in the reference:", _in_rows(oddities.changed)),
        ("Values that the reference does not have:", unseen),
    ):
        if by_column:
            lines.append(f"{heading} {listed([f'{n} ({x})' for n, x in by_column.items()], 40)}.")
    if oddities.empty_rows:
        lines.append(f"Empty in every column that is used: {rows(oddities.empty_rows)}.")
    facts = {"columns": names} | facts_of(features, ("left_out", "scale")) | asdict(oddities)
    return Summary(lines, facts)


def _in_rows(counts: dict[str, int]) -> dict[str, str]:
    return {name: rows(count) for name, count in counts.items()}
