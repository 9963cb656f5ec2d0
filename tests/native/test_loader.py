import numpy as np
import pytest
from support import python

from vqtools.native.loader import load

KERNEL = """
from vqtools.native.arguments import Doubles1
from vqtools.native.build import kernel
from tiny.helper import FACTOR
__all__ = ["last"]

@kernel
def last(values: Doubles1, more: float) -> int:
    return int(FACTOR * (values[-1] + more))
"""
CALL = """
import sys, numpy
from vqtools.native.loader import load
print(load("tiny.kernels").last(numpy.arange(4.0), 0.5), "numba" in sys.modules)
"""


@pytest.fixture
def call(tmp_path):
    package = tmp_path / "tiny"
    package.mkdir()
    (package / "kernels.py").write_text(KERNEL)
    (package / "helper.py").write_text("FACTOR = 2")

    def call(cache=tmp_path / "cache"):
        return python("-c", CALL, env={"NUMBA_CACHE_DIR": str(cache)}, cwd=tmp_path, check=True)

    return call


def test_it_compiles_once_says_so_and_never_imports_numba(call):
    first, second = call(), call()
    assert "Compiling" in first.stderr
    assert (second.stderr, second.stdout) == ("", "7 False\n")


def test_an_edited_callee_or_a_damaged_cache_compiles_again(call, tmp_path):
    call()
    (tmp_path / "tiny" / "helper.py").write_text("FACTOR = 20")
    assert call().stdout == "70 False\n"
    for cached in (tmp_path / "cache").rglob("*.kernels"):
        cached.write_bytes(cached.read_bytes()[:-9])
    assert call().stdout == "70 False\n"


def test_it_works_with_nowhere_to_cache(call, tmp_path):
    done = call(cache=tmp_path / "tiny" / "helper.py" / "not a folder")
    assert done.stdout == "7 False\n"
    assert "No cache folder is writable" in done.stderr


def test_a_wrong_argument_is_refused():
    with pytest.raises(TypeError, match="expected Source"):
        load("vqtools.engine.kernels.steps").update(None, None, 1.0, np.empty(2))
