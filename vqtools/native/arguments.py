"""What a kernel can take, and how it is passed: as one run of 64-bit words.

An int or a float is one word. An array is its address, then its shape. A bundle is its fields.
"""

from collections.abc import Callable
from ctypes import addressof, c_char
from dataclasses import fields
from functools import cache, partial
from struct import Struct
from typing import Annotated, Any, get_args

import numpy as np
from numpy.typing import NDArray

# A C-contiguous array, with its element type and number of axes.
Bytes1 = Annotated[NDArray[np.uint8], "uint8", 1]
Bytes2 = Annotated[NDArray[np.uint8], "uint8", 2]
Codes2 = Annotated[NDArray[np.int8], "int8", 2]
Ints1 = Annotated[NDArray[np.int32], "int32", 1]
Ints2 = Annotated[NDArray[np.int32], "int32", 2]
Ints3 = Annotated[NDArray[np.int32], "int32", 3]
Longs1 = Annotated[NDArray[np.int64], "int64", 1]
Longs2 = Annotated[NDArray[np.int64], "int64", 2]
Floats1 = Annotated[NDArray[np.float32], "float32", 1]
Floats2 = Annotated[NDArray[np.float32], "float32", 2]
Floats3 = Annotated[NDArray[np.float32], "float32", 3]
Doubles1 = Annotated[NDArray[np.float64], "float64", 1]
Doubles2 = Annotated[NDArray[np.float64], "float64", 2]


class Bundle:
    """Base of the frozen dataclasses that kernels take. Each is encoded only once."""

    encoded: bytes

    def __post_init__(self) -> None:
        encoders = _field_encoders(type(self))  # type: ignore[arg-type]
        words = b"".join([encode(getattr(self, name)) for name, encode in encoders])
        object.__setattr__(self, "encoded", words)

    def __reduce__(self) -> Any:
        """Addresses mean nothing in another process, so it is made again, from any `recipe`."""
        parts = tuple(getattr(self, name) for name, _ in _field_encoders(type(self)))  # type: ignore[arg-type]
        return vars(self).get("recipe", (type(self), parts))


def kind_of(annotation: Any) -> tuple[str, int]:
    """The name and number of axes of a parameter's type."""
    if array := get_args(annotation):
        return array[1], array[2]
    return annotation.__name__, 0


@cache
def encoder(name: str, axes: int) -> Callable[[Any], bytes]:
    """Encodes one kind of argument. Machine code trusts its arguments, so they are checked here."""
    if name in ("int", "float"):
        return Struct("q" if name == "int" else "d").pack
    if not axes:
        return partial(_encode_bundle, name)
    dtype, pack = np.dtype(name), Struct("q" * (axes + 1)).pack

    def encode_array(array: Any) -> bytes:
        flags = array.flags
        if array.dtype != dtype or array.ndim != axes or not flags.c_contiguous:
            raise TypeError(f"expected a C-contiguous {name} array with {axes} axes")
        if not array.size:
            return pack(0, *array.shape)
        # The first way is several times quicker, which small fits notice.
        address = addressof(c_char.from_buffer(array)) if flags.writeable else array.ctypes.data
        return pack(address, *array.shape)

    return encode_array


def _encode_bundle(name: str, bundle: Bundle) -> bytes:
    if type(bundle).__name__ != name:
        raise TypeError(f"expected {name}, not {type(bundle).__name__}")
    return bundle.encoded


@cache
def _field_encoders(bundle: Any) -> list[tuple[str, Callable[[Any], bytes]]]:
    return [(field.name, encoder(*kind_of(field.type))) for field in fields(bundle)]
