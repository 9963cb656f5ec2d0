from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import reading_options, table_output, workflow
from vqtools.cli.grouping import Command
from vqtools.report.summary import Summary


@click.command(
    cls=Command,
    example="index.faiss queries.npy --rerank embeddings.npy -o hits.csv",
    main=["output", "top", "rerank"],
)
@click.argument("index")
@click.argument("queries")
@table_output
@click.option("--top", default=10, help="Hits for each query.")
@click.option("--rerank", metavar="DATA", help="The data that was compressed, for exact distances.")
@click.option("--candidates", type=int, metavar="N", help="Hits to re-rank.  [default: by size]")
@click.option(
    "--probe", type=int, metavar="N", help="Coarse clusters to look in.  [default: the index's]"
)
@reading_options
@workflow
def search(
    index: str, queries: str, output: Path | None, force: bool, **options: Any
) -> tuple[Summary, int]:
    """Find each query's nearest rows in a compressed index."""
    from vqtools.compress import search_index
    from vqtools.data.loading import check_results
    from vqtools.report.compression import search_summary

    check_results([output], [], (index, queries, options["rerank"]), force)
    hits = search_index(index, queries, **options)
    if output:
        from vqtools.data.results import write_table

        write_table(output, hits.columns())
    return search_summary(hits, options["top"]), 0
