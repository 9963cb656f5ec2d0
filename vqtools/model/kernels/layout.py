"""The memory that the kernel shares with Python."""

from dataclasses import dataclass

from vqtools.native.arguments import Bundle, Doubles1, Floats1, Floats3, Longs1


@dataclass(frozen=True)
class Packed(Bundle):
    """A Scorer in float32. A row is `(row - origin) * scale * factors`, then mixed."""

    origin: Doubles1  # Padded with zeros to a multiple of 4, as are the factors.
    scale: float
    factors: Floats1
    mixing: Floats3  # (four new features, feature, which of the four)
    places: Floats3  # (four anchors, feature, which of the four)
    offsets: Floats1
    ends: Longs1  # Of each set of anchors, in fours.
    gains: Floats1
    caps: Floats1
    unit: float  # Turns a length back into a score.
