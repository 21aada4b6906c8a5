"""Runs the real openai and anthropic clients against ckserve, on real models.

Each client makes a whole round of a tool call. All that the server sends must pass the clients' own types
strictly, and a stream must add up to the whole answer.
"""

import argparse
import json
import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

import anthropic
import openai
import pydantic
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from running_server import CKSERVE, running_server

MODELS = [
    "chat=hf:ibm-granite/granite-4.0-350m",
    "vectors=hf:sentence-transformers/all-MiniLM-L6-v2",
    "scores=hf:cross-encoder/ms-marco-MiniLM-L6-v2",
]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "get_weather", "description": "Get the weather in a city"}
QUESTION = {"role": "user", "content": "What is the weather in Boston?"}
WEATHER = '{"celsius": 23}'
CAPITAL = {"role": "user", "content": "What is the capital of France?"}
GREEDY = {"model": "chat", "temperature": 0}


class Capital(pydantic.BaseModel):
    city: str = pydantic.Field(max_length=20)
    continent: Literal["Asia", "Europe"]


def require(holds: object, shown: object) -> None:
    if not holds:
        raise AssertionError(shown)


def require_equal(actual: object, expected: object) -> None:
    require(actual == expected, f"{actual!r} is not {expected!r}")


def require_raises(kind: type[Exception], action: Callable[[], object]) -> Any:
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def strictly(kind: Any, text: str) -> Any:
    """The clients themselves build their objects without a check."""
    return pydantic.TypeAdapter(kind).validate_json(text, strict=True)


def whole(resource: Any, kind: Any, **request: Any) -> Any:
    return strictly(kind, resource.with_raw_response.create(**request).http_response.text)


def streamed(resource: Any, kind: Any, **request: Any) -> list[Any]:
    with resource.with_streaming_response.create(**request, stream=True) as response:
        data = [line.removeprefix("data: ") for line in response.iter_lines() if line.startswith("data: ")]
    return [strictly(kind, text) for text in data if text not in ("[DONE]", '{"type": "ping"}')]


def joined(texts: Iterable[str | None]) -> str:
    return "".join(text or "" for text in texts)


def check_chat(client: Any) -> None:
    chats = client.chat.completions
    request = GREEDY | {
        "messages": [CAPITAL],
        "max_completion_tokens": 12,
        "logprobs": True,
        "top_logprobs": 2,
    }
    answer = whole(chats, ChatCompletion, **request)
    choice = answer.choices[0]
    require("Paris" in choice.message.content, choice)
    require_equal(
        bytes(b for entry in choice.logprobs.content for b in entry.bytes).decode(), choice.message.content
    )
    *chunks, last = streamed(chats, ChatCompletionChunk, **request, stream_options={"include_usage": True})
    require_equal(joined(chunk.choices[0].delta.content for chunk in chunks), choice.message.content)
    require_equal(last.usage.total_tokens, answer.usage.total_tokens)
    require(last.usage.prompt_tokens_details.cached_tokens > 0, last.usage)

    with chats.stream(**request, n=2) as stream:
        for other in stream.get_final_completion().choices:
            require_equal(other.message.content, choice.message.content)
            require_equal(other.logprobs.to_dict(), choice.logprobs.to_dict())
    predicted = chats.create(**request, prediction={"type": "content", "content": choice.message.content})
    require_equal(predicted.choices[0].message.content, choice.message.content)
    require(predicted.usage.completion_tokens_details.accepted_prediction_tokens > 0, predicted.usage)

    parsed = chats.parse(**GREEDY, messages=[CAPITAL], response_format=Capital).choices[0].message.parsed
    require_equal(parsed, Capital(city="Paris", continent="Europe"))


