"""What generating and scoring give."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ._errors import InputError
from ._library import Pointer, items_at, text_at
from ._requests import SchemaClass

FinishReason: TypeAlias = Literal["stop", "length", "context", "tool_calls"]


@dataclass(frozen=True)
class ToolCall:
    """The model's wish that a tool be called."""

    id: str
    name: str
    arguments_json: str

    @property
    def arguments(self) -> dict[str, Any]:
        """Raises InputError if the answer ended within the call."""
        try:
            arguments: dict[str, Any] = json.loads(self.arguments_json)
        except ValueError as error:
            raise InputError(
                f"the arguments of the call of {self.name} are not whole JSON: {error}"
            ) from None
        return arguments


@dataclass(frozen=True)
class Generation:
    """A whole answer."""

    text: str
    """All of it, as the model wrote it."""
    finish_reason: FinishReason
    content: str = field(repr=False)
    """The text without its reasoning and its calls."""
    reasoning: str = field(repr=False)
    tool_calls: list[ToolCall] = field(repr=False)
    tokens: list[int] = field(repr=False)
    """With the stop token, if one came."""
    prompt_tokens: list[int] = field(repr=False)
    logprobs: list[float] | None = field(repr=False)
    top_logprobs: list[dict[int, float]] | None = field(repr=False)
    seed: int = field(repr=False, compare=False)
    cached_tokens: int = field(repr=False, compare=False)
    prefill_seconds: float = field(repr=False, compare=False)
    decode_seconds: float = field(repr=False, compare=False)
    _schema: Mapping[str, Any] | SchemaClass | None = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    @property
    def message(self) -> dict[str, Any]:
        """The answer as the next message of its conversation."""
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments_json},
                }
                for call in self.tool_calls
            ]
        return message

    @property
    def parsed(self) -> Any:
        """The content as the value that `schema` asked for: an instance of it, if it was a class."""
        if self._schema is None:
            raise InputError("the answer was not asked for with a schema")
        if self.finish_reason != "stop":
            raise InputError(f"the answer is not a whole value: its finish_reason is '{self.finish_reason}'")
        return getattr(self._schema, "model_validate_json", json.loads)(self.content)


@dataclass(frozen=True)
class ToolCallDelta:
    """The next piece of a call's arguments."""

    index: int
    id: str
    name: str
    arguments_json: str


@dataclass(frozen=True)
class Delta:
    """What one step has added to an answer. The pieces of each member add up to that of the Generation."""

    index: int
    """The place of its prompt in the list, or 0."""
    text: str
    content: str
    reasoning: str
    tool_calls: list[ToolCallDelta]
    tokens: list[int]
    finish_reason: FinishReason | None
    """Set in an answer's last delta."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Score:
    """How likely the model finds a text."""

    tokens: list[int] = field(repr=False)
    logprobs: list[float] = field(repr=False)
    """Natural logarithms, one for each of the tokens."""
    logprob: float
    """Their sum."""

    @property
    def perplexity(self) -> float:
        return math.exp(-self.logprob / len(self.tokens)) if self.tokens else math.nan


def read_delta(update: Pointer, index: int, result: Mapping[str, Any] | None) -> Delta:
    return Delta(
        index=index,
        text=text_at(update.text, update.text_bytes),
        content=text_at(update.content, update.content_bytes),
        reasoning=text_at(update.reasoning, update.reasoning_bytes),
        tool_calls=[
            ToolCallDelta(call.index, text_at(call.id), text_at(call.name), text_at(call.arguments))
            for call in items_at(update.calls, update.call_count)
        ],
        tokens=items_at(update.tokens, update.token_count),
        finish_reason=result["finish_reason"] if result else None,
    )


def read_generation(result: Mapping[str, Any], schema: Mapping[str, Any] | SchemaClass | None) -> Generation:
    tops = result.get("top_logprobs")
    return Generation(
        text=result["text"],
        finish_reason=result["finish_reason"],
        content=result["content"],
        reasoning=result["reasoning"],
        tool_calls=[
            ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"])
            for call in result["tool_calls"]
        ],
        tokens=result["tokens"],
        prompt_tokens=result["prompt_tokens"],
        logprobs=result.get("logprobs"),
        top_logprobs=tops and [{each["token"]: each["logprob"] for each in top} for top in tops],
        seed=result["seed"],
        cached_tokens=result["cached_tokens"],
        prefill_seconds=result["prefill_seconds"],
        decode_seconds=result["decode_seconds"],
        _schema=schema,
    )


def read_score(result: Mapping[str, Any], first: int) -> Score:
    """Of the prompt's tokens from `first` on."""
    logprobs = result["prompt_logprobs"][first:]
    return Score(result["prompt_tokens"][first:], logprobs, math.fsum(logprobs))
