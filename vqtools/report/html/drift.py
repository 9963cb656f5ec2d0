"""The page of a drift check."""

from typing import Any

from vqtools.drift import Drift
from vqtools.report.columns import columns_summary
from vqtools.report.drift import SIGNALS, verdict_of
from vqtools.report.html.page import BLUE, GREY, ORANGE, Bar, Page, Section, Table, share_of
from vqtools.report.html.plots import as_shares, curve, plot


def page_of(result: Drift) -> Page:
    verdict = (
        f"No drift was found, and a change to {result.detectable:.0%} of the rows would have shown."
    )
    if result.drift:
        *others, last = (SIGNALS[signal] for signal in result.signals)
        signals = f"{', '.join(others)} and {last}" if others else last
        verdict = f"The data has drifted: the new rows differ from the reference in {signals}."
    elif result.verdict == "no drift" and result.detectable == 1:
        verdict = "No drift was found, but these rows move together so much that little would show."
    elif result.verdict == "too few rows":
        verdict = "There are too few rows to tell whether the data has drifted."
    columns = columns_summary(result.model.features, result.oddities).lines
    return Page(
        "Drift check",
        verdict,
        result.verdict != "no drift",
        {
            "new rows": f"{result.rows:,}",
            "reference rows": f"{result.reference_rows:,}",
            "moved to other groups": share_of(result.moved),
            "unlike the reference (1% is usual)": share_of(result.unfamiliar),
        },
        [
            _shares(result),
            _changes(result),
            _timeline(result),
            Section("What was measured", [verdict_of(result), *columns]),
        ],
    )


def _shares(result: Drift) -> Section:
    shifts = sorted(result.clusters, key=lambda s: -abs(s.current_share - s.reference_share))
    most = max(max(shift.current_share, shift.reference_share) for shift in shifts)
    cells = [
        [
            shift.cluster,
            shift.description,
            [
                Bar(share_of(shift.reference_share), shift.reference_share / most, GREY),
                Bar(share_of(shift.current_share), shift.current_share / most, BLUE),
            ],
        ]
        for shift in shifts
    ]
    return Section(
        "Groups, before and after",
        "The reference was sorted into groups of like rows. The upper bar is a group's share of "
        "the reference, and the lower its share of the new rows. The largest changes come first.",
        table=Table(["group", "what its rows are like", "before, and now"], cells),
    )


def _changes(result: Drift) -> Section | None:
    if not result.changes:
        return None
    most = max(0.1, *(change.effect for change in result.changes))
    cells = [
        [
            each.column,
            f"{each.change}: {each.description}",
            [
                Bar(
                    share_of(each.effect) + " ⚠" * each.drift,
                    each.effect / most,
                    ORANGE if each.drift else GREY,
                )
            ],
        ]
        for each in result.changes
    ]
    text = "No column changed enough to raise the alarm. These changed most."
    if any(change.drift for change in result.changes):
        text = "Each one marked ⚠ changed by more than chance, and enough to matter."
    return Section(
        "Columns that moved", text, table=Table(["column", "how", "rows affected"], cells)
    )


def _timeline(result: Drift) -> Section | None:
    if not (periods := result.periods):
        return None
    alarms = [number for number, period in enumerate(periods) if period.drift]

    def chart(measure: str, caption: str) -> Any:
        values = [getattr(period, measure) for period in periods]

        def draw(axes: Any) -> None:
            curve(axes, range(len(periods)), values, label="each period")
            axes.plot(alarms, [values[n] for n in alarms], "^", color=ORANGE, ms=7, label="drift")
            ticks = sorted({round(share * (len(periods) - 1)) for share in (0.1, 0.5, 0.9)})
            axes.set_xticks(ticks, [periods[n].period[:16] for n in ticks])
            axes.set_ylim(0, None)
            as_shares(axes.yaxis)

        return plot(caption, "", "share of rows", draw)

    cells = [[p.period, p.rows, share_of(p.moved), p.column or ""] for p in periods if p.drift]
    return Section(
        "Over time",
        f"{len(alarms):,} of {len(periods):,} periods drifted.",
        [
            chart("moved", "Rows that moved to other groups."),
            chart("unfamiliar", "Rows unlike the reference."),
        ],
        Table(["period that drifted", "rows", "moved", "column that changed most"], cells),
    )
