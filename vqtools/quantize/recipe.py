"""How colours are weighed and clustered, for each space and effort."""

from typing import NamedTuple

from vqtools.quantize.settings import Settings


class Recipe(NamedTuple):
    weighing: tuple[float, float, float]  # a, b, c: a pixel weighs a + b / (c + step^2).
    cells: int  # In the histogram, at most.
    power: float  # On a cell's weight.
    scales: tuple[float, ...]  # Of the axes.
    tol: float
    breaths: int  # Of relocation.


def recipe(settings: Settings) -> Recipe:
    extra = max(settings.effort - 3, 0)
    if settings.space == "rgb":  # The least squared error, and nothing else.
        return Recipe((1, 0, 1), 1 << 16, 1, (1, 1, 1, 1), 3e-4, 3 + 2 * extra)
    size = settings.colors if settings.palette is None else len(settings.palette)
    is_large = size > 128  # Relocation then costs much, and gains little.
    breaths = 2 * extra + 2 * (settings.effort > 1 and not is_large)
    # Errors show most where the step from a pixel's neighbours is small. A power below 1 keeps a
    # broad sky from taking every entry. Dithering mends lightness well, but can only mix the hues
    # that the palette has, so hue counts for more.
    return Recipe(
        (2.6, 2304, 36), 4096 << is_large + extra, 0.65, (1, 1.35, 1.55, 1), 1e-3, breaths
    )
