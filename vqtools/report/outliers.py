"""The summary of an outlier search."""

from vqtools.outliers import Outliers
from vqtools.report.columns import columns_summary
from vqtools.report.summary import Summary, facts_of, rows


def outliers_summary(result: Outliers) -> Summary:
    source = "the reference" if result.has_reference else "these rows"
    limit = f" (percentile {result.percentile:g} of {source})" if result.percentile else ""
    lines = [
        f"Flagged {result.flagged:,} of {rows(result.rows)} ({result.flagged / result.rows:.1%}): "
        f"a score above {result.threshold:.4g}{limit}.",
        reading_of(result),
    ]
    worst = result.worst()
    for flag in worst:
        name = f" ({result.id_column} {flag.id})" if result.id_column else ""
        lines.append(f"  row {flag.row}{name}, score {flag.score:.4g}: {flag.reason}")
    clustering = result.clustering
    columns = columns_summary(clustering.features, result.oddities)
    facts = facts_of(result, ("rows", "flagged", "threshold", "percentile", "apart"))
    facts |= {"method": clustering.method, "k": clustering.k}
    facts["worst"] = [flag._asdict() for flag in worst]
    return Summary([*filter(None, lines), *columns.lines], facts | columns.facts, result=result)


def reading_of(result: Outliers) -> str:
    """Whether the flags are worth a look."""
    apart, flagged = result.apart, result.flagged
    stand = f"{rows(apart)} {'stands' if apart == 1 else 'stand'} apart from ordinary data"
    is_excess = False
    if result.has_reference and result.percentile:
        # Three standard errors, of the new rows and of the threshold.
        usual = (1 - result.percentile / 100) * result.rows
        spread = (usual * (1 + result.rows / result.model.census.rows.sum())) ** 0.5
        is_excess = flagged - apart > usual + 3 * spread + 1
    if is_excess:
        more = f"Clean data would have about {usual:,.0f} flagged, so check for drift."
        return f"{stand}. {more}" if apart else more
    if apart > flagged:
        return f"{stand}, which is more than this threshold flags."
    if apart:
        return f"{stand}." + " The other flags are just its tail." * (apart < flagged)
    return "None stands apart: they are just the tail of ordinary data." * bool(flagged)
