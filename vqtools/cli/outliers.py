from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import (
    model_options,
    reading_options,
    table_output,
    workflow,
)
from vqtools.report.summaries import Summary, outliers_summary


@click.command(epilog="Example: vqtools outliers today.csv --reference last_month.csv -o flags.csv")
@click.argument("data")
@table_output
@click.option("--percentile", default=99.0, help="Flag distances above this percentile.")
@click.option("--reference", metavar="DATA", help="Learn what is normal from this data.")
@click.option("--model", metavar="FILE", help="Take what is normal from a saved model.")
@model_options
@reading_options
@workflow
def outliers(data: str, output: Path | None, force: bool, **options: Any) -> tuple[Summary, int]:
    """Flag rows that lie far from every cluster."""
    from vqtools.data.loading import check_results
    from vqtools.outliers import find_outliers

    sources = (data, options["reference"], options["model"])
    check_results([output], [options["save_model"]], sources, force)
    result = find_outliers(data, **options)
    if output:
        from vqtools.data.results import write_rows

        names = ("score", "outlier", "cluster", "reason")
        write_rows(output, result.data, {name: getattr(result, name) for name in names})
    return outliers_summary(result), 0
