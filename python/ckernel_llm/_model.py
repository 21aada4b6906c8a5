"""The class through which all is done."""

import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _tokens
from ._arrays import Buffer
from ._batch import Batch, Order
from ._calls import check_stop, run
from ._encoding import Classification, Embeddings, EncodeOptions, Ranked, list_of_texts, warn_of_cuts
from ._errors import ClosedError, InputError
from ._library import Name, count_or_default, lib
from ._loading import TASKS, Compute, Kind, Loaded, Source, Task, located
from ._progress import ProgressHandler
from ._replies import Generation, Score, read_generation, read_score
from ._requests import Message, Prompt, Settings, as_json, split_prompts, write_requests
from ._stream import Stream

T = TypeVar("T")

_USES: dict[Kind, str] = {
    "generator": "generates text: it has generate() and score()",
    "embedder": "gives vectors: it has embed()",
    "classifier": "gives scores: it has rerank() and classify()",
    "graph": "is a plain graph: it has run()",
}


class Model:
    """A language model, an embedder, a reranker, a classifier or any graph. Threads may share it."""

    def __init__(
        self,
        name: Name,
        *,
        task: Task | None = None,
        adapter: Name | None = None,
        dtype: str | None = None,
        kv_dtype: str | None = None,
        context: int | None = None,
        threads: int | None = None,
        parallel: int | None = None,
        backend: Name | None = None,
        strict: bool = False,
        reproducible: bool = False,
        draft: Name | None = None,
        weights: Name | Mapping[str, ArrayLike] | None = None,
        random_weights: int | None = None,
        progress: bool | ProgressHandler = True,
    ) -> None:
        """Opens a folder, a GGUF file, a graph file or "hf:ORG/NAME", and loads its weights.

        Args:
            task: For a causal model that can do several things. Default: what its files say.
            adapter: A LoRA adapter's folder, or "hf:ORG/NAME".
            dtype: Of the weight matrices: "fp32", "bf16", "fp16", "q8_0", "q6_k", "q5_k_m", "q4_k_m"
                or "q4_0". Default: as stored.
            kv_dtype: Of the KV cache: "fp32", "fp16" or "q8_0".
            context: The most tokens of a prompt with its answer. By default it grows as prompts need.
            threads: Default: one for each core that the process may use, but for very slow ones.
            parallel: The most prompts in one step. Default: 16.
            backend: The name or the file of a backend to prefer: see backends().
            strict: Fail where that backend lacks a kernel.
            reproducible: Use only kernels whose bits are the same in any batch.
            draft: A smaller model that guesses tokens.
            weights: Another checkpoint, or arrays for some of the graph's weights, by name.
            random_weights: A seed, in place of any checkpoint.
            progress: Whether long work shows on a terminal, or a function that gets each Progress.
        """
        if task not in TASKS:
            raise InputError(f"task is {task!r}, but must be 'generate', 'embed', 'score' or None")
        if random_weights is not None and not 0 <= operator.index(random_weights) < 2**64:
            raise InputError(f"random_weights is {random_weights}, but must be a seed from 0 to 2**64 - 1")
        source = Source(
            name=located(name),
            task=task,
            adapter=None if adapter is None else located(adapter),
            checkpoint=None if weights is None or isinstance(weights, Mapping) else located(weights),
            weights=dict(weights) if isinstance(weights, Mapping) else None,
            random_weights=random_weights,
            dtype=dtype,
            kv_dtype=kv_dtype,
        )
        compute = Compute(
            backend=backend,
            registry_flags=(lib.CK_REGISTRY_STRICT if strict else 0)
            | (lib.CK_REGISTRY_REPRODUCIBLE if reproducible else 0),
            threads=count_or_default(threads, "threads"),
            context=count_or_default(context, "context"),
            parallel=count_or_default(parallel, "parallel"),
        )
        guesser = None if draft is None else Source(located(draft), "generate")
        loaded = run(lambda: Loaded(source, compute, guesser), progress)
        self.name = os.fsdecode(name)
        self._progress = progress
        self._facts = loaded.facts
        self._loaded: Loaded | None = loaded

    @property
    def kind(self) -> Kind:
        """A cross-encoder or a reranker is a "classifier"."""
        return self._facts.kind

    @property
    def has_chat_template(self) -> bool:
        return self._facts.chats

    @property
    def max_length(self) -> int | None:
        """A generator's window, or the tokens to which an encoder cuts its inputs."""
        return self._facts.max_length

    @property
    def dimensions(self) -> int | None:
        """The length of an embedder's vectors."""
        return self._facts.dimensions

    @property
    def labels(self) -> list[str]:
        """A classifier's."""
        return list(self._facts.labels)

    @property
    def prompts(self) -> dict[str, str]:
        """An encoder's, by their names."""
        return dict(self._facts.prompts)

    @property
    def inputs(self) -> dict[str, Buffer]:
        """What run() takes."""
        return dict(self._facts.inputs)

    @property
    def outputs(self) -> dict[str, Buffer]:
        """What run() gives."""
        return dict(self._facts.outputs)

    @property
    def backends(self) -> list[str]:
        """The names of those that its kernels may come from."""
        return list(self._facts.backends)

    @overload
    def generate(  # type: ignore[overload-overlap]
        self, prompt: Prompt, *, stream: Literal[False] = False, **settings: Unpack[Settings]
    ) -> Generation: ...
    @overload
    def generate(
        self, prompt: Iterable[Prompt], *, stream: Literal[False] = False, **settings: Unpack[Settings]
    ) -> list[Generation]: ...
    @overload
    def generate(  # type: ignore[overload-overlap]
        self, prompt: Prompt, *, stream: Literal[True], **settings: Unpack[Settings]
    ) -> Stream[Generation]: ...
    @overload
    def generate(
        self, prompt: Iterable[Prompt], *, stream: Literal[True], **settings: Unpack[Settings]
    ) -> Stream[list[Generation]]: ...
    def generate(
        self, prompt: Prompt | Iterable[Prompt], *, stream: bool = False, **settings: Unpack[Settings]
    ) -> Any:
        """Answers a text or a list of messages, or continues token ids. A list of those runs as one batch.

        A text is a user's message, unless `raw` is set or the model has no chat template. The keywords are
        those of Settings, such as max_tokens, temperature, seed, stop, schema, tools and adapter.
        """
        batch = self._batch(settings.get("adapter"))
        prompts, is_list = split_prompts(prompt)
        requests = write_requests(prompts, settings, self._facts.chats)

        def read_results(results: list[dict[str, Any]]) -> Any:
            generations = [read_generation(result, settings.get("schema")) for result in results]
            return generations if is_list else generations[0]

        if not stream:
            return read_results(self._answer(batch, requests, is_list))
        order = Order(batch, len(requests), streams=True, is_list=is_list)
        try:
            run(lambda: order.submit(requests))
        except BaseException:
            order.close()
            raise
        return Stream(order, read_results)

    @overload
    def score(  # type: ignore[overload-overlap]
        self, text: str | Sequence[int], *, prompt: Prompt | None = None, adapter: Name | None = None
    ) -> Score: ...
    @overload
    def score(
        self,
        text: Iterable[str | Sequence[int]],
        *,
        prompt: Prompt | None = None,
        adapter: Name | None = None,
    ) -> list[Score]: ...
    def score(self, text: Any, *, prompt: Prompt | None = None, adapter: Name | None = None) -> Any:
        """How likely a text is, or each of a list, after a prompt that is not scored.

        A prompt that is a text comes directly before. After messages, the text is the assistant's answer.
        """
        batch = self._batch(adapter)
        texts, is_list = split_prompts(text)
        before = prompt if prompt is None or isinstance(prompt, str) else list(prompt)

        def tokenize_all(loaded: Loaded) -> list[tuple[list[int], int]]:
            spans = []
            for each in texts:
                check_stop()
                spans.append(_tokens.tokens_to_score(loaded.model, each, before))
            return spans

        spans = self._run(tokenize_all)
        requests = [as_json({"tokens": tokens, "max_tokens": 0, "echo": True}) for tokens, _ in spans]
        results = self._answer(batch, requests, is_list)
        scores = [read_score(result, first) for result, (_, first) in zip(results, spans, strict=True)]
        return scores if is_list else scores[0]

    @overload
    def embed(
        self,
        texts: str | Iterable[str],
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        normalize: bool = False,
        dimensions: int | None = None,
        max_length: int | None = None,
        details: Literal[False] = False,
    ) -> NDArray[np.float32]: ...
    @overload
    def embed(
        self,
        texts: str | Iterable[str],
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        normalize: bool = False,
        dimensions: int | None = None,
        max_length: int | None = None,
        details: Literal[True],
    ) -> Embeddings: ...
    def embed(
        self,
        texts: str | Iterable[str],
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        normalize: bool = False,
        dimensions: int | None = None,
        max_length: int | None = None,
        details: bool = False,
    ) -> NDArray[np.float32] | Embeddings:
        """A text's vector, or a row for each of a list, as sentence-transformers gives them.

        Args:
            prompt: Goes before each text. `prompt_name` takes one of the model's, such as "query".
            normalize: Give vectors length 1 even if the model does not.
            dimensions: Keep only so many numbers of each.
            max_length: The tokens to which a text is cut, with a CutWarning.
            details: Give Embeddings, which say what was cut, and no warning.
        """
        options = EncodeOptions(
            prompt, prompt_name, max_length, dimensions, lib.CK_ENCODE_NORMALIZE if normalize else 0
        )
        done = self._encode("embedder", list_of_texts(texts, "texts"), None, options)
        if details:
            return done
        warn_of_cuts(done)
        return done.vectors.reshape(-1) if isinstance(texts, str) else done.vectors

    def rerank(
        self,
        query: str,
        documents: Iterable[str],
        *,
        top_k: int | None = None,
        prompt: str | None = None,
        prompt_name: str | None = None,
        max_length: int | None = None,
        raw_scores: bool = False,
    ) -> list[Ranked]:
        """The documents by how well they answer the query, the best first. `raw_scores` gives logits."""
        if len(self._facts.labels) > 1:
            raise InputError(
                f"{self.name} has {len(self._facts.labels)} labels, and so no ranking; use classify()"
            )
        kept = count_or_default(top_k, "top_k") or None
        texts = list_of_texts(documents, "documents")
        options = EncodeOptions(
            prompt, prompt_name, max_length, flags=lib.CK_ENCODE_RAW_SCORES if raw_scores else 0
        )
        done = self._encode("classifier", [query] * len(texts), texts, options)
        warn_of_cuts(done)
        scores = done.vectors[:, 0]
        best = np.argsort(-scores, kind="stable")[:kept].tolist()
        return [Ranked(index, float(scores[index]), texts[index], int(done.cut[index])) for index in best]

    @overload
    def classify(  # type: ignore[overload-overlap]
        self,
        texts: str,
        seconds: str | None = None,
        *,
        max_length: int | None = None,
        raw_scores: bool = False,
    ) -> Classification: ...
    @overload
    def classify(
        self,
        texts: Iterable[str],
        seconds: Iterable[str] | None = None,
        *,
        max_length: int | None = None,
        raw_scores: bool = False,
    ) -> list[Classification]: ...
    def classify(
        self,
        texts: str | Iterable[str],
        seconds: str | Iterable[str] | None = None,
        *,
        max_length: int | None = None,
        raw_scores: bool = False,
    ) -> Classification | list[Classification]:
        """The labels' scores for a text or each of a list. With `seconds`, for as many pairs."""
        options = EncodeOptions(None, None, max_length, flags=lib.CK_ENCODE_RAW_SCORES if raw_scores else 0)
        others = None if seconds is None else list_of_texts(seconds, "seconds")
        done = self._encode("classifier", list_of_texts(texts, "texts"), others, options)
        warn_of_cuts(done)
        labels = self._facts.labels
        results = [
            Classification(
                labels[row.argmax()], float(row.max()), dict(zip(labels, row.tolist(), strict=True)), int(cut)
            )
            for row, cut in zip(done.vectors, done.cut, strict=True)
        ]
        return results[0] if isinstance(texts, str) else results

    def tokenize(
        self, text: str | Sequence[Message], *, add_special_tokens: bool = True, literal: bool = False
    ) -> list[int]:
        """The ids of a text, or of messages up to where the assistant speaks.

        Args:
            add_special_tokens: Put the tokenizer's own tokens, such as BOS, around a text.
            literal: Keep the spelling of a special token as text, as is always done in messages.
        """
        if not isinstance(text, str):
            return self._run(lambda loaded: _tokens.tokenize_chat(loaded.model, text))
        flags = (0 if add_special_tokens else lib.CK_TOKENIZE_BARE) | (
            lib.CK_TOKENIZE_LITERAL if literal else 0
        )
        return self._run(lambda loaded: _tokens.tokenize(loaded.model, text, flags))

    def detokenize(self, tokens: ArrayLike) -> str:
        """The text of some ids, without special tokens."""
        return self._run(lambda loaded: _tokens.detokenize(loaded.model, tokens))

    def run(self, inputs: Mapping[str, ArrayLike], *, keep_state: bool = False) -> dict[str, NDArray[Any]]:
        """Runs the graph once, from its inputs to its outputs, both by name.

        With `keep_state`, state such as the KV cache goes on from the last run, as do "positions" that are
        left out. Otherwise it is empty.
        """
        if not isinstance(inputs, Mapping):
            raise TypeError(f"inputs must be a dict of arrays by name, not {type(inputs).__name__}")
        return self._run(lambda loaded: loaded.run(inputs, keep_state))

    def close(self) -> None:
        """Frees the memory, and ends the open streams. Dropping the model and its streams does so too."""
        loaded, self._loaded = self._loaded, None
        if loaded:
            loaded.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<ckernel_llm.Model {self.name!r}, {self.kind if self._loaded else 'closed'}>"

    def _open(self) -> Loaded:
        loaded = self._loaded
        if loaded is None:
            raise ClosedError("the model is closed")
        return loaded

    def _run(self, work: Callable[[Loaded], T]) -> T:
        return run(lambda: work(self._open()), self._progress)

    def _wrong_kind(self) -> InputError:
        return InputError(f"{self.name} {_USES[self.kind]}")

    def _batch(self, adapter: Name | None) -> Batch:
        batch = self._open().batch
        if batch is None:
            raise self._wrong_kind()
        return batch if adapter is None else self._run(lambda loaded: loaded.batch_with(located(adapter)))

    def _answer(self, batch: Batch, requests: list[bytes], is_list: bool) -> list[dict[str, Any]]:
        order = Order(batch, len(requests), streams=False, is_list=is_list)

        def answer() -> list[dict[str, Any]]:
            order.submit(requests)
            return order.wait_for_results()

        try:
            return run(answer, self._progress)
        finally:
            order.close()

    def _encode(
        self, kind: Kind, texts: list[str], seconds: list[str] | None, options: EncodeOptions
    ) -> Embeddings:
        encoders = self._open().encoders
        if encoders is None or self.kind != kind:
            raise self._wrong_kind()
        return run(lambda: encoders.encode(texts, seconds, options), self._progress)
