"""Texts and pairs through an encoder."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ._arrays import copy_of
from ._calls import WAKE_SECONDS, check_stop
from ._errors import CutWarning, InputError, LoadError, warn
from ._library import (
    Pointer,
    c_string,
    count_or_default,
    ffi,
    lib,
    new_handle,
    new_struct,
    result_of,
    utf8,
)


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Vectors, with what became of each text."""

    vectors: NDArray[np.float32]
    tokens: NDArray[np.int64]
    """How many of its tokens were used."""
    cut: NDArray[np.int64]
    """How many, at least, were cut off."""


@dataclass(frozen=True)
class Ranked:
    """A document's place among the others."""

    index: int
    score: float
    document: str = field(repr=False)
    cut: int = field(repr=False)


@dataclass(frozen=True)
class Classification:
    """The best label with its score, and the scores of all."""

    label: str
    score: float
    scores: dict[str, float] = field(repr=False)
    cut: int = field(repr=False)


@dataclass(frozen=True)
class EncodeOptions:
    prompt: str | None
    prompt_name: str | None
    max_length: int | None
    dimensions: int | None = None
    flags: int = 0


class Encoders:
    """A few ck_encoders on one copy of the weights, so that a query need not wait for a long list."""

    MOST = 4

    def __init__(self, model: Pointer, threads: int) -> None:
        self._model = model
        self._options = new_struct("ck_encoder_options", threads=threads)
        self._places = threading.Semaphore(self.MOST)
        self._idle = deque([self._new_encoder()])

    def encode(self, texts: list[str], seconds: list[str] | None, given: EncodeOptions) -> Embeddings:
        if seconds is not None and len(seconds) != len(texts):
            raise InputError(f"there are {len(texts)} texts, but {len(seconds)} to pair them with")
        firsts, others = _Texts(texts), None if seconds is None else _Texts(seconds)
        prompt, prompt_name = c_string(given.prompt, "prompt"), c_string(given.prompt_name, "prompt_name")
        options = new_struct(
            "ck_encoder_run_options",
            prompt=prompt,
            prompt_name=prompt_name,
            max_length=count_or_default(given.max_length, "max_length"),
            dimensions=count_or_default(given.dimensions, "dimensions"),
            flags=given.flags,
        )
        with self._borrowed() as encoder:
            inputs = firsts.array, others.array if others else ffi.NULL, len(texts)
            done = result_of("const ck_encoder_results*", lib.ck_encoder_run, encoder, *inputs, options)
            return Embeddings(
                copy_of(done.values, np.float32, done.count, done.width),
                copy_of(done.token_counts, np.int64, done.count),
                copy_of(done.cut_counts, np.int64, done.count),
            )

    @contextmanager
    def _borrowed(self) -> Iterator[Pointer]:
        while not self._places.acquire(timeout=WAKE_SECONDS):
            check_stop()
        try:
            try:
                encoder = self._idle.pop()
            except IndexError:
                encoder = self._new_encoder()
            try:
                yield encoder
            finally:
                self._idle.append(encoder)
        finally:
            self._places.release()

    def _new_encoder(self) -> Pointer:
        return new_handle("ck_encoder", lib.ck_encoder_new, self._model, self._options, usual=LoadError)


class _Texts:
    """An array of ck_text, with what it points to."""

    def __init__(self, texts: list[str]) -> None:
        self._data = [ffi.from_buffer(utf8(text, f"text {index}")) for index, text in enumerate(texts)]
        self.array = ffi.new("ck_text[]", [(data, len(data)) for data in self._data])


def list_of_texts(given: str | Iterable[str], what: str) -> list[str]:
    if isinstance(given, str):
        return [given]
    if isinstance(given, bytes | bytearray | Mapping | set | frozenset) or not isinstance(given, Iterable):
        raise TypeError(f"{what} must be a str or a list of them, not {type(given).__name__}")
    return list(given)


def warn_of_cuts(done: Embeddings) -> None:
    cut = np.flatnonzero(done.cut)
    if cut.size:
        which = ", ".join(map(str, cut[:5])) + ", ..." * (cut.size > 5)
        limit = done.tokens[cut].max()
        warn(f"{cut.size} of {done.cut.size} inputs were cut to {limit} tokens: index {which}", CutWarning)
