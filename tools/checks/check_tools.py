"""Takes a real model through a whole round of a tool call with ckrun, and forces calls and schemas on it.

It fails unless each prompt has the ids that transformers gives, and each forced value is valid under
jsonschema.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import jsonschema
from transformers import AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
Object = dict[str, Any]

CITY = {"type": "string", "maxLength": 30}
WEATHER: Object = {"type": "object", "properties": {"city": CITY}, "required": ["city"]}
PLACE: Object = {
    "type": "object",
    "properties": {"city": CITY, "millions": {"type": "number", "minimum": 0, "maximum": 50}},
    "required": ["city", "millions"],
    "additionalProperties": False,
}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_weather",
            "description": "Today's weather in a city",
            "parameters": WEATHER,
        },
    }
]


def require(holds: bool, what: str, result: Object) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {what}: {json.dumps(result | {'prompt_tokens': '...'})}")
    print(f"ok: {what}: {result['text']!r}")


def for_transformers(message: Object) -> Object:
    calls = [
        call | {"function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}}
        for call in message.get("tool_calls", [])
    ]
    return message | {"tool_calls": calls} if calls else message


def answer(command: list[str], tokenizer: Any, requests: list[Object]) -> list[Object]:
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.write("".join(json.dumps(request) + "\n" for request in requests))
        file.flush()
        run = subprocess.run([*command, "--requests", file.name], stdout=subprocess.PIPE, text=True)
    if run.returncode != 0:
        raise SystemExit(f"FAILED: ckrun gave {run.stdout}")
    results = [json.loads(line) for line in run.stdout.splitlines()]
    for request, result in zip(requests, results, strict=True):
        if "messages" not in request:
            continue
        messages = [for_transformers(message) for message in request["messages"]]
        ids = tokenizer.apply_chat_template(messages, tools=request.get("tools"), add_generation_prompt=True)
        if result["prompt_tokens"] != ids["input_ids"]:
            raise SystemExit(
                f"FAILED: the prompt differs from that of transformers for {json.dumps(request)}"
            )
    return results


def only_arguments(result: Object) -> Any:
    (call,) = result["tool_calls"]
    require(result["finish_reason"] == "tool_calls" and result["content"] == "", "a call alone", result)
    arguments = json.loads(call["function"]["arguments"])
    jsonschema.validate(arguments, WEATHER)
    return arguments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", nargs="?", default="ibm-granite/granite-4.0-350m", help="its name on the hub"
    )
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin", help="where ckrun is")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    command = [str(options.programs / "ckrun"), f"hf:{options.model}", "--temperature=0", "--max-tokens=60"]
    command += [f"--threads={options.threads}"] if options.threads else []

    question = [{"role": "user", "content": "What is the weather in Paris?"}]
    greeting = [{"role": "user", "content": "Say hello."}]
    place_format = {"type": "json_schema", "json_schema": {"name": "place", "schema": PLACE}}
    called, forbidden, forced, place = answer(
        command,
        tokenizer,
        [
            {"messages": question, "tools": TOOLS},
            {"messages": question, "tools": TOOLS, "tool_choice": "none", "max_tokens": 12},
            {"messages": greeting, "tools": TOOLS, "tool_choice": TOOLS[0]},
            {
                "messages": [{"role": "user", "content": "Name a large city."}],
                "response_format": place_format,
            },
        ],
    )
    require(only_arguments(called)["city"] == "Paris", "the call names the city", called)
    require(not forbidden["tool_calls"] and forbidden["content"] != "", "text in place of a call", forbidden)
    only_arguments(forced)
    jsonschema.validate(json.loads(place["content"]), PLACE)
    require(place["finish_reason"] == "stop", "a valid value", place)

    reply = {"role": "assistant", "content": None, "tool_calls": called["tool_calls"]}
    result = {"role": "tool", "tool_call_id": called["tool_calls"][0]["id"], "content": '{"celsius": 17}'}
    unmasked, final = answer(
        command,
        tokenizer,
        [{"tokens": called["prompt_tokens"]}, {"messages": [*question, reply, result], "tools": TOOLS}],
    )
    require(unmasked["tokens"] == called["tokens"], "the mask has left the model's own call alone", unmasked)
    require("17" in final["content"] and not final["tool_calls"], "the answer uses the result", final)


if __name__ == "__main__":
    main()
