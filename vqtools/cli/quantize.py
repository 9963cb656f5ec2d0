import sys
from pathlib import Path
from typing import Any

import click

from vqtools.cli.common import (
    BAD_INPUT,
    CHECK_FAILED,
    FILE,
    report_option,
    scheduler_option,
    workflow,
)
from vqtools.cli.grouping import Command
from vqtools.errors import require
from vqtools.report.images import quantize_summary
from vqtools.report.summary import Summary, printable
from vqtools.runtime.memory import bytes_of

_STREAM = Path("-")
_QUALITY = click.FloatRange(0, 100)


def _size(context: Any, option: Any, given: str | None) -> int | None:
    if given is None:
        return None
    if not (size := bytes_of(given)):
        raise click.BadParameter("write a size like 50000, 50kB or 1.5MB.")
    return size


@click.command(
    cls=Command,
    example="photos/ -o small/ --colors 128",
    main=["output", "colors", "quality", "report"],
)
@click.argument("images", nargs=-1, required=True, type=FILE, metavar="IMAGE_OR_FOLDER...")
@click.option(
    "-o", "--output", type=FILE, help="A folder; or for one image a file, or - for stdout."
)
@click.option(
    "--colors",
    type=click.IntRange(2, 256),
    metavar="N",
    help="The most colours to use.  [default: 64, or 256 with --quality]",
)
@click.option("--quality", type=_QUALITY, metavar="Q", help="Use the fewest colours that reach Q.")
@click.option("--min-quality", type=_QUALITY, metavar="Q", help="Write nothing below Q; exit 3.")
@click.option(
    "--max-bytes",
    callback=_size,
    metavar="SIZE",
    help="Use fewer colours to fit. If none fit, write nothing; exit 3.",
)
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
@click.option(
    "--effort", type=click.IntRange(1, 5), default=3, metavar="N", help="More time, fewer bytes."
)
@click.option(
    "--format",
    type=click.Choice(["png", "gif", "webp"], case_sensitive=False),
    help="[default: as the output is named, or png]",
)
@click.option("--shared-palette", is_flag=True, help="Choose one palette for all the images.")
@click.option("--palette", type=FILE, help="Use this palette: .json, .gpl, .txt or an image.")
@click.option(
    "--keep-color",
    multiple=True,
    metavar="COLOR",
    help="Keep one exactly, such as ff8800. Repeatable.",
)
@click.option(
    "--export-palette", type=FILE, multiple=True, help="Save it as .json, .gpl or .png. Repeatable."
)
@click.option("--in-place", is_flag=True, help="Replace each PNG, GIF or WebP with its result.")
@click.option("--skip-existing", is_flag=True, help="Pass over images whose output exists.")
@click.option("--skip-if-larger", is_flag=True, help="Where a result is larger, use the original.")
@report_option
@scheduler_option
@workflow
def quantize(images: tuple[Path, ...], output: Path | None, **options: Any) -> tuple[Summary, int]:
    """Reduce images to a palette, as PNG, GIF or lossless WebP. Read - for standard input."""
    from PIL import Image

    from vqtools.data.images.reading import MAX_PIXELS, ImageFile
    from vqtools.quantize import quantize_files

    Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Some of Pillow's decoders check its own, lower limit.
    is_piped = output == _STREAM or (not output and images == (_STREAM,))
    if is_piped:
        require(
            not sys.stdout.isatty(), "An image is no use on a terminal. Redirect it, or use -o."
        )
        as_json = click.get_current_context().params["as_json"]
        require(not as_json, "Standard output cannot carry both the image and --json.")
    inputs = [
        ImageFile("standard input", sys.stdin.buffer.read()) if path == _STREAM else path
        for path in images
    ]
    previews = bool(click.get_current_context().params["report"])
    target = sys.stdout.buffer if is_piped else output
    batch = quantize_files(inputs, target, previews=previews, **options)
    for failure in batch.failed:
        click.echo(f"Error: {printable(failure.error)}", err=True)
    codes = [CHECK_FAILED if failure.is_check else BAD_INPUT for failure in batch.failed]
    return quantize_summary(batch)._replace(on_stderr=is_piped, result=batch), min(codes, default=0)
