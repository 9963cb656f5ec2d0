"""An image to a palette: survey it, cluster its colours, remap it, and measure the result."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from vqtools.data.images.reading import Opened, open_image
from vqtools.errors import CheckError, naming
from vqtools.quantize.kernels import MODULE
from vqtools.quantize.result import Quantized
from vqtools.quantize.settings import Dither, Format, Settings, checked_settings
from vqtools.quantize.source import Source
from vqtools.quantize.spaces import Space
from vqtools.runtime.parallel import use_threads


def quantize_image(
    image: Any,
    colors: int | None = None,
    *,
    space: Space = "oklab",
    dither: Dither = "auto",
    quality: float | None = None,
    min_quality: float | None = None,
    max_bytes: int | None = None,
    effort: int = 3,
    palette: Any = None,
    keep_color: str | Sequence[Any] = (),
    format: Format = "png",
    seed: int = 0,
    threads: int | None = None,
) -> Quantized:
    """Reduce a path, a file's bytes, a PIL image or a uint8 array to at most `colors` colours.

    colors: 64 unless given, or 256 with `quality`.
    space: "oklab" looks best, and "rgb" gives the best PSNR.
    dither: "auto" dithers only where banding would show.
    quality: use the fewest colours that reach this, from 0 to 100.
    min_quality: raise CheckError if the result is worse.
    max_bytes: use fewer colours if the file would be larger. Raise CheckError if none fit.
    effort: from 1, the quickest, to 5, the smallest file.
    palette: a file or a list of colours, to use as it is.
    keep_color: colours that the palette must hold, such as "#ff8800".
    format: the kind of file that the result is for.
    """
    settings = checked_settings(
        colors,
        space=space,
        dither=dither,
        quality=quality,
        min_quality=min_quality,
        max_bytes=max_bytes,
        effort=effort,
        palette=palette,
        keep_color=keep_color,
        format=format,
        seed=seed,
    )
    with use_threads(threads), open_image(image) as opened:
        MODULE.compile_if_needed()
        return checked(quantize(opened, settings), settings, opened.name)


def quantize(opened: Opened, settings: Settings) -> Quantized:
    """The best result for the settings, even if it misses their limits."""
    source = Source(opened, settings)
    if source.lost_soft_alpha:
        message = "%s: a GIF has no soft alpha, so each pixel becomes opaque or clear."
        logging.getLogger("vqtools").warning(message, opened.name)
    with naming(opened.name):
        if settings.palette is not None:
            return source.on_palette(settings.palette)
        size, fewest = settings.colors, min(max(len(settings.kept) + 1, 2), settings.colors)
        if (target := settings.quality) is not None:
            size = _first(lambda size: source.reduced(size).quality >= target, fewest, size)
        if (limit := settings.max_bytes) and len(source.reduced(size).encode()) > limit:
            too_many = _first(lambda size: len(source.reduced(size).encode()) > limit, fewest, size)
            size = max(too_many - 1, fewest)
        return source.reduced(size)


def checked(result: Quantized, settings: Settings, name: str) -> Quantized:
    """Raise CheckError if the result misses a limit."""
    colours = f"{result.colors} colour{'s' * (result.colors > 1)}"
    if settings.max_bytes and (size := len(result.encode())) > settings.max_bytes:
        raise CheckError(
            f"{name}: with {colours} it takes {size:,} bytes, "
            f"and the limit is {settings.max_bytes:,}."
        )
    if settings.min_quality and result.quality < settings.min_quality:
        raise CheckError(
            f"{name}: with {colours} its quality is {result.quality:g}, "
            f"and the least to accept is {settings.min_quality:g}."
        )
    return result


def _first(holds: Callable[[int], bool], low: int, high: int) -> int:
    """By bisection, the least number for which `holds` is true, or `high` if there is none."""
    while low < high:
        middle = min(int((low * high) ** 0.5), high - 1)
        low, high = (low, middle) if holds(middle) else (middle + 1, high)
    return high
