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
from vqtools.errors import require
from vqtools.report.summary import Summary


@click.command(
    cls=Command,
    example="today.csv --reference last_month.csv -o flags.csv",
    main=["output", "percentile", "reference", "report"],
)
@click.argument("data")
@table_output
@click.option("--only-flagged", is_flag=True, help="Write just the flagged rows.")
@click.option("--percentile", type=float, help="Flag scores above this percentile.  [default: 99]")
@click.option("--min-score", type=float, help="Flag scores above this, in place of a percentile.")
@click.option("--reference", metavar="DATA", help="Learn what is normal from this data.")
@click.option("--model", metavar="FILE", help="Take what is normal from a saved model.")
@click.option("--check", is_flag=True, help="Exit with 3 if more than --max-share are flagged.")
@click.option("--max-share", type=float, metavar="S", help="For --check: from 0 to 1.")
@click.option(
    "--method",
    type=click.Choice(["robust", "plain"]),
    help="plain is one k-means fit, in which a clump of anomalies can hide.  [default: robust]",
)
@model_options
@reading_options
@report_option
@scale_options
@workflow
def outliers(
    data: str,
    output: Path | None,
    only_flagged: bool,
    check: bool,
    max_share: float | None,
    force: bool,
    **options: Any,
) -> tuple[Summary, int]:
    """Flag rows that lie far from every cluster, and say why."""
    from vqtools.data.loading import check_results
    from vqtools.outliers import find_outliers
    from vqtools.report.outliers import outliers_summary

    require(check == (max_share is not None), "Give --check and --max-share together.")
    require(0 <= (max_share or 0) <= 1, f"--max-share is a share from 0 to 1, not {max_share}.")
    require(output or not only_flagged, "--only-flagged needs -o.")
    sources = (data, options["reference"], options["model"])
    check_results([output], [options["save_model"]], sources, force)
    result = find_outliers(data, **options)
    if output:
        from vqtools.data.results import write_rows

        results = {
            name: getattr(result, name) for name in ("score", "outlier", "cluster", "reason")
        }
        write_rows(output, result.data, results, result.outlier if only_flagged else None)
    summary = outliers_summary(result)
    if max_share is not None and result.flagged / result.rows > max_share:
        summary.lines.append(f"The check failed: more than {100 * max_share:g}% are flagged.")
        return summary, CHECK_FAILED
    return summary, 0
