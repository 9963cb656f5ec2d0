from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import BAD_INPUT, FILE, check_outputs, workflow
from vqtools.report.summaries import Summary, printable, quantize_summary


@click.command(epilog="Example: vqtools quantize photos/ -o small/ --colors 128")
@click.argument("images", nargs=-1, required=True, type=FILE, metavar="IMAGE_OR_FOLDER...")
@click.option("-o", "--output", required=True, type=FILE, help="A .png file, or a folder.")
@click.option("--colors", type=click.IntRange(2, 256), default=64, help="The most colours to use.")
@click.option(
    "--space",
    type=click.Choice(["oklab", "rgb"]),
    default="oklab",
    help="oklab looks best; rgb gives the best PSNR.",
)
@click.option(
    "--dither",
    type=click.Choice(["auto", "none", "full"]),
    default="auto",
    help="auto dithers only where banding would show.",
)
@workflow
def quantize(
    images: tuple[Path, ...], output: Path, force: bool, **options: Any
) -> tuple[Summary, int]:
    """Reduce images to palette PNGs."""
    from vqtools.quantize.batch import Failed, Written, plan_outputs, quantize_files

    plan = plan_outputs(images, output)
    check_outputs((target for _, target in plan), (source for source, _ in plan), force)
    results = quantize_files(plan, **options)
    failed = [result for result in results if isinstance(result, Failed)]
    for failure in failed:
        click.echo(f"Error: {printable(failure.error)}", err=True)
    written = [result for result in results if isinstance(result, Written)]
    return quantize_summary(written, failed), BAD_INPUT if failed else 0
