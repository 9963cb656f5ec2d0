from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import reading_options, scale_options, table_output, workflow
from vqtools.cli.grouping import Command
from vqtools.report.summary import Summary


@click.command(cls=Command, example="spring.json autumn.json customers.csv", main=["output"])
@click.argument("model_a")
@click.argument("model_b")
@click.argument("data")
@table_output
@reading_options
@scale_options
@workflow
def compare(
    model_a: str, model_b: str, data: str, output: Path | None, force: bool, **options: Any
) -> tuple[Summary, int]:
    """Say which of two models' clusters held, split, merged or are new."""
    from vqtools.cluster import compare_models
    from vqtools.data.loading import check_results
    from vqtools.report.segments import comparison_summary

    check_results([output], [], (model_a, model_b, data), force)
    summary = comparison_summary(compare_models(model_a, model_b, data, **options))
    if output:
        from vqtools.data.results import write_records

        write_records(output, summary.facts["mapping"])
    return summary, 0
