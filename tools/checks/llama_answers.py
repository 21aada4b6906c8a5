"""Prints, as JSON, what llama.cpp makes of a GGUF file. It is a process of its own, as llama.cpp may abort.

The request comes on standard input: `ids`, and perhaps a `text` and `pooled`.
"""

import ctypes
import json
import sys
from typing import Any

POINTER = ctypes.c_void_p
MAX_TOKENS = 256


class Parameters(ctypes.Structure):
    """Room for the parameters of a model or a context, which are passed by value."""

    _fields_ = (("words", ctypes.c_uint32 * 128),)


class Batch(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int32), ("lists", POINTER * 6))


def open_library(path: str) -> ctypes.CDLL:
    llama = ctypes.CDLL(path)
    llama.llama_model_default_params.restype = llama.llama_context_default_params.restype = Parameters
    llama.llama_model_load_from_file.restype = llama.llama_init_from_model.restype = POINTER
    llama.llama_model_get_vocab.restype = POINTER
    llama.llama_batch_get_one.restype = Batch
    llama.llama_get_logits_ith.restype = llama.llama_get_embeddings_seq.restype = ctypes.POINTER(
        ctypes.c_float
    )
    llama.llama_backend_init()
    return llama


def answer(llama: ctypes.CDLL, file: str, request: dict[str, Any]) -> dict[str, Any]:
    model = POINTER(llama.llama_model_load_from_file(file.encode(), llama.llama_model_default_params()))
    if not model:
        sys.exit(1)
    parameters = llama.llama_context_default_params()
    parameters.words[0] = len(request["ids"])  # n_ctx
    # `embeddings` is the switch that is off before four that are on.
    switch = bytes(parameters).index(b"\0\1\1\1\1")
    ctypes.memset(ctypes.addressof(parameters) + switch, int("pooled" in request), 1)
    context = POINTER(llama.llama_init_from_model(model, parameters))
    if not context:
        sys.exit(1)
    llama.llama_set_n_threads(context, 1, 1)
    vocabulary = POINTER(llama.llama_model_get_vocab(model))

    def feed(ids: list[int]) -> None:
        tokens = (ctypes.c_int32 * len(ids))(*ids)
        if llama.llama_decode(context, llama.llama_batch_get_one(tokens, len(ids))) != 0:
            sys.exit(1)

    result: dict[str, Any] = {}
    if "text" in request:
        text, room = request["text"].encode(), (ctypes.c_int32 * MAX_TOKENS)()
        result["ids"] = room[: llama.llama_tokenize(vocabulary, text, len(text), room, len(room), True, True)]
    if "pooled" in request:
        feed(request["ids"])
        return result | {"rows": [llama.llama_get_embeddings_seq(context, 0)[: request["pooled"]]]}
    size, result["rows"] = llama.llama_vocab_n_tokens(vocabulary), []
    for token in request["ids"]:
        feed([token])
        result["rows"].append(llama.llama_get_logits_ith(context, -1)[:size])
    result["stops"] = [token for token in range(size) if llama.llama_vocab_is_eog(vocabulary, token) & 1]
    return result


if __name__ == "__main__":
    print(json.dumps(answer(open_library(sys.argv[1]), sys.argv[2], json.load(sys.stdin))))
