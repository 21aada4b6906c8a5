"""Text as token ids, and back."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from ._arrays import as_int32
from ._errors import InputError
from ._library import Pointer, c_string, check, ffi, items_at, lib, text_at, utf8
from ._requests import Message


def tokenize(model: Pointer, text: str, flags: int = 0) -> list[int]:
    data = utf8(text, "the text")
    return _tokens_from(lib.ck_model_tokenize, model, data, len(data), flags)


def tokenize_chat(model: Pointer, messages: Iterable[Message]) -> list[int]:
    if not isinstance(messages, list | tuple):
        raise TypeError(f"the text must be a str or a list of messages, not {type(messages).__name__}")
    texts = []
    for index, message in enumerate(messages):
        if not isinstance(message, Mapping):
            raise TypeError(f"message {index} must be a dict, not {type(message).__name__}")
        if message.keys() != {"role", "content"}:
            raise InputError(f"message {index} must have a role and a content, and nothing else")
        texts.append([c_string(message[key], f"the {key} of message {index}") for key in ("role", "content")])
    return _tokens_from(lib.ck_model_tokenize_chat, model, ffi.new("ck_message[]", texts), len(texts))


def detokenize(model: Pointer, tokens: ArrayLike) -> str:
    ids = id_list(tokens)
    text, size = ffi.new("char**"), ffi.new("size_t*")
    check(lib.ck_model_detokenize(model, ids, len(ids), text, size))
    owned = ffi.gc(text[0], lib.ck_free)
    return text_at(owned, size[0])


def id_list(tokens: ArrayLike) -> list[int]:
    ids = as_int32(tokens, "the tokens")
    if ids.ndim != 1:
        raise InputError(f"the tokens must be a list of ids, but have {ids.ndim} axes")
    result: list[int] = ids.tolist()
    return result


def tokens_to_score(
    model: Pointer, text: str | list[Any], before: str | list[Any] | None
) -> tuple[list[int], int]:
    """All the tokens, and the place of the first that is scored. Nothing predicts the very first."""
    if text and isinstance(text[0], Mapping):
        raise InputError("messages are not scored: give them as the prompt, and the answer as the text")
    if isinstance(text, str) and isinstance(before, str):
        # A token may span the seam, and is then scored.
        whole, start = tokenize(model, before + text), tokenize(model, before)
        shared = next((i for i, (a, b) in enumerate(zip(whole, start, strict=False)) if a != b), len(start))
        return whole, max(shared, 1)
    if isinstance(before, str):
        start = tokenize(model, before)
    elif before and isinstance(before[0], Mapping):
        start = tokenize_chat(model, before)
    else:
        start = id_list(before or [])
    rest = (
        tokenize(model, text, lib.CK_TOKENIZE_BARE if start else 0)
        if isinstance(text, str)
        else id_list(text)
    )
    return start + rest, max(len(start), 1)


def _tokens_from(function: Callable[..., int], *arguments: object) -> list[int]:
    tokens, count = ffi.new("int32_t**"), ffi.new("size_t*")
    check(function(*arguments, tokens, count))
    owned = ffi.gc(tokens[0], lib.ck_free)
    return items_at(owned, count[0])
