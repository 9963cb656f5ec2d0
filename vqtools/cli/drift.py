from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import (
    CHECK_FAILED,
    model_options,
    reading_options,
    report_option,
    scale_options,
    table_output,
    workflow,
)
from vqtools.cli.grouping import Command
from vqtools.report.summary import Summary


@click.command(
    cls=Command,
    example="last_month.csv today.csv --check",
    main=["check", "time", "every", "report"],
)
@click.argument("reference", metavar="REFERENCE_OR_MODEL")
@click.argument("current", required=False)
@table_output
@click.option("--holdout", default=0.2, help="With no CURRENT, check this share of the rows.")
@click.option(
    "--split", type=click.Choice(["last", "random"]), default="last", help="Which rows those are."
)
@click.option("--time", metavar="COLUMN", help="Order rows by it, and allow for their correlation.")
@click.option("--every", metavar="PERIOD", help="Check each hour, day, week, month, '3 days'...")
@click.option("--check", is_flag=True, help="Exit with 3 on drift, or on too few rows to tell.")
@click.option("--alpha", default=0.05, help="The accepted chance of a false alarm.")
@click.option("--min-effect", default=0.03, help="Ignore changes to a smaller share of the rows.")
@model_options
@reading_options
@report_option
@scale_options
@workflow
def drift(
    reference: str,
    current: str | None,
    output: Path | None,
    check: bool,
    force: bool,
    **options: Any,
) -> tuple[Summary, int]:
    """Check whether new rows fall among clusters, and in each column, as before."""
    from vqtools.data.loading import check_results
    from vqtools.drift import check_drift
    from vqtools.report.drift import drift_summary

    check_results([output], [options["save_model"]], (reference, current), force)
    result = check_drift(reference, current, **options)
    summary = drift_summary(result)
    if output:
        from vqtools.data.results import write_records

        write_records(output, summary.facts["clusters"])
    return summary, CHECK_FAILED if check and result.verdict != "no drift" else 0
