"""NumPy arrays as a graph's buffers, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InputError
from ._library import Pointer, c_string, check, ffi, items_at, lib, new_struct, text_at

_DTYPES: dict[int, type[np.generic]] = {
    lib.CK_FP32: np.float32,
    lib.CK_FP16: np.float16,
    lib.CK_INT32: np.int32,
    lib.CK_BF16: np.uint16,
}


@dataclass(frozen=True)
class Buffer:
    """An input or an output of a graph."""

    dtype: str
    shape: tuple[int | str, ...]
    """An axis whose length follows the inputs has a name instead, such as "tokens"."""


def buffers_of(graph: Pointer, role: int) -> dict[str, Buffer]:
    """`graph` is a ck_graph_info."""
    sizes = {
        text_at(graph.dimensions[i].name): graph.dimensions[i].value for i in range(graph.dimension_count)
    }

    def extent(axis: Pointer) -> int | str:
        name, mult, div = text_at(axis.dimension), axis.mult or 1, axis.div or 1
        if name in ("tokens", "output_tokens", "texts") or name not in sizes:
            return name + f"*{mult}" * (mult > 1) + f"/{div}" * (div > 1)
        return int(sizes[name] * mult // div)

    return {
        text_at(buffer.name): Buffer(
            text_at(lib.ck_dtype_name(buffer.dtype)),
            tuple(extent(buffer.axes[i]) for i in range(buffer.rank)),
        )
        for buffer in items_at(graph.buffers, graph.buffer_count)
        if buffer.role == role
    }


def as_int32(values: ArrayLike, what: str) -> NDArray[np.int32]:
    array = _as_array(values, what)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"{what} must be whole numbers, not {array.dtype}")
    if array.size and not -(2**31) <= int(array.min()) <= int(array.max()) < 2**31:
        raise InputError(f"{what} must fit 32 bits")
    return np.require(array, np.int32, ["C", "ALIGNED"])


def as_float32(values: ArrayLike, what: str) -> NDArray[np.float32]:
    array = _as_array(values, what)
    if not np.can_cast(array.dtype, np.float32, "same_kind"):
        raise InputError(f"{what} must be real numbers, not {array.dtype}")
    try:
        with np.errstate(over="raise"):
            return np.require(array, np.float32, ["C", "ALIGNED"])
    except FloatingPointError:
        raise InputError(f"{what} must be within the range of float32") from None


def _as_array(values: ArrayLike, what: str) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what}: {error}") from None


class NamedArray:
    """A ck_array, with what it points to. The values become dense, aligned and of native byte order."""

    def __init__(self, name: str, values: ArrayLike, dtype: str, role: str) -> None:
        what = f"{role} '{name}'"
        is_whole = dtype == "int32"
        array: NDArray[Any] = as_int32(values, what) if is_whole else as_float32(values, what)
        if array.size == 0:
            raise InputError(f"{what} is empty")
        self._parts = {
            "name": c_string(name, "a name"),
            "data": ffi.from_buffer(array),
            "shape": ffi.new("int64_t[]", array.shape),
        }
        kind = lib.CK_INT32 if is_whole else lib.CK_FP32
        self.struct = new_struct("ck_array", bytes=array.nbytes, rank=array.ndim, dtype=kind, **self._parts)


def named_arrays(given: Mapping[str, ArrayLike], known: Mapping[str, Buffer], role: str) -> list[NamedArray]:
    for name in given:
        if name not in known:
            others = f"; it has {', '.join(known)}" if 0 < len(known) <= 10 else ""
            raise InputError(f"the graph has no {role} '{name}'{others}")
    return [NamedArray(name, values, known[name].dtype, role) for name, values in given.items()]


def copy_of(data: Pointer, dtype: type[np.generic], *shape: int) -> NDArray[Any]:
    array: NDArray[Any] = np.empty(shape, dtype)
    if array.size:
        ffi.memmove(array, data, array.nbytes)
    return array


def run_graph(
    session: Pointer, inputs: list[NamedArray], outputs: Mapping[str, Buffer]
) -> dict[str, NDArray[Any]]:
    check(lib.ck_session_run(session, [each.struct for each in inputs], len(inputs)))
    results = {}
    for name in outputs:
        found = ffi.new("const ck_array**")
        # An output with a condition may not be part of this step.
        if lib.ck_session_output(session, name.encode(), found) == lib.CK_OK:
            results[name] = _read_array(found[0])
    return results


def _read_array(given: Pointer) -> NDArray[Any]:
    array = copy_of(given.data, _DTYPES[given.dtype], *items_at(given.shape, given.rank))
    # NumPy has no bf16, which is the upper half of a float32.
    return (array.astype(np.uint32) << 16).view(np.float32) if given.dtype == lib.CK_BF16 else array