def check_chat_tools(client: Any) -> None:
    chats = client.chat.completions
    request = GREEDY | {
        "tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}],
        "max_tokens": 40,
    }
    choice = whole(chats, ChatCompletion, **request, messages=[QUESTION]).choices[0]
    (call,) = choice.message.tool_calls
    require_equal((choice.finish_reason, call.function.name), ("tool_calls", TOOL["name"]))
    require_equal(json.loads(call.function.arguments), {"city": "Boston"})
    streamed(chats, ChatCompletionChunk, **request, messages=[QUESTION])
    with chats.stream(**request, messages=[QUESTION]) as stream:
        message = stream.get_final_completion().choices[0].message
    require_equal(message.tool_calls[0].function.arguments, call.function.arguments)
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": WEATHER}
    last = chats.create(**request, messages=[QUESTION, message, result]).choices[0]
    require("23" in last.message.content, last)


def check_completions(client: Any) -> None:
    request = GREEDY | {"prompt": ["One, two, three,", "Größe 😀 a"], "max_tokens": 3}
    answer = whole(client.completions, openai.types.Completion, **request, logprobs=2)
    require("four" in answer.choices[0].text, answer)
    # The client's types lack the nulls that OpenAI gives a prompt's first token and an unfinished choice.
    chunks = list(client.completions.create(**request, stream=True))
    echoed = client.completions.create(**request, echo=True, logprobs=1)
    for index, choice in enumerate(answer.choices):
        require_equal(joined(c.choices[0].text for c in chunks if c.choices[0].index == index), choice.text)
        require_equal(echoed.choices[index].logprobs.token_logprobs[-3:], choice.logprobs.token_logprobs)
        text, logprobs = echoed.choices[index].text, echoed.choices[index].logprobs
        for token, offset in zip(logprobs.tokens, logprobs.text_offset, strict=True):
            require(
                token.startswith(("bytes:", "<|")) or text.startswith(token, offset), (text, token, offset)
            )


def check_responses(client: Any) -> None:
    types = openai.types.responses
    request = GREEDY | {"tools": [TOOL | {"type": "function", "parameters": SCHEMA}, {"type": "web_search"}]}
    (call,) = whole(client.responses, types.Response, **request, input=[QUESTION]).output
    require_equal((call.name, json.loads(call.arguments)), (TOOL["name"], {"city": "Boston"}))
    events = streamed(client.responses, types.ResponseStreamEvent, **request, input=[QUESTION])
    require_equal(joined(getattr(event, "delta", "") for event in events), call.arguments)

    request["input"] = [
        QUESTION,
        call,
        {"type": "function_call_output", "call_id": call.call_id, "output": WEATHER},
    ]
    with client.responses.stream(**request) as stream:
        last = stream.get_final_response()
    require("23" in last.output_text, last)
    cut = streamed(client.responses, types.ResponseStreamEvent, **request, max_output_tokens=3)[-1].response
    require(cut.status == "incomplete" and last.output_text.startswith(cut.output_text), cut)

    parsed = client.responses.parse(**GREEDY, input=[CAPITAL], text_format=Capital).output_parsed
    require_equal(parsed, Capital(city="Paris", continent="Europe"))


def check_encoders(client: Any) -> None:
    texts = ["A cat sleeps.", "A kitten is asleep.", "Interest rates rose."]
    request = {"model": "text-embedding-3-small", "input": texts}
    floats = whole(
        client.embeddings, openai.types.CreateEmbeddingResponse, **request, encoding_format="float"
    )
    cat, kitten, rates = vectors = [item.embedding for item in floats.data]
    # Unless it is told otherwise, the client asks for base64.
    require_equal([item.embedding for item in client.embeddings.create(**request).data], vectors)
    require(math.dist(cat, kitten) < math.dist(cat, rates), "the kitten is nearer")
    short = client.embeddings.create(**request, dimensions=64).data[0].embedding
    require(len(short) == 64 and math.isclose(math.hypot(*short), 1, abs_tol=1e-5), short)
    ranking = client.post("/rerank", body={"query": "What did banks do?", "documents": texts}, cast_to=object)
    require_equal(ranking["results"][0]["index"], 2)


