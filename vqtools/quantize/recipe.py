"""How colours are weighed and clustered, in each space."""

from typing import NamedTuple

from vqtools.quantize.settings import Settings


class Recipe(NamedTuple):
    weighing: tuple[float, float, float]  # a, b, c: a pixel weighs a + b / (c + step^2).
    cells: int  # In the histogram, at most.
    power: float  # On a cell's weight.
    tol: float
    breaths: int  # Of relocation.


def recipe(settings: Settings) -> Recipe:
    if settings.space == "rgb":  # The least squared error, and nothing else.
        return Recipe((1, 0, 1), 1 << 16, 1, 3e-4, 4)
    size = settings.colors if settings.palette is None else len(settings.palette)
    is_large = size > 128  # Relocation then costs much, and gains little.
    # Errors show most where the step from a pixel's neighbours is small. A power below 1 keeps a
    # broad sky from taking every entry.
    return Recipe((2.6, 2304, 36), 4096 << is_large, 0.64, 1e-3, 0 if is_large else 2)
