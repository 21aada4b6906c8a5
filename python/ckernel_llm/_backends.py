"""Listing and choosing backends."""

import os
from dataclasses import dataclass
from pathlib import Path

from ._calls import run
from ._errors import BackendError
from ._library import (
    Name,
    Pointer,
    c_path,
    ffi,
    items_at,
    lib,
    new_handle,
    new_struct,
    result_of,
    text_at,
)


@dataclass(frozen=True)
class Backend:
    """A set of kernels, such as those for AVX2."""

    name: str
    description: str
    file: Path
    automatic: bool
    """False if it is used only when it is named."""
    problem: str | None
    """Why it cannot run a model here."""

    @property
    def usable(self) -> bool:
        return self.problem is None


def backends() -> list[Backend]:
    """Those that come with the package, and those in the folders of CKERNEL_BACKEND_PATH."""
    registry = run(lambda: new_registry(None, 0))
    info = describe_registry(registry)
    return [_read_backend(each) for each in items_at(info.installed, info.installed_count)]


def new_registry(backend: Name | None, flags: int) -> Pointer:
    name = c_path(backend, "backend")
    options = new_struct("ck_registry_options", backend=name, flags=flags)
    return new_handle("ck_registry", lib.ck_registry_new, options, usual=BackendError)


def describe_registry(registry: Pointer) -> Pointer:
    return result_of("const ck_registry_info*", lib.ck_registry_describe, registry)


def _read_backend(info: Pointer) -> Backend:
    file = Path(os.fsdecode(ffi.string(info.file)))
    name = text_at(info.name) or file.stem
    return Backend(name, text_at(info.description), file, bool(info.automatic), text_at(info.problem) or None)
