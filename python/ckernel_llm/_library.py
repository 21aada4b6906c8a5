"""libckernel, and how values cross to it and back."""

import json
import operator
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import cffi

from ._errors import BackendError, ContextError, Error, InputError, OutOfMemoryError

Pointer: TypeAlias = Any
Name: TypeAlias = str | os.PathLike[str]

# CMake writes this file, from the C headers.
_folder = Path(__file__).parent
_binding = json.loads((_folder / "binding.json").read_bytes())

ffi: Any = cffi.FFI()
ffi.cdef(_binding["declarations"])
lib: Any = ffi.dlopen(str(_folder / _binding["library"]))

_ERRORS: dict[int, type[Error]] = {
    lib.CK_ERROR_ARGUMENT: InputError,
    lib.CK_ERROR_BACKEND: BackendError,
    lib.CK_ERROR_MEMORY: OutOfMemoryError,
    lib.CK_ERROR_CONTEXT_FULL: ContextError,
}


def error_of(status: int, message: str, usual: type[Error] = InputError) -> Error:
    return _ERRORS.get(status, usual)(message)


def check(status: int, usual: type[Error] = InputError) -> None:
    """`usual` is raised for a failure that has no status of its own."""
    if status != lib.CK_OK:
        raise error_of(status, text_at(lib.ck_last_error()), usual)


def result_of(
    kind: str, function: Callable[..., int], *arguments: object, usual: type[Error] = InputError
) -> Any:
    """Calls a function whose last parameter is for its result, of the C type `kind`."""
    result = ffi.new(f"{kind}*")
    check(function(*arguments, result), usual)
    return result[0]


def new_handle(kind: str, function: Callable[..., int], *arguments: object, usual: type[Error]) -> Pointer:
    """It is freed with its last reference, and so never while a call uses it."""
    return ffi.gc(result_of(f"{kind}*", function, *arguments, usual=usual), getattr(lib, f"{kind}_free"))


def new_struct(kind: str, **members: object) -> Pointer:
    """Members that are None stay zero. The caller keeps alive what the others point to."""
    given = {name: value for name, value in members.items() if value is not None}
    return ffi.new(f"{kind}*", {"struct_size": ffi.sizeof(kind), **given})


def text_at(pointer: Pointer, size: int | None = None) -> str:
    if pointer == ffi.NULL:
        return ""
    data: bytes = ffi.string(pointer) if size is None else ffi.unpack(pointer, size)
    return data.decode(errors="replace")


def items_at(pointer: Pointer, count: int) -> list[Any]:
    return ffi.unpack(pointer, count) if count else []


def utf8(text: object, what: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{what} has half a surrogate pair, U+{ord(text[error.start]):X}") from None


def c_string(text: str | bytes | None, what: str) -> Pointer:
    if text is None:
        return ffi.NULL
    data = text if isinstance(text, bytes) else utf8(text, what)
    if b"\0" in data:
        raise InputError(f"{what} has a null character")
    return ffi.new("char[]", data)


def c_path(path: Name | None, what: str) -> Pointer:
    return c_string(None if path is None else os.fsencode(path), what)


def count_or_default(count: int | None, what: str) -> int:
    """To the library, 0 asks for the default."""
    if count is not None and not 0 < operator.index(count) < 2**31:
        raise InputError(f"{what} is {count}, but must be from 1 to {2**31 - 1}, or None")
    return count or 0


RELEASE = text_at(lib.ck_version().release)