def check_openai_models_and_errors(client: Any) -> None:
    listed = client.models.with_raw_response.list().http_response.json()["data"]
    names = [strictly(openai.types.Model, json.dumps(model)).id for model in listed]
    require_equal(names, ["chat", "vectors", "scores"])
    require_equal(client.models.retrieve("vectors").id, "vectors")
    require_raises(openai.NotFoundError, lambda: client.models.retrieve("org/none"))
    long = [{"role": "user", "content": "word " * 3000}]
    error = require_raises(
        openai.BadRequestError, lambda: client.chat.completions.create(**GREEDY, messages=long, stream=True)
    )
    require_equal(error.code, "context_length_exceeded")
    error = require_raises(
        openai.BadRequestError,
        lambda: client.responses.create(**GREEDY, input="Hi", previous_response_id="resp_1"),
    )
    require_equal(error.param, "previous_response_id")


def check_messages(client: Any) -> None:
    types = anthropic.types
    request: dict[str, Any] = {"model": "claude", "max_tokens": 40, "extra_body": {"temperature": 0}}
    tools = [TOOL | {"input_schema": SCHEMA}]
    answer = whole(client.messages, types.Message, **request, tools=tools, messages=[QUESTION])
    (call,) = answer.content
    require_equal((answer.stop_reason, call.name, call.input), ("tool_use", TOOL["name"], {"city": "Boston"}))
    streamed(client.messages, types.RawMessageStreamEvent, **request, tools=tools, messages=[QUESTION])
    with client.messages.stream(**request, tools=tools, messages=[QUESTION]) as stream:
        final = stream.get_final_message()
    require_equal(final.content[0].input, call.input)
    count = client.messages.count_tokens(model="claude", tools=tools, messages=[QUESTION]).input_tokens
    require_equal(final.usage.input_tokens + final.usage.cache_read_input_tokens, count)

    result = {"type": "tool_result", "tool_use_id": final.content[0].id, "content": WEATHER}
    turns = [QUESTION, {"role": "assistant", "content": final.content}, {"role": "user", "content": [result]}]
    events = streamed(client.messages, types.RawMessageStreamEvent, **request, tools=tools, messages=turns)
    text = joined(event.delta.text for event in events if event.type == "content_block_delta")
    require("23" in text, text)

    begun = [CAPITAL, {"role": "assistant", "content": "The capital of France is"}]
    rest = whole(client.messages, types.Message, **request, messages=begun, stop_sequences=["."])
    require_equal(
        (rest.content[0].text, rest.stop_reason, rest.stop_sequence), (" Paris", "stop_sequence", ".")
    )
    parsed = client.messages.parse(**request, messages=[CAPITAL], output_format=Capital).parsed_output
    require_equal(parsed.city, "Paris")


def check_anthropic_models_and_errors(client: Any) -> None:
    listed = client.models.with_raw_response.list().http_response.json()["data"]
    require_equal(strictly(anthropic.types.ModelInfo, json.dumps(listed[0])).id, "chat")
    require_equal(len(list(client.models.list())), len(MODELS))
    error = require_raises(
        anthropic.BadRequestError, lambda: client.messages.create(model="chat", max_tokens=1, messages=[])
    )
    strictly(anthropic.types.ErrorResponse, error.response.text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ckserve", type=Path, default=CKSERVE)
    arguments, server_options = parser.parse_known_args()
    options = ["--context=2048", "--api-key=secret", *server_options]
    with running_server(*MODELS, *options, program=arguments.ckserve) as server:
        for_openai = openai.OpenAI(base_url=server.url + "/v1", api_key="secret", max_retries=0)
        for_anthropic = anthropic.Anthropic(base_url=server.url, api_key="secret", max_retries=0)
        checks: list[tuple[Callable[[Any], None], object]] = [
            (check_chat, for_openai),
            (check_chat_tools, for_openai),
            (check_completions, for_openai),
            (check_responses, for_openai),
            (check_encoders, for_openai),
            (check_openai_models_and_errors, for_openai),
            (check_messages, for_anthropic),
            (check_anthropic_models_and_errors, for_anthropic),
        ]
        for check, client in checks:
            start = time.monotonic()
            check(client)
            print(f"{check.__name__}: passed in {time.monotonic() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
