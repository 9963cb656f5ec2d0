"""Outlier flagging by distance, with a calibrated threshold and a reason for each flag."""

from vqtools.outliers.result import Outliers
from vqtools.outliers.workflow import find_outliers

__all__ = ["Outliers", "find_outliers"]
