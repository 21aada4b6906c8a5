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


def render(tokenizer: Any, one: Case, template: str | None = None) -> Case:
    with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = NOW
        try:
            text = tokenizer.apply_chat_template(
                one["messages"], chat_template=template, add_generation_prompt=one["prompt"], tokenize=False
            )
        except Exception as error:  # A template can raise anything that Python can.
            return {"error": str(error)}
    return {"text": text}


def template_case(name: str, template: str, chats: list[Case]) -> Case:
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()), **TOKENS)
    return {"name": name, "template": template, "results": [render(tokenizer, c, template) for c in chats]}


def folder_case(name: str, folder: Path, chats: list[Case]) -> Case:
    paths = [folder / file for file in (CONFIG, TOKEN_MAP, TEMPLATE)]
    files = {path.name: path.read_bytes().decode() for path in paths if path.exists()}
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return {"name": name, "files": files, "results": [render(tokenizer, c) for c in chats]}


def snippet_cases(chats: list[Case]) -> list[Case]:
    lines = (FIXTURES / "snippets.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
    controls = str.maketrans("⏎␍⇥", "\n\r\t")
    return [template_case("snippet", s.translate(controls), chats) for s in lines if not s.startswith("//")]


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
        "Llama defaults": {CONFIG: plain | {"tokenizer_class": "LlamaTokenizer", "unk_token": None}},
        "Qwen2 defaults": {CONFIG: plain | {"tokenizer_class": "Qwen2Tokenizer"}},
        "GPT-2 defaults": {CONFIG: plain | {"tokenizer_class": "GPT2TokenizerFast", "eos_token": "<e>"}},
    }


def layout_case(name: str, files: dict[str, Any], chats: list[Case]) -> Case:
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        Tokenizer(models.BPE({"a": 0}, [])).save(str(folder / "tokenizer.json"))
        for file, content in files.items():
            (folder / file).write_bytes((content if file == TEMPLATE else json.dumps(content)).encode())
        return folder_case(name, folder, chats)


def source_case(source: str) -> Case:
    path = Path(source)
    if path.is_file():
        return template_case(path.stem, path.read_bytes().decode(), CHATS)
    if not path.is_dir():
        path = Path(snapshot_download(source, allow_patterns=[CONFIG, TOKEN_MAP, TEMPLATE, "tokenizer.json"]))
    return folder_case(Path(source).name, path, CHATS)


def write(path: Path, chats: list[Case], cases: list[Case]) -> None:
    def rows(items: list[Case]) -> str:
        return "[\n" + ",\n".join(json.dumps(item, ensure_ascii=False) for item in items) + "\n]"

    head = f'"now": "{NOW}", "special_tokens": {json.dumps(TOKENS)}'
    path.write_text(f'{{{head}, "chats": {rows(chats)}, "cases": {rows(cases)}}}\n', encoding="utf-8")


def write_fixtures() -> None:
    styles = [source_case(str(path)) for path in sorted(FIXTURES.glob("styles/*.jinja"))]
    write(FIXTURES / "styles.json", CHATS, styles)
    one = CHATS[:1]
    write(FIXTURES / "snippets.json", one, snippet_cases(one))
    write(
        FIXTURES / "folders.json", one, [layout_case(name, files, one) for name, files in layouts().items()]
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
        write(arguments.out / f"{index}-{case['name']}.json", CHATS, [case])


if __name__ == "__main__":
    main()
