"""Drift checks: whether new rows fall among fixed clusters, and in each column, as before."""

from vqtools.drift.result import Drift
from vqtools.drift.workflow import check_drift

__all__ = ["Drift", "check_drift"]
