"""Records how llama.cpp renders chat formats that are given by name, in tests/fixtures/chat_formats.json."""

import argparse
import ctypes
import json
from pathlib import Path

OUT = Path(__file__).resolve().parent.parent / "tests/fixtures/chat_formats.json"
NAMES = [
    *("chatml", "deepseek3", "llama2", "llama2-sys", "llama2-sys-bos", "llama2-sys-strip", "llama3"),
    *("mistral-v1", "mistral-v3", "mistral-v3-tekken", "mistral-v7", "mistral-v7-tekken"),
    *("monarch", "openchat", "vicuna", "vicuna-orca", "zephyr"),
]
Chat = list[tuple[str, str]]
CHATS: list[tuple[Chat, bool]] = [
    ([("user", "Why is the sky blue?")], True),
    (
        [
            ("system", " Be brief.\n"),
            ("user", "\tOù?\u00a0"),
            ("assistant", " Here.\v\f\r"),
            ("user", "{{ 1 }}"),
        ],
        True,
    ),
    ([("user", "A"), ("user", ""), ("assistant", "B"), ("assistant", "C")], False),
]


class Message(ctypes.Structure):
    _fields_ = (("role", ctypes.c_char_p), ("content", ctypes.c_char_p))


def render(library: ctypes.CDLL, name: str, chat: Chat, prompt: bool) -> str:
    messages = (Message * len(chat))(*(Message(role.encode(), text.encode()) for role, text in chat))
    out = ctypes.create_string_buffer(4096)
    size = library.llama_chat_apply_template(
        name.encode(), messages, ctypes.c_size_t(len(chat)), ctypes.c_bool(prompt), out, len(out)
    )
    if not 0 <= size < len(out):
        raise SystemExit(f"llama.cpp does not render {name}")
    return out.raw[:size].decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", metavar="libllama.so")
    library = ctypes.CDLL(parser.parse_args().library)
    results = {
        "chats": [{"messages": chat, "prompt": prompt} for chat, prompt in CHATS],
        "formats": {name: [render(library, name, *each) for each in CHATS] for name in NAMES},
    }
    OUT.write_text(json.dumps(results, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
