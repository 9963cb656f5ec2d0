"""The summary of a drift check."""

from dataclasses import asdict

from vqtools.drift import Drift
from vqtools.drift.judging import FEWEST_ROWS
from vqtools.report.columns import columns_summary
from vqtools.report.summary import Summary, chance_of, facts_of, rows, table

SIGNALS = {
    "clusters": "cluster shares",
    "distance": "distance from the clusters",
    "values": "column values",
    "correlation": "correlations",
    "categories": "categories",
    "missing": "missing values",
    "novel": "values new to a column",
    "empty": "empty rows",
    "periods": "some periods",
}


def drift_summary(result: Drift) -> Summary:
    shifts = [
        [
            shift.cluster,
            *(f"{share:.1%}" for share in (shift.reference_share, shift.current_share)),
            f"{shift.current_share - shift.reference_share:+.1%}",
            shift.description,
        ]
        for shift in result.clusters
    ]
    lines = [
        verdict_of(result),
        f"{result.moved:.1%} of rows moved between clusters (PSI {result.psi:.3f}). "
        f"{result.unfamiliar:.1%} are unlike the reference, where about 1% is usual.",
        *table(["cluster", "reference", "current", "change", ""], shifts, texts=1),
    ]
    alarms = [change for change in result.changes if change.drift]
    if shown := alarms or result.changes[:3]:
        lines.append(f"Columns that changed most{'' if alarms else ', none enough for an alarm'}:")
        lines += [f"  {each.column}, {each.change}: {each.description}" for each in shown]
    if result.periods:
        periods = [
            [
                *(each.period, f"{each.rows:,}", f"{each.moved:.1%}", f"{each.unfamiliar:.1%}"),
                each.verdict + f" ({each.column})" * bool(each.column),
            ]
            for each in result.periods
        ]
        lines += table(["period", "rows", "moved", "unlike", "verdict"], periods, texts=1)
    columns = columns_summary(result.model.features, result.oddities)
    names = "drift verdict p_value moved psi unfamiliar detectable signals rows reference_rows"
    lists = facts_of(result, ("clusters", "changes", "periods"))
    facts = facts_of(result, names.split()) | {k: list(map(asdict, v)) for k, v in lists.items()}
    return Summary(lines + columns.lines, facts | columns.facts, result=result)


def verdict_of(result: Drift) -> str:
    sizes = f"{rows(result.rows)} against {result.reference_rows:,}"
    chance = chance_of(result.p_value)
    if result.drift:
        signals = ", ".join(SIGNALS[signal] for signal in result.signals)
        return f"Drift in {sizes} ({chance}): {signals}."
    if result.verdict == "too few rows":
        return f"Too few rows to tell: {sizes}, and each side needs {FEWEST_ROWS}."
    if result.detectable == 1:
        return f"No drift in {sizes} ({chance}), but rows that move together this much show little."
    return (
        f"No drift in {sizes} ({chance}). A change to {result.detectable:.0%} of rows would show."
    )
