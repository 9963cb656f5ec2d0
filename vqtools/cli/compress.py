from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import FILE, reading_options, report_option, scale_options, workflow
from vqtools.cli.grouping import Command
from vqtools.report.summary import Summary


@click.command(
    cls=Command,
    example="embeddings.npy --bytes 48 -o embeddings.faiss",
    main=["output", "bytes", "metric", "report"],
)
@click.argument("data")
@click.option("-o", "--output", type=FILE, help="Write the faiss index.")
@click.option("--bytes", type=int, metavar="N", help="For each vector.  [default: a 32nd]")
@click.option("--ratio", type=float, metavar="R", help="Or R times smaller than float32.")
@click.option("--recall", type=float, metavar="R", help="Or the fewest bytes that reach this.")
@click.option(
    "--metric",
    type=click.Choice(["euclidean", "cosine", "ip"]),
    default="euclidean",
    help="What searches go by; ip is the inner product.",
)
@click.option("--lists", type=int, metavar="N", help="Coarse clusters, or 0.  [default: by size]")
@reading_options
@report_option
@scale_options
@workflow
def compress(data: str, output: Path | None, force: bool, **options: Any) -> tuple[Summary, int]:
    """Shrink vectors into a faiss index, and measure what a search loses."""
    from vqtools.compress import compress_vectors
    from vqtools.data.loading import check_results
    from vqtools.report.compression import compress_summary

    check_results([], [output], [data], force)
    return compress_summary(compress_vectors(data, output=output, **options), output), 0
