"""Compiles a kernel module. The result is a JSON header line, then object code.

A kernel returns an int and allocates nothing, so its code needs no runtime.
"""

import json
import sys
from collections import namedtuple
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from vqtools.native.arguments import kind_of
from vqtools.native.target import current_target

_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_C_LIBRARY = {"memset", "memcpy", "memmove"}
_shared: list[Any] = []


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function into each of its callers."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)


def reordered(function: Callable[..., Any]) -> Any:
    """Like `kernel`, and lets the compiler reorder a sum so as to vectorize it."""
    return numba.njit(forceinline=True, fastmath={"reassoc", "contract"}, **_OPTIONS)(function)


def shared(function: Callable[..., Any]) -> Any:
    """Compile a large function once for all its callers, which shortens the build."""
    _shared.append(numba.njit(forceinline=False, **_OPTIONS)(function))
    return _shared[-1]


def compile_module(name: str) -> tuple[dict[str, Any], llvm.ModuleRef]:
    """Each kernel's symbol and parameter kinds, and one optimized module that holds them all."""
    source = import_module(name)
    for function in _shared:  # Left alone, Numba compiles one again for each literal argument.
        function.compile(tuple(map(_numba_type, _parameters(function))))
        function.disable_compile()
    header, module = {}, llvm.parse_assembly("")
    for export in source.__all__:
        function = getattr(source, export)
        parameters = _parameters(function)
        entry = _entry_point(function, parameters)
        (signature,) = entry.signatures
        symbol = entry.overloads[signature].fndesc.llvm_func_name
        header[export] = (symbol, [kind_of(parameter) for parameter in parameters])
        module.link_in(llvm.parse_assembly(entry.inspect_llvm(signature)))
    _optimize(module, {symbol for symbol, _ in header.values()})
    return header, module


def _parameters(function: Any) -> list[Any]:
    return [kind for name, kind in function.__annotations__.items() if name != "return"]


def _entry_point(function: Any, parameters: list[Any]) -> Any:
    """Wrap a kernel as a function of one pointer, to its encoded arguments."""
    decoded = types.Tuple([_numba_type(parameter) for parameter in parameters])

    @intrinsic
    def decode(_: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _Decoder(context, builder, arguments[0]).read(decoded)

        return decoded(words), emit

    @kernel
    def entry(words: Any) -> int:
        return function(*decode(words))

    entry.compile(types.int64(types.CPointer(types.int64)))
    return entry


@cache
def _numba_type(annotation: Any) -> Any:
    if is_dataclass(annotation):
        kinds: dict[str, Any] = {field.name: field.type for field in fields(annotation)}
        members = {name: _numba_type(kind) for name, kind in kinds.items()}
        record = namedtuple(kind_of(annotation)[0], members)  # type: ignore[misc]
        return types.BaseTuple.from_types(list(members.values()), record)
    name, axes = kind_of(annotation)
    if axes:
        return types.Array(getattr(types, name), axes, "C")
    return {"int": types.int64, "float": types.float64}[name]


class _Decoder:
    """Emits the inverse of `arguments.encoder`."""

    def __init__(self, context: Any, builder: Any, words: Any) -> None:
        self.context, self.builder, self.words, self.used = context, builder, words, 0

    def read(self, kind: Any) -> Any:
        context, builder = self.context, self.builder
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [self.read(member) for member in kind])
        word = builder.load(builder.gep(self.words, [ir.IntType(64)(self.used)]), align=1)
        self.used += 1
        if not isinstance(kind, types.Array):
            return builder.bitcast(word, context.get_value_type(kind))
        array = context.make_array(kind)(context, builder)
        shape = [self.read(types.int64) for _ in range(kind.ndim)]
        strides = [ir.IntType(64)(kind.dtype.bitwidth // 8)]
        for length in reversed(shape[1:]):
            strides.insert(0, builder.mul(strides[0], length))
        data = builder.inttoptr(word, array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()


def _optimize(module: llvm.ModuleRef, entries: set[str]) -> None:
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name not in entries:
            symbol.linkage = "internal"
    names = {each.fndesc.llvm_func_name for shared in _shared for each in shared.overloads.values()}
    for symbol in module.functions:
        if symbol.name in names:
            symbol.add_function_attribute("noinline")
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.loop_unrolling = True
    passes = llvm.create_pass_builder(current_target().machine(), tuning)
    passes.getModulePassManager().run(module, passes)
    needed = {symbol.name for symbol in module.functions if symbol.is_declaration} - _C_LIBRARY
    if runtime := sorted(name for name in needed if not name.startswith("llvm.")):
        raise RuntimeError(f"A kernel needs Numba's runtime: {', '.join(runtime)}")


def build(name: str) -> bytes:
    header, module = compile_module(name)
    return json.dumps(header).encode() + b"\n" + current_target().machine().emit_object(module)


def main() -> None:
    """Compile the module named on the command line, to standard output."""
    sys.stdout.buffer.write(build(sys.argv[1]))
