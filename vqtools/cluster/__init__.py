"""Segmentation that says how good it is, and the comparison of two."""

from vqtools.cluster.comparing import Comparison, compare_models
from vqtools.cluster.result import Segmentation
from vqtools.cluster.workflow import segment

__all__ = ["Comparison", "Segmentation", "compare_models", "segment"]
