"""The kernels on other CPUs: run where this one can stand in, and inspected where it can't."""

import platform
import re

import pytest
from support import ROOT, python

from vqtools.native.target import current_target

x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
not_avx2 = pytest.mark.skipif(
    (current_target().lanes, current_target().byte_dot) == (8, "vpmaddubsw"),
    reason="every other test runs on these kernels",
)

AVX2 = "+sse4.2,+avx,+avx2,+fma,+bmi,+bmi2"
AVX512 = AVX2 + ",+avx512f,+avx512vl,+avx512dq,+avx512bw"

KERNEL_TESTS = [
    "tests/engine/test_steps.py",
    "tests/quantize/test_kernels.py",
    "tests/dedup/test_kernels.py",
    "tests/model/test_kernels.py",
    "tests/compress/test_kernels.py",
]

WIDEST_TILE = """
import subprocess, sys, pytest
from vqtools.native import loader, target
target.Target.tile = 64
child = "from vqtools.native import target; target.Target.tile = 64; "
child += "from vqtools.native.build import main; main()"
loader._build = lambda module: subprocess.check_output([sys.executable, "-c", child, module])
sys.exit(pytest.main(["-q", "-x", *sys.argv[1:]]))
"""

ASSEMBLE = """
import sys
import llvmlite.binding as llvm
from vqtools.native import target
here = target.current_target()
flags = frozenset(sys.argv[1].replace("+", "").split(",")) - {""}
target.current_target = lambda: target.Target(here.triple, flags)
from vqtools.native.build import compile_module
print(target.current_target().machine().emit_assembly(compile_module(sys.argv[2])[1]))
"""


@pytest.mark.parametrize(
    "env",
    [
        {"NUMBA_CPU_NAME": "generic"},
        pytest.param(
            {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2}, marks=[x86, not_avx2]
        ),
    ],
    ids=["generic", "avx2"],
)
def test_kernels_match_numpy_on(env):
    done = python("-m", "pytest", "-q", "-x", *KERNEL_TESTS, env=env, cwd=ROOT)
    assert done.returncode == 0, done.stdout


def test_kernels_match_numpy_with_the_widest_tile(tmp_path):
    """AVX-512 scores 64 rows at once, which fills every bit of a lane mask."""
    env = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "0"}
    done = python("-c", WIDEST_TILE, *KERNEL_TESTS, env=env, cwd=ROOT)
    assert done.returncode == 0, done.stdout


@x86
@pytest.mark.parametrize(
    ("features", "present", "absent"),
    [
        ("", "mulps", r"\tv[a-z]+\t|%[yz]mm|pmaddubsw|tzcnt|popcnt"),
        pytest.param(AVX2, r"vpmaddubsw.*%ymm", r"%zmm|%k[0-7]|vpdpbusd", marks=not_avx2),
        (AVX2 + ",+avxvnni", r"vpdpbusd.*%ymm", r"%zmm|%k[0-7]"),
        (AVX512, r"vpmaddubsw.*%zmm", "vpdpbusd"),
        (AVX512 + ",+avx512vnni", r"vpdpbusd.*%zmm", "vpmaddubsw"),
    ],
    ids=["generic", "avx2", "avx-vnni", "avx512", "avx512-vnni"],
)
def test_only_the_targets_instructions_are_emitted(features, present, absent):
    env = {"NUMBA_OPT": "0", "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    done = python("-c", ASSEMBLE, features, "vqtools.engine.kernels.steps", env=env)
    assert re.search(present, done.stdout), done.stderr
    assert not re.search(absent, done.stdout)


@x86
@pytest.mark.parametrize(
    ("workflow", "present"),
    [("quantize", "vpminsd"), ("dedup", "vpdpbusd"), ("model", "vfmadd")],
)
def test_workflows_compile_for_avx512(workflow, present):
    features = AVX512 + ",+avx512vnni"
    env = {"NUMBA_OPT": "0", "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    done = python("-c", ASSEMBLE, features, f"vqtools.{workflow}.kernels.exports", env=env)
    assert re.search(rf"{present}.*%zmm", done.stdout), done.stderr


def test_settings_cannot_add_a_feature():
    show = "from vqtools.native.target import *; print(*current_target().features)"
    asked = {"NUMBA_CPU_NAME": "sapphirerapids", "NUMBA_CPU_FEATURES": AVX512 + ",+amx-int8,+xop"}
    done = python("-c", show, env=asked, check=True)
    assert set(done.stdout.split()) <= current_target().features
