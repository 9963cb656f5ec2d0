"""A workflow's kernels by name, so that nothing is imported or compiled until they are needed."""

from types import SimpleNamespace
from typing import NamedTuple


class KernelModule(NamedTuple):
    name: str
    companion: str  # Another that the same work will need.

    def load(self) -> SimpleNamespace:
        from vqtools.native.loader import load

        return load(self.name)

    def compile_if_needed(self) -> None:
        from vqtools.native.loader import compile_together

        compile_together(*self)
