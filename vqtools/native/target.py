"""The CPU that kernels are compiled for, and the vector shapes that suit it."""

import os
from dataclasses import dataclass
from functools import cache, cached_property

import llvmlite.binding as llvm

MOST_LANES = 64  # In a tile, on any CPU.


@dataclass(frozen=True)
class Target:
    triple: str
    features: frozenset[str]

    @cached_property
    def flags(self) -> str:
        return ",".join(f"+{name}" for name in sorted(self.features))

    @cached_property
    def lanes(self) -> int:
        """How many 32-bit values one register holds."""
        return 16 if "avx512bw" in self.features else 8 if {"avx", "avx2"} & self.features else 4

    @cached_property
    def tile(self) -> int:
        """How many rows are scored at once. Their sums for 4 centroids fill half the registers."""
        has_32_registers = self.lanes == 16 or "neon" in self.features
        return self.lanes * (4 if has_32_registers else 2)

    @cached_property
    def byte_dot(self) -> str | None:
        """The instruction that multiplies bytes, if the CPU has a fast one."""
        if self.lanes == 16:
            return "vpdpbusd" if "avx512vnni" in self.features else "vpmaddubsw"
        if "avx2" in self.features:
            return "vpdpbusd" if "avxvnni" in self.features else "vpmaddubsw"
        return "sdot" if "dotprod" in self.features else None

    def machine(self) -> llvm.TargetMachine:
        """A code generator for the baseline CPU plus `features`, and nothing else."""
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        return llvm.Target.from_triple(self.triple).create_target_machine(
            features=self.flags, opt=3, jit=True
        )


@cache
def current_target() -> Target:
    """This CPU. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can take features away, never add them."""
    features = {name for name, present in llvm.get_host_cpu_features().items() if present}
    name = os.environ.get("NUMBA_CPU_NAME")
    asked = os.environ.get("NUMBA_CPU_FEATURES", "" if name == "generic" else None)
    if asked is not None:
        features &= {flag[1:] for flag in asked.split(",") if flag.startswith("+")}
    return Target(llvm.get_process_triple(), frozenset(features))
