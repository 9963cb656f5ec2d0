"""Finds a kernel module's machine code in the cache, or has it built, and links it."""

import ctypes
import json
import logging
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from types import SimpleNamespace
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from vqtools.native.arguments import encoder
from vqtools.native.target import current_target
from vqtools.runtime import progress
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.parallel import run

# Numba's convention: status = function(where to put the result, where to put an error, words).
_Word = ctypes.POINTER(ctypes.c_int64)
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, _Word, _Word, ctypes.c_char_p)
_HERE = Path(__file__).parent
_locks: dict[str, Lock] = {}
_said: dict[str, object] = {}


def load(module: str) -> SimpleNamespace:
    """The kernels that `module` lists in `__all__`, as functions. Threads may compile one each."""
    with _locks.setdefault(module, Lock()):
        return _load(module)


@cache
def compile_together(*modules: str) -> None:
    """Have those modules that are not yet cached built side by side, not in turn."""
    with progress.stage("Compiling"):
        run(load, [module for module in modules if not any(map(os.path.isfile, _paths(module)))])


@cache
def _paths(module: str) -> list[Path]:
    name = f"{module}-{_fingerprint(module)}.kernels"
    return [folder / name for folder in _cache_folders()]


@cache
def _load(module: str) -> SimpleNamespace:
    paths = _paths(module)
    for path in paths:
        with suppress(OSError, zlib.error):  # zlib's checksum catches a damaged file.
            return _link(zlib.decompress(path.read_bytes()))
    built = _build(module)
    for path in paths:
        with suppress(OSError):
            with atomic_write(path) as file:
                file.write(zlib.compress(built))
            break
    else:
        _say_once("No cache folder is writable, so every run compiles. Set NUMBA_CACHE_DIR to one.")
    return _link(built)


def _fingerprint(module: str) -> str:
    """Changes with the CPU, the compiler, and any source file that a kernel may call."""
    target = current_target()
    digest = sha256(repr((target.triple, sorted(target.features))).encode())
    digest.update(llvmlite.__version__.encode())
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(module)
    for folder in (_HERE, _HERE.parent / "engine" / "kernels", Path(spec.origin).parent):
        for source in sorted(folder.glob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:20]


def _cache_folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen) / "vqtools"]
    folders = [_HERE / "__pycache__"]
    with suppress(RuntimeError):  # The user has no home.
        folders.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vqtools")
    return folders


def _build(module: str) -> bytes:
    """Compile in a child, which keeps Numba's memory out of this process and dies on Ctrl-C."""
    import subprocess

    _say_once("Compiling vqtools' kernels for this CPU. This takes about ten seconds, once.")
    # The caller's Numba settings must not leak in. `build` optimizes, so Numba need not.
    environment = {name: value for name, value in os.environ.items() if name[:6] != "NUMBA_"} | {
        "NUMBA_OPT": "0",
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": current_target().flags,
        "PYTHONPATH": os.pathsep.join([str(_HERE.parents[1]), *map(str, sys.path)]),
    }
    with progress.stage("Compiling"):
        child = subprocess.run(
            [sys.executable, "-P", "-c", "from vqtools.native.build import main; main()", module],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    if child.returncode:
        raise RuntimeError(f"Could not compile {module}:\n{child.stderr.decode(errors='replace')}")
    return child.stdout


def _say_once(message: str) -> None:
    token = object()
    if _said.setdefault(message, token) is token:  # Two threads may get here together.
        logging.getLogger("vqtools").warning(message)


def _link(built: bytes) -> SimpleNamespace:
    header, code = built.split(b"\n", 1)
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), current_target().machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    kernels = {
        name: _callable(linker.get_function_address(symbol), kinds)
        for name, (symbol, kinds) in json.loads(header).items()
    }
    linker.detach()  # Never free the code: a thread may be inside it as Python exits.
    return SimpleNamespace(**kernels)


def _callable(address: int, kinds: list[tuple[str, int]]) -> Callable[..., int]:
    entry, encoders = _ENTRY(address), [encoder(*kind) for kind in kinds]

    def call(*arguments: Any) -> int:
        words = b"".join([encode(value) for encode, value in zip(encoders, arguments, strict=True)])
        result = ctypes.c_int64()
        if entry(result, result, words):
            raise RuntimeError("A kernel raised an exception.")
        return result.value

    return call
