"""Records how `transformers` renders chat templates, for test_chat to compare with.

Without arguments, rewrites the JSON files in tests/fixtures/chat. With `--out FOLDER` and models (hub ids or
folders) or template files, writes one file for each into the folder that CKERNEL_CHAT_CASES then names.
"""

import argparse
import json
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest import mock

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, models
from transformers import AutoTokenizer, PreTrainedTokenizerFast

Case = dict[str, Any]

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "chat"
NOW = datetime(2025, 3, 7, 14, 5, 9)
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
CONFIG, TOKEN_MAP, TEMPLATE = "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"
FOR_TOOLS, OTHER_DEFAULT = (f"additional_chat_templates/{name}.jinja" for name in ("tool_use", "default"))
FOR_PROCESSORS = "chat_template.json"
FILES = [CONFIG, TOKEN_MAP, TEMPLATE, FOR_TOOLS, OTHER_DEFAULT, FOR_PROCESSORS]


def chat(*turns: tuple[str, str], prompt: bool = True) -> Case:
    return {"messages": [{"role": role, "content": text} for role, text in turns], "prompt": prompt}


THOUGHT = "<think>\nTwo and two.\n</think>\n\nFour. "
CHATS = [
    chat(("system", " Be brief.\n"), ("user", "Où? 語 😀"), ("assistant", "Here."), ("user", "Why?")),
    chat(("user", "Hi")),
    chat(("user", "")),
    chat(("system", "Only rules."), prompt=False),
    chat(("user", "\u3000 </s><|im_end|> {{ 1 }} \"a\" 'b' \\ \r\n\t\u00a0")),
    chat(("user", "2+2?"), ("assistant", THOUGHT), prompt=False),
    chat(("user", "2+2?"), ("assistant", THOUGHT), ("user", "Sure?")),
    chat(("user", "One"), ("user", "Two")),
    chat(("user", "Time?"), ("assistant", "Looking."), ("tool", '{"hour": 9}'), ("tool", "é\n")),
]


def tool_chats() -> list[Case]:
    """Chats with tools, calls, results, reasoning, parts, documents and further arguments."""
    properties = {
        "city": {"type": "string", "description": 'A <city>\'s "name", é', "enum": ["Paris", "Oslo"]},
        "margin": {"type": "number", "description": "In K.", "default": 0.5, "minimum": 1e-07},
        "days": {"type": "array", "description": "Which.", "items": {"type": "integer"}},
        "more": {"type": "object", "description": "Else.", "properties": {"wind": {"type": "boolean"}}},
    }
    schema = {"type": "object", "properties": properties, "required": ["city"]}
    function = {"name": "weather", "description": "Looks it up.", "parameters": schema}
    tools = [{"type": "function", "function": function}]
    values = {"city": "Paris", "margin": 2.0, "days": [1, 2], "more": {"wind": True, "sea": None}}

    def exchange(arguments: object, count: int, **fields: object) -> list[Case]:
        ids = [f"call0000{index}" for index in range(count)]
        called = {"name": "weather", "arguments": arguments}
        calls = [{"id": id_, "type": "function", "function": called} for id_ in ids]
        results = [{"role": "tool", "tool_call_id": id_, "name": "weather", "content": "9 °C"} for id_ in ids]
        return [{"role": "assistant", "tool_calls": calls} | fields, *results]

    system, user = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Cold?"}
    answer = {"role": "assistant", "content": "Yes.", "reasoning_content": "Nine is low."}
    parts = {"role": "user", "content": [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]}
    own_names = {"functions": json.dumps([function]), "datetime": str(NOW)}
    chats: list[Case] = [
        {"messages": [system, user], "tools": tools},
        {"messages": [user, *exchange(values, 1, content="")], "tools": tools},
        {"messages": [user, *exchange(json.dumps(values), 1, content=None)], "tools": tools},
        {
            "messages": [user, *exchange(values, 2, content="Wait.", reasoning="Ask."), answer, user],
            "tools": tools,
        },
        {"messages": [user, answer], "prompt": False, "arguments": {"enable_thinking": True}},
        {"messages": [user], "tools": [], "arguments": {"enable_thinking": False, "eos_token": "<e>"}},
        {"messages": [user, *exchange(json.dumps(values), 1, content="")], "arguments": own_names},
        {"messages": [parts], "documents": [{"title": "T", "text": "It is cold."}]},
    ]
    return [{"prompt": True} | one for one in chats]


ALL_CHATS = CHATS + tool_chats()


def render(tokenizer: Any, one: Case, template: str | None = None) -> Case:
    with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = NOW
        try:
            text = tokenizer.apply_chat_template(
                one["messages"],
                tools=one.get("tools"),
                documents=one.get("documents"),
                chat_template=template,
                add_generation_prompt=one["prompt"],
                tokenize=False,
                **one.get("arguments", {}),
            )
        except Exception as error:  # A template can raise anything that Python can.
            return {"error": str(error)}
    return {"text": text}


def template_case(name: str, template: str, chats: list[Case]) -> Case:
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()), **TOKENS)
    return {"name": name, "template": template, "results": [render(tokenizer, c, template) for c in chats]}


def folder_case(name: str, folder: Path, chats: list[Case]) -> Case:
    files = {file: (folder / file).read_bytes().decode() for file in FILES if (folder / file).exists()}
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return {"name": name, "files": files, "results": [render(tokenizer, c) for c in chats]}


