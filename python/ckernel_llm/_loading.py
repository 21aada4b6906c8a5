"""From a model's name and options to the library's handles."""

import os
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Buffer, NamedArray, buffers_of, named_arrays, run_graph
from ._backends import describe_registry, new_registry
from ._batch import Batch
from ._encoding import Encoders
from ._errors import InputError, LoadError, NotFoundError
from ._library import (
    Name,
    Pointer,
    c_path,
    c_string,
    check,
    ffi,
    items_at,
    lib,
    new_handle,
    new_struct,
    result_of,
    text_at,
)

Kind: TypeAlias = Literal["generator", "embedder", "classifier", "graph"]
Task: TypeAlias = Literal["generate", "embed", "score"]

TASKS: dict[Task | None, int] = {
    None: lib.CK_TASK_STATED,
    "generate": lib.CK_TASK_GENERATE,
    "embed": lib.CK_TASK_EMBED,
    "score": lib.CK_TASK_SCORE,
}
_KINDS: dict[int, Kind] = {
    lib.CK_KIND_GENERATOR: "generator",
    lib.CK_KIND_EMBEDDER: "embedder",
    lib.CK_KIND_CLASSIFIER: "classifier",
}


@dataclass(frozen=True)
class Source:
    """What to open. Its names are those of located()."""

    name: str
    task: Task | None
    adapter: str | None = None
    checkpoint: str | None = None
    weights: Mapping[str, ArrayLike] | None = None
    random_weights: int | None = None
    dtype: str | None = None
    kv_dtype: str | None = None


@dataclass(frozen=True)
class Compute:
    """How to run it. A count of 0 is the default."""

    backend: Name | None
    registry_flags: int
    threads: int
    context: int
    parallel: int


@dataclass(frozen=True)
class Facts:
    """What is known of a model once it is open."""

    kind: Kind
    chats: bool
    max_length: int | None
    dimensions: int | None
    labels: list[str]
    prompts: dict[str, str]
    inputs: dict[str, Buffer]
    outputs: dict[str, Buffer]
    backends: list[str]
    has_state: bool


def located(name: Name) -> str:
    """A name that means the same after a change of the working directory. Raises NotFoundError."""
    text = os.fsdecode(name)
    if text.startswith("hf:"):
        return text
    if not os.path.exists(text):
        raise NotFoundError(
            f"{text}: there is no such file or folder; a model on the hub is named hf:ORG/NAME"
        )
    return text if os.path.isabs(text) else os.path.join(os.getcwd(), text)


class Loaded:
    """The handles of an open model. Any thread may use it."""

    MOST_ADAPTERS = 4

    def __init__(self, source: Source, compute: Compute, draft: Source | None) -> None:
        self._source, self._compute = source, compute
        registry = new_registry(compute.backend, compute.registry_flags)
        graph = _open_graph(source)
        self.model = _new_model(graph, registry)
        self.facts = _read_facts(graph, registry, self.model)
        if draft and self.facts.kind != "generator":
            raise InputError("only a model that generates can have a draft")
        self._draft = _new_model(_open_graph(draft), registry) if draft else ffi.NULL
        self.batch = self._new_batch(self.model) if self.facts.kind == "generator" else None
        self.encoders = (
            Encoders(self.model, compute.threads) if self.facts.kind in ("embedder", "classifier") else None
        )
        self._adapters_lock = threading.Lock()
        self._adapted: dict[str, Batch] = {}
        # With those that only a stream still holds.
        self._batches = [weakref.ref(self.batch)] if self.batch else []
        self._session_lock = threading.Lock()
        self._session: Pointer | None = None
        self._next_position = 0

    def close(self) -> None:
        for reference in self._batches:
            if batch := reference():
                batch.close()

    def batch_with(self, adapter: str) -> Batch:
        """Those of the latest adapters are kept. Each has a KV cache of its own, and shares the weights."""
        if self._source.adapter is not None:
            raise InputError(f"the model has the adapter {self._source.adapter}, and takes only one")
        with self._adapters_lock:
            batch = self._adapted.pop(adapter, None)
            if batch is None:
                graph = _open_graph(replace(self._source, adapter=adapter))
                model = new_handle("ck_model", lib.ck_model_new_variant, graph, self.model, usual=LoadError)
                if len(self._adapted) == self.MOST_ADAPTERS:
                    del self._adapted[next(iter(self._adapted))]
                batch = self._new_batch(model)
                self._batches = [each for each in self._batches if each()] + [weakref.ref(batch)]
            self._adapted[adapter] = batch
            return batch

    def run(self, inputs: Mapping[str, ArrayLike], keep_state: bool) -> dict[str, NDArray[Any]]:
        arrays = named_arrays(inputs, self.facts.inputs, "input")
        with self._session_lock:
            if self._session is None or (self.facts.has_state and not keep_state):
                self._session, self._next_position = None, 0
                options = new_struct(
                    "ck_session_options", context=self._compute.context, threads=self._compute.threads
                )
                self._session = new_handle(
                    "ck_session", lib.ck_session_new, self.model, options, usual=InputError
                )
            positions = self._positions(inputs)
            if positions is not None and "positions" not in inputs:
                arrays.append(NamedArray("positions", positions, "int32", "input"))
            outputs = run_graph(self._session, arrays, self.facts.outputs)
            if positions is not None:
                self._next_position = int(positions.flat[-1]) + 1
            return outputs

    def _positions(self, inputs: Mapping[str, ArrayLike]) -> NDArray[Any] | None:
        """Those of a run with state. The library would count from 0, and so overwrite what was kept."""
        if not self.facts.has_state or self.facts.inputs.get("positions") != Buffer("int32", ("tokens",)):
            return None
        if "positions" in inputs:
            return np.asarray(inputs["positions"])
        for name, values in inputs.items():
            if tokens := dict(zip(self.facts.inputs[name].shape, np.shape(values), strict=False)).get(
                "tokens"
            ):
                return self._next_position + np.arange(tokens)
        return None

    def _new_batch(self, model: Pointer) -> Batch:
        sizes = self._compute
        options = new_struct(
            "ck_batch_options",
            context=sizes.context,
            threads=sizes.threads,
            parallel=sizes.parallel,
            draft=self._draft,
        )
        return Batch(new_handle("ck_batch", lib.ck_batch_new, model, options, usual=LoadError))


