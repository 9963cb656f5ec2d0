"""What `check_drift` returns."""

from dataclasses import dataclass, field

from vqtools.model import Model
from vqtools.model.oddities import Oddities


@dataclass(frozen=True)
class ClusterShift:
    cluster: int
    reference_rows: int
    current_rows: int
    reference_share: float
    current_share: float
    description: str


@dataclass(frozen=True)
class Change:
    column: str
    change: str  # In a word or two, such as "higher", "wider" or "missing".
    effect: float  # The share of rows that differ.
    p_value: float
    drift: bool  # It raises the alarm by itself.
    description: str


@dataclass(frozen=True)
class Period:
    period: str  # When it starts.
    rows: int
    verdict: str
    drift: bool
    p_value: float
    moved: float
    psi: float
    unfamiliar: float
    column: str | None  # The one that changed most, if any raises the alarm.


@dataclass(frozen=True)
class Drift:
    verdict: str  # "drift", "no drift" or "too few rows".
    p_value: float  # The chance of a difference this large if nothing had changed.
    moved: float  # The share of rows that would have to change cluster to undo it.
    psi: float  # The population stability index of the clusters' shares.
    unfamiliar: float  # The share that scores higher than 99% of the reference.
    detectable: float  # A change to this share of rows would show four times in five.
    signals: list[str]  # The kinds of test that raise the alarm.
    clusters: list[ClusterShift]
    changes: list[Change]
    periods: list[Period]
    rows: int
    reference_rows: int
    oddities: Oddities
    model: Model = field(repr=False)

    @property
    def drift(self) -> bool:
        return self.verdict == "drift"

    @property
    def missing(self) -> dict[str, int]:
        """Cells of the new rows that were filled in, by column."""
        return self.oddities.missing
