from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import (
    CHECK_FAILED,
    model_options,
    reading_options,
    table_output,
    workflow,
)
from vqtools.report.summaries import Summary, drift_summary


@click.command(epilog="Example: vqtools drift last_month.csv today.csv --check")
@click.argument("reference", metavar="REFERENCE_OR_MODEL")
@click.argument("current", required=False)
@table_output
@click.option("--holdout", default=0.2, help="With no CURRENT, check this last share of the rows.")
@click.option("--check", is_flag=True, help="Exit with 3 if there is drift.")
@click.option("--alpha", default=0.05, help="The accepted chance of a false alarm.")
@click.option("--min-effect", default=0.01, help="Ignore changes to a smaller share of the rows.")
@model_options
@reading_options
@workflow
def drift(
    reference: str,
    current: str | None,
    output: Path | None,
    check: bool,
    force: bool,
    **options: Any,
) -> tuple[Summary, int]:
    """Check whether new rows fall among clusters as the reference's did."""
    from vqtools.data.loading import check_results
    from vqtools.drift import check_drift

    check_results([output], [options["save_model"]], (reference, current), force)
    result = check_drift(reference, current, **options)
    summary = drift_summary(result)
    if output:
        from vqtools.data.results import write_table

        shifts = summary.facts["clusters"]
        write_table(output, {name: [shift[name] for shift in shifts] for name in shifts[0]})
    return summary, CHECK_FAILED if check and result.drift else 0
