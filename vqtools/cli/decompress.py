from pathlib import Path

import click

from vqtools.cli.common import FILE, workflow
from vqtools.cli.grouping import Command
from vqtools.report.summary import Summary


@click.command(cls=Command, example="embeddings.faiss -o approximate.npy", main=["output"])
@click.argument("index")
@click.option("-o", "--output", type=FILE, required=True, help="Write the vectors: .npy.")
@workflow
def decompress(index: str, output: Path, force: bool, seed: int) -> tuple[Summary, int]:
    """Write the approximate vectors that an index holds, in input order."""
    from vqtools.compress import decompress_vectors
    from vqtools.data.loading import check_results
    from vqtools.report.compression import decompress_summary

    check_results([], [output], [index], force)
    return decompress_summary(decompress_vectors(index, output=output), output), 0
