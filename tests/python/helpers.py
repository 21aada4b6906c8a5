import json
import shutil
import signal
import threading
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
LLAMA = FIXTURES / "models/llama"
ENCODERS = FIXTURES / "encoders"
# For a wait that only a fault makes long.
PATIENCE = 120
# An answer that would outlast the test's time limit.
ENDLESS = {"max_tokens": 1_000_000, "ignore_eos": True}

TEMPLATE = """\
{%- if tools %}<|im_start|>system
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}Call one as <tool_call>
{"name": NAME, "arguments": OBJECT}
</tool_call><|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{{ opening }}{% endif %}"""
# The ids 0 to 94 are the printable characters from the space on, and 95 is the newline.
ADDED = ["<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>", "</think>"]
START, END, THINK_END = 96, 97, 100


def ids_of(text):
    return [95 if letter == "\n" else ord(letter) - 32 for letter in text]


def write_chat_model(folder):
    """The tiny Llama, with a long window, a template, and a token for each of its ids."""
    shutil.copy(LLAMA / "model.safetensors", folder)
    config = json.loads((LLAMA / "config.json").read_text()) | {"max_position_embeddings": 1 << 20}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    symbols = ["Ġ", *map(chr, range(33, 127)), "Ċ"]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokenizer = {
        "added_tokens": [
            {"id": START + index, "content": text, "special": text.startswith("<|"), **plain}
            for index, text in enumerate(ADDED)
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {symbol: index for index, symbol in enumerate(symbols)},
            "merges": [],
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def read_tensors(path):
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    dtypes = {"F32": np.float32, "I32": np.int32, "I64": np.int64}
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], dtypes[entry["dtype"]]).reshape(
            entry["shape"]
        )
        for name, entry in header.items()
    }


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits.astype(np.float64), axis=-1, keepdims=True)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
