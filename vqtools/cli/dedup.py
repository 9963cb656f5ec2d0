from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import check_table_outputs, reading_options, table_output, workflow
from vqtools.report.summaries import Summary, dedup_summary


@click.command(epilog="Example: vqtools dedup embeddings.npy --threshold 0.9 -o keep.csv")
@click.argument("data")
@table_output
@click.option("--threshold", default=0.95, help="The cosine from which two rows are duplicates.")
@click.option("--against", metavar="REF", help="Drop only the rows that duplicate a row of REF.")
@click.option("--recall", default=0.99, help="Search until this share of duplicates is found.")
@click.option(
    "--search",
    type=click.Choice(["auto", "clusters", "exact"]),
    default="auto",
    help="exact compares every pair; auto does so for small inputs.",
)
@click.option("--cluster-size", default=200, metavar="N", help="Rows in an average cluster.")
@reading_options
@workflow
def dedup(data: str, output: Path | None, force: bool, **options: Any) -> tuple[Summary, int]:
    """Find near-duplicate vectors, and say which rows to keep."""
    import numpy as np

    from vqtools.dedup import find_duplicates

    check_table_outputs(output, None, (data, options["against"]), force)
    result = find_duplicates(data, **options)
    if output:
        from vqtools.data.results import write_rows

        matches = {
            name: np.ma.array(getattr(result, name), mask=result.keep)
            for name in ("duplicate_of", "similarity")
        }
        write_rows(output, result.data, {"keep": result.keep, **matches})
    return dedup_summary(result, options["threshold"]), 0