def table(name: str) -> list[str]:
    lines = (FIXTURES / name).read_text(encoding="utf-8").removesuffix("\n").split("\n")
    controls = str.maketrans("⏎␍⇥", "\n\r\t")
    return [line.translate(controls) for line in lines if not line.startswith("//")]


def layouts() -> dict[str, dict[str, Any]]:
    """The ways in which a folder holds its template and its special tokens."""
    show = "{{ [bos_token, eos_token, unk_token, pad_token, image_token, add_bos_token] }}"
    plain: Case = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": show}
    older = {"bos_token": {"content": "<old>"}, "pad_token": "<pad>"}
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": show}]
    return {
        "strings": {CONFIG: plain | TOKENS | {"pad_token": None, "add_bos_token": True}},
        "objects": {CONFIG: plain | {"bos_token": {"__type": "AddedToken", "content": "<b>"}}},
        "own token": {CONFIG: plain | {"image_token": "<image>"}},
        "own token twice": {CONFIG: plain | {"image_token": "<image>"}, TOKEN_MAP: {"image_token": "<old>"}},
        "extra tokens": {CONFIG: plain | {"extra_special_tokens": {"image_token": "<extra>"}}},
        "token map wins": {CONFIG: plain | TOKENS, TOKEN_MAP: older},
        "token map is ignored": {CONFIG: plain | TOKENS | {"added_tokens_decoder": {}}, TOKEN_MAP: older},
        "template file wins": {CONFIG: plain | TOKENS, TEMPLATE: "file\r\n{{ eos_token }}\r\n"},
        "list of templates": {CONFIG: plain | {"chat_template": named}},
        "object of templates": {CONFIG: plain | {"chat_template": {"rag": "rag", "default": show}}},
        "file for tools": {CONFIG: plain, TEMPLATE: "file", FOR_TOOLS: "tools"},
        "file for tools alone": {CONFIG: plain, FOR_TOOLS: "tools"},
        "broken file for tools": {CONFIG: plain, TEMPLATE: "file", FOR_TOOLS: "{{"},
        "second default file": {CONFIG: plain, TEMPLATE: "file", OTHER_DEFAULT: "other"},
        "file of a processor": {CONFIG: plain, FOR_PROCESSORS: {"chat_template": "processor"}},
        "Llama defaults": {CONFIG: plain | {"tokenizer_class": "LlamaTokenizer", "unk_token": None}},
        "Qwen2 defaults": {CONFIG: plain | {"tokenizer_class": "Qwen2Tokenizer"}},
        "GPT-2 defaults": {CONFIG: plain | {"tokenizer_class": "GPT2TokenizerFast", "eos_token": "<e>"}},
    }


def layout_case(name: str, files: dict[str, Any], chats: list[Case]) -> Case:
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        Tokenizer(models.BPE({"a": 0}, [])).save(str(folder / "tokenizer.json"))
        for file, content in files.items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_bytes(
                (content if file.endswith(".jinja") else json.dumps(content)).encode()
            )
        return folder_case(name, folder, chats)


def source_case(source: str) -> Case:
    path = Path(source)
    if path.is_file():
        return template_case(path.stem, path.read_bytes().decode(), ALL_CHATS)
    if not path.is_dir():
        path = Path(snapshot_download(source, allow_patterns=[*FILES, "tokenizer.json"]))
    return folder_case(Path(source).name, path, ALL_CHATS)


def write(path: Path, chats: list[Case], cases: list[Case]) -> None:
    def rows(items: list[Case]) -> str:
        return "[\n" + ",\n".join(json.dumps(item, ensure_ascii=False) for item in items) + "\n]"

    head = f'"now": "{NOW}", "special_tokens": {json.dumps(TOKENS)}'
    path.write_text(f'{{{head}, "chats": {rows(chats)}, "cases": {rows(cases)}}}\n', encoding="utf-8")


def write_fixtures() -> None:
    styles = [source_case(str(path)) for path in sorted(FIXTURES.glob("styles/*.jinja"))]
    write(FIXTURES / "styles.json", ALL_CHATS, styles)
    one = CHATS[:1]
    write(FIXTURES / "snippets.json", one, [template_case("snippet", s, one) for s in table("snippets.txt")])
    printed = ["{{ [" + expression + "] }}" for expression in table("expressions.txt")]
    write(FIXTURES / "expressions.json", one, [template_case("expression", s, one) for s in printed])
    show = "{{ [messages, tools, documents, enable_thinking, eos_token] }}"
    write(FIXTURES / "variables.json", tool_chats(), [template_case("variables", show, tool_chats())])
    two = [*one, one[0] | {"tools": []}]
    write(
        FIXTURES / "folders.json", two, [layout_case(name, files, two) for name, files in layouts().items()]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, metavar="FOLDER")
    parser.add_argument("sources", nargs="*", metavar="MODEL_OR_TEMPLATE")
    arguments = parser.parse_args()
    if bool(arguments.out) != bool(arguments.sources):
        parser.error("--out and models or templates go together")
    if not arguments.out:
        write_fixtures()
        return
    arguments.out.mkdir(parents=True, exist_ok=True)
    for index, source in enumerate(arguments.sources):
        case = source_case(source)
        write(arguments.out / f"{index}-{case['name']}.json", ALL_CHATS, [case])


if __name__ == "__main__":
    main()