def _open_graph(source: Source) -> Pointer:
    texts = {
        "weights": c_path(source.checkpoint, "weights"),
        "adapter": c_path(source.adapter, "adapter"),
        "dtype": c_string(source.dtype, "dtype"),
        "kv_dtype": c_string(source.kv_dtype, "kv_dtype"),
    }
    flags = 0 if source.random_weights is None else lib.CK_OPEN_RANDOM_WEIGHTS
    options = new_struct(
        "ck_open_options", flags=flags, task=TASKS[source.task], seed=source.random_weights, **texts
    )
    graph = new_handle(
        "ck_graph", lib.ck_graph_open, c_path(source.name, "the name"), options, usual=LoadError
    )
    if source.weights:
        known = buffers_of(_describe_graph(graph), lib.CK_BUFFER_WEIGHT)
        for weight in named_arrays(source.weights, known, "weight"):
            check(lib.ck_graph_set_weight(graph, weight.struct))
    return graph


def _new_model(graph: Pointer, registry: Pointer) -> Pointer:
    return new_handle("ck_model", lib.ck_model_new, graph, registry, usual=LoadError)


def _describe_graph(graph: Pointer) -> Pointer:
    return result_of("const ck_graph_info*", lib.ck_graph_describe, graph, usual=LoadError)


def _read_facts(graph: Pointer, registry: Pointer, model: Pointer) -> Facts:
    info = result_of("const ck_model_info*", lib.ck_model_describe, model)
    parts, kernels = _describe_graph(graph), describe_registry(registry)
    kind = _KINDS.get(info.kind, "graph")
    encoder = info.encoder or new_struct("ck_encoder_info")
    prompts = [encoder.prompts[index] for index in range(encoder.prompt_count)]
    return Facts(
        kind=kind,
        chats=bool(info.flags & lib.CK_MODEL_HAS_CHAT_TEMPLATE),
        max_length=encoder.max_length or info.context_window or None,
        dimensions=encoder.width if kind == "embedder" else None,
        labels=[text_at(label) for label in items_at(encoder.labels, encoder.label_count)],
        prompts={text_at(prompt.name): text_at(prompt.text) for prompt in prompts},
        inputs=buffers_of(parts, lib.CK_BUFFER_INPUT),
        outputs=buffers_of(parts, lib.CK_BUFFER_OUTPUT),
        backends=[text_at(name) for name in items_at(kernels.backends, kernels.backend_count)],
        has_state=any(
            each.role == lib.CK_BUFFER_STATE for each in items_at(parts.buffers, parts.buffer_count)
        ),
    )
