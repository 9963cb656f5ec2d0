"""The page of a compression."""

from typing import Any

from vqtools.compress import Compressed
from vqtools.report.html.page import COLOURS, ORANGE, Page, Section, Table, share_of
from vqtools.report.html.plots import as_shares, curve, plot
from vqtools.report.summary import size_of


def page_of(result: Compressed) -> Page:
    trials = result.trade_offs()
    sizes = [trial.bytes_per_vector for trial in trials]

    def chart(caption: str, up: str, measure: str) -> Any:
        def draw(axes: Any) -> None:
            curve(axes, sizes, [getattr(trial, measure) for trial in trials], label="a sample")
            if measure == "recall":
                reranked = [trial.recall_reranked for trial in trials]
                axes.plot(sizes, reranked, "s--", color=COLOURS[2], label="re-ranked")
            own = result.bytes_per_vector, getattr(result, measure)
            axes.plot(*own, "D", color=ORANGE, markersize=7, label="this index")
            axes.set(xlim=(0, None), ylim=(0, 1.03 if measure == "recall" else None))
            as_shares(axes.yaxis)

        return plot(caption, "bytes for each vector", up, draw)

    size = f"{result.ratio:.3g} times smaller than" if result.ratio > 1 else "no smaller than"
    cells = [
        [t.bytes_per_vector, *map(share_of, (t.recall, t.recall_reranked, t.relative_error))]
        for t in trials
    ]
    return Page(
        f"Compression of {result.name}",
        f"The index is {size} the vectors, and a search of it finds {result.recall:.0%} of the "
        f"true nearest neighbours, or {result.recall_reranked:.0%} with re-ranking.",
        result.ratio <= 1,
        {
            f"vectors of {result.dimensions:,} dimensions": f"{result.rows:,}",
            "bytes for each": f"{result.bytes_per_vector:,}",
            "file": size_of(result.file_bytes),
            "of the variation is lost": share_of(result.relative_error),
        },
        [
            Section(
                "What more or fewer bytes would give",
                "Recall is how many of a query's ten true neighbours a search puts in its first "
                "ten. Re-ranking checks the best hits against the original vectors. The lines are "
                f"from {trials[0].rows:,} of the rows.",
                [
                    chart("Higher is better.", "recall", "recall"),
                    chart("Lower is better.", "variation lost", "relative_error"),
                ],
                Table(["bytes", "recall", "re-ranked", "variation lost"], cells),
            )
        ],
    )
