from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import reading_options, scale_options, table_output, workflow
from vqtools.cli.grouping import Command
from vqtools.report.summary import Summary


@click.command(cls=Command, example="groups.json new_customers.csv -o groups.csv", main=["output"])
@click.argument("model")
@click.argument("data")
@table_output
@reading_options
@scale_options
@workflow
def assign(
    model: str, data: str, output: Path | None, force: bool, seed: int, **reading: Any
) -> tuple[Summary, int]:
    """Label rows by a saved model's clusters, which stay fixed."""
    from vqtools.data.dataset import Reading
    from vqtools.data.loading import check_results, load
    from vqtools.model import Fitting, load_model, obtain_model
    from vqtools.report.assignment import assignment_summary

    check_results([output], [], (model, data), force)
    options = Reading(**reading)
    saved = obtain_model(load_model(model), options, Fitting(), seed)
    dataset = load(data, saved.features.reading(options))
    assigned, cells = saved.label(dataset)
    if output:
        from vqtools.data.results import write_rows

        write_rows(output, dataset, assigned._asdict())
    return assignment_summary(assigned, saved, cells, dataset), 0
