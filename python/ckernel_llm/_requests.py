"""Prompts and settings as the JSON of the library's requests."""

import json
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Protocol, TypeAlias, TypedDict

import numpy as np

from ._errors import InputError
from ._library import Name, utf8

Message: TypeAlias = Mapping[str, Any]
"""As in OpenAI's API, such as {"role": "user", "content": "Hi"}."""

Prompt: TypeAlias = str | Sequence[Message] | Sequence[int]
"""A text, a conversation, or token ids."""


class SchemaClass(Protocol):
    """A subclass of Pydantic's BaseModel is one."""

    def model_json_schema(self) -> dict[str, Any]: ...
    def model_validate_json(self, json_data: str, /) -> Any: ...


class Settings(TypedDict, total=False):
    """The keywords of Model.generate(). One that is absent or None comes from the model's own settings."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[int, float] | None
    seed: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool | None
    logprobs: bool | None
    top_logprobs: int | None
    system: str | None
    raw: bool | None
    schema: Mapping[str, Any] | SchemaClass | None
    tools: Sequence[Mapping[str, Any]] | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    reasoning_effort: str | None
    chat_template_kwargs: Mapping[str, Any] | None
    continue_final_message: bool | None
    prediction: str | None
    cache_salt: str | None
    adapter: Name | None


def split_prompts(given: Prompt | Iterable[Prompt]) -> tuple[list[Any], bool]:
    """The prompts, each a str or a list, and whether there was a list of them."""
    prompt = _as_prompt(given, "the prompt")
    if isinstance(prompt, str) or (prompt and (_is_message(prompt[0]) or isinstance(prompt[0], Integral))):
        return [prompt], False
    return [_as_prompt(each, f"prompt {index}") for index, each in enumerate(prompt)], True


def _as_prompt(given: object, what: str) -> str | list[Any]:
    if isinstance(given, str):
        return given
    if isinstance(given, bytes | bytearray | Mapping | set | frozenset) or not isinstance(given, Iterable):
        kind = type(given).__name__
        raise TypeError(f"{what} must be a str, a list of messages or a list of token ids, not {kind}")
    return list(given)


def _is_message(item: object) -> bool:
    return isinstance(item, Mapping) or hasattr(item, "model_dump")


def write_requests(prompts: list[Any], settings: Settings, chats: bool) -> list[bytes]:
    """`chats` says whether the model has a chat template."""
    for key in settings.keys() - Settings.__annotations__.keys():
        raise TypeError(f"generate() got an unexpected keyword argument '{key}'")
    shared = _shared_fields(settings)
    return [as_json(_prompt_fields(prompt, settings, chats) | shared) for prompt in prompts]


def _prompt_fields(prompt: str | list[Any], settings: Settings, chats: bool) -> dict[str, Any]:
    system, raw = settings.get("system"), settings.get("raw")
    if isinstance(prompt, str) and not raw and (chats or system is not None):
        prompt = [{"role": "user", "content": prompt}]
    if isinstance(prompt, str) or not (prompt and _is_message(prompt[0])):
        if system is not None:
            raise InputError("system needs a chat, but the prompt is raw text or token ids")
        return {"prompt" if isinstance(prompt, str) else "tokens": prompt}
    if raw:
        raise InputError("raw needs a text, but the prompt is a list of messages")
    return {"messages": prompt if system is None else [{"role": "system", "content": system}, *prompt]}


def _shared_fields(settings: Settings) -> dict[str, Any]:
    own = ("system", "raw", "adapter")
    fields: dict[str, Any] = {
        key: value for key, value in settings.items() if value is not None and key not in own
    }
    if (schema := fields.pop("schema", None)) is not None:
        schema = schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema
        fields["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": schema},
        }
    if "tools" in fields:
        fields["tools"] = [_as_tool(tool) for tool in fields["tools"]]
    choice = fields.get("tool_choice")
    if isinstance(choice, str) and choice not in ("auto", "none", "required"):
        fields["tool_choice"] = _as_tool({"name": choice})
    if "prediction" in fields:
        fields["prediction"] = {"type": "content", "content": fields["prediction"]}
    if "logit_bias" in fields:
        fields["logit_bias"] = {str(token): bias for token, bias in dict(fields["logit_bias"]).items()}
    if fields.get("top_logprobs"):
        fields.setdefault("logprobs", True)
    return fields


def _as_tool(tool: object) -> object:
    return (
        {"type": "function", "function": tool} if isinstance(tool, Mapping) and "type" not in tool else tool
    )


def as_json(request: Mapping[str, Any]) -> bytes:
    try:
        text = json.dumps(request, ensure_ascii=False, allow_nan=False, default=_as_plain)
    except ValueError as error:
        raise InputError(f"the request cannot be JSON: {error}") from None
    return utf8(text, "the request")


def _as_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(mode="json", exclude_none=True)
    raise TypeError(f"a request cannot hold a value of type {type(value).__name__}")
