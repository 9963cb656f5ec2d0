from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import (
    CHECK_FAILED,
    FILE,
    reading_options,
    report_option,
    scale_options,
    table_output,
    workflow,
)
from vqtools.cli.grouping import Command
from vqtools.report.duplicates import dedup_summary
from vqtools.report.summary import Summary


@click.command(
    cls=Command,
    example="embeddings.npy --threshold 0.9 -o keep.csv",
    main=["output", "threshold", "against", "write_kept", "report"],
)
@click.argument("data")
@table_output
@click.option("--threshold", type=float, help="The cosine that makes a duplicate.  [default: 0.95]")
@click.option(
    "--max-distance", type=float, metavar="D", help="Or the Euclidean distance that does."
)
@click.option("--against", metavar="REF", help="Drop only the rows that duplicate a row of REF.")
@click.option("--check", is_flag=True, help="Exit with 3 if any row is dropped.")
@click.option("--write-kept", type=FILE, help="Write the kept rows, in the input's format.")
@click.option("--pairs", type=FILE, help="Write every matching pair: .csv, .parquet or .jsonl.")
@click.option(
    "--keep",
    default="first",
    metavar="RULE",
    help="first, max:COLUMN, min:COLUMN, central or farthest.",
)
@click.option("--within", metavar="COLUMN", help="Compare only rows that agree in this column.")
@click.option("--label", metavar="COLUMN", help="List duplicates that disagree in this column.")
@click.option("--id", metavar="COLUMN", help="The rows' ids; adds duplicate_of_id.")
@click.option(
    "--ids", metavar="FILE", help="Ids, one to a line; or a table with a row for each row."
)
@click.option("--against-ids", metavar="FILE", help="The same, for REF.")
@click.option("--recall", default=0.99, help="Search until this share of duplicates is found.")
@click.option(
    "--search",
    type=click.Choice(["auto", "clusters", "exact"]),
    default="auto",
    help="exact compares every pair; auto does so where that is as quick.",
)
@click.option(
    "--cluster-size", type=int, metavar="N", help="Rows in a cluster.  [default: by size]"
)
@reading_options
@report_option
@scale_options
@workflow
def dedup(
    data: str, output: Path | None, check: bool, force: bool, **options: Any
) -> tuple[Summary, int]:
    """Find near-duplicate vectors or texts, and say which rows to keep."""
    from vqtools.data.loading import check_results
    from vqtools.data.subsets import subset_paths
    from vqtools.dedup import find_duplicates

    kept = subset_paths(data, options["write_kept"]) if options["write_kept"] else []
    sources = data, options["against"], options["ids"], options["against_ids"]
    check_results([output, options["pairs"]], kept, sources, force)
    result = find_duplicates(data, **options)
    if output:
        from vqtools.data.results import write_rows

        write_rows(output, result.data, result.columns())
    return dedup_summary(result), CHECK_FAILED if check and result.kept < result.rows else 0
