from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import (
    feature_options,
    reading_options,
    report_option,
    scale_options,
    table_output,
    workflow,
)
from vqtools.cli.grouping import Command
from vqtools.report.summary import Summary


def _names(context: Any, option: Any, given: Sequence[str]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise click.BadParameter('write it as CLUSTER=NAME, such as "0=Big spenders".')
    return dict(each.split("=", 1) for each in given)


@click.command(
    cls=Command,
    example="customers.csv -o groups.csv --save-model groups.json",
    main=["output", "k", "save_model", "report"],
)
@click.argument("data")
@table_output
@click.option("-k", default="auto", metavar="N|auto", help="Number of clusters.")
@click.option("--k-range", metavar="LOW:HIGH", help="The numbers that auto tries.  [default: 2:12]")
@click.option(
    "--validate",
    multiple=True,
    metavar="COLUMN",
    help="Leave it out, and test the clusters on it. DURATION,EVENT tests survival.",
)
@click.option("--name", multiple=True, callback=_names, metavar="N=NAME", help="Name a cluster.")
@click.option("--min-size", metavar="SIZE", help="The fewest rows in a cluster: 50, or 5%.")
@click.option("--trim", metavar="SHARE", help="Let this farthest share of rows shape no centroid.")
@click.option(
    "--method",
    type=click.Choice(["kmeans", "medians", "dbscan", "spectral"]),
    default="kmeans",
    help="medians resists outliers. dbscan and spectral follow rings and chains.",
)
@click.option("--eps", type=float, help="The reach of dbscan.  [default: from the data]")
@click.option("--neighbors", type=int, metavar="N", help="For dbscan and spectral.  [default: 10]")
@click.option(
    "--metric", type=click.Choice(["euclidean", "cosine"]), help="[default: cosine for text only]"
)
@click.option("--geo", metavar="LAT,LON", help="Cluster these places on the sphere, in kilometres.")
@click.option("--pca", type=click.IntRange(1), metavar="N", help="Cluster N principal components.")
@click.option("--model", metavar="FILE", help="Start from a saved model's clusters.")
@click.option("--update", metavar="MODEL", help="The same, and move them towards the new rows.")
@click.option(
    "--split", type=int, metavar="CLUSTER", help="Cut one of the model's clusters in two."
)
@click.option("--merge", metavar="A,B", help="Join some of the model's clusters.")
@feature_options
@reading_options
@report_option
@scale_options
@workflow
def cluster(data: str, output: Path | None, force: bool, **options: Any) -> tuple[Summary, int]:
    """Put rows in groups, describe them, and say how far to trust them."""
    from vqtools.cluster import segment
    from vqtools.data.loading import check_results
    from vqtools.report.segments import segmentation_summary

    # A model that is refined may be saved over itself, with --force.
    check_results([output], [options["save_model"]], [data], force)
    check_results([output], [], (options["model"], options["update"]), force)
    result = segment(data, **options)
    if output:
        from vqtools.data.results import write_rows

        results: dict[str, Any] = {"cluster": result.cluster, "distance": result.distance}
        results |= {} if result.trimmed is None else {"trimmed": result.trimmed}
        write_rows(output, result.data, results)
    summary = segmentation_summary(result)
    is_changed = options["update"] or options["merge"] or options["split"] is not None
    if is_changed and not options["save_model"]:
        summary.lines.append("The model file is unchanged. --save-model keeps these clusters.")
    return summary, 0
