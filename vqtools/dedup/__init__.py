"""Finds near-duplicate vectors, and says how many it may have missed."""

from vqtools.dedup.result import Duplicates
from vqtools.dedup.workflow import find_duplicates

__all__ = ["Duplicates", "find_duplicates"]
