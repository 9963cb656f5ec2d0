"""The memory that the quantizer's kernels share with Python.

A pixel is a little-endian RGBA word, held as an int32.
"""

from dataclasses import dataclass

from vqtools.native.arguments import (
    Bundle,
    Bytes1,
    Doubles2,
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Longs1,
)

WHITE, BLACK = -1, -1 << 24

# Columns of `Table.cells`. The first four are sums of weight times red, green, blue and alpha.
WEIGHT, COUNT, WORD = 4, 5, 6
# Places in `Table.state`.
USED, LEVEL = 0, 1
# At level 0 a cell is one word. From this level on, all clear pixels share a cell. Each further
# level ignores more bits of the others.
VISIBLE_LEVEL = 1

BLOCK_BITS = 3  # A survey describes blocks of 8 × 8 pixels.
# A block's word counts its pixels that are like both the left and the upper one, and those that
# are at most a gentle step from them. Its top half sums the steps.
SAME_SHIFT, CALM_SHIFT, STEPS_SHIFT = 0, 8, 16

# Rows of `Lanes.axes`.
POINT, CARRIED, TARGET, CHOSEN, ERROR, UP, UP_LEFT = range(7)
GRAINY = 19


@dataclass(frozen=True)
class Table(Bundle):
    """A hash table of colour cells, which grow when there are too many."""

    slots: Longs1  # A power of two of them. Each is 0, or a key and then 1 + its cell's row.
    cells: Doubles2  # Sums of whole numbers, so they are exact in any order.
    state: Longs1


@dataclass(frozen=True)
class Conversion(Bundle):
    """From a pixel to its point in a colour space."""

    curve: Floats1  # For each of the 256 levels of a channel.
    to_cones: Floats2  # (3, 3), followed by cube roots. Empty if `curve` gives the axes.
    to_axes: Floats2
    grey: float  # Taken off the first axis.
    opaque: float  # The last axis of an opaque pixel.


@dataclass(frozen=True)
class Entries(Bundle):
    """A palette: first the entries that are not opaque, then the rest by their first axis."""

    axes: Floats2  # (4, entry)
    first_opaque: int
    starts: Ints1  # For each 256th of the first axis from -0.5 up, the first opaque entry there.
    numbers: Bytes1  # What to write for each entry.
    solids: Ints1  # Colours that are never dithered.


@dataclass(frozen=True)
class Diffusion(Bundle):
    """How a pixel takes up its neighbours' errors. Each array has a value for each axis.

    A block's grain goes from 0 to 1 as its roughness passes GRAINY.
    """

    gains: Floats1  # The share of the error that it tries to cancel.
    leaks: Floats1  # The share of what is left that it passes on,
    grain_leaks: Floats1  # plus this times the grain.
    limits: Floats1  # The most that it passes on.
    thrift: float  # The squared distance that it may add to repeat the entry on its left,
    grain_thrift: float  # plus this times the grain,
    rough_thrift: float  # plus this times the roughness.


@dataclass(frozen=True)
class Lanes(Bundle):
    """One thread's working memory."""

    axes: Floats3  # (4, row, lane)
    entries: Ints1  # (lane)
    above: Floats2  # (column, 4): the errors of the line above a band. Zeros at first.
