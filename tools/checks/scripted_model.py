"""Writes a tiny model that gives fixed answers. Run it with --random-weights."""

import json
import shutil
from pathlib import Path

from tokenizers import Tokenizer

TOKENIZER = Path(__file__).resolve().parents[2] / "tests/fixtures/tokenizers/llama3/tokenizer.json"
END = "<|eot_id|>"
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:{{ m.content }}<|eot_id|>{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
# A message that ends so gets z after z, until the client leaves.
ENDLESS = "~"
# So many tokens tell where in its answer the model is.
MEMORY = 48


def write_scripted_model(folder: Path, answers: dict[str, str], window: int = 400_000) -> Path:
    """Each key is the punctuation that ends a user's message, and its value is the answer to that."""
    tokenizer = Tokenizer.from_file(str(TOKENIZER))

    def ids(text: str) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=False).ids)

    sequences = {tuple(ids("z") * 4)}
    for ending, answer in {**answers, ENDLESS: "zzz"}.items():
        prompt = ids(f"{ending}{END}assistant:")
        tokens = prompt + ids(answer if ending == ENDLESS else answer + END)
        sequences |= {tuple(tokens[: end + 1][-MEMORY:]) for end in range(len(prompt), len(tokens))}

    folder.mkdir()
    shutil.copy(TOKENIZER, folder)
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2}
    config = {"model_type": "llama", "vocab_size": 482, "max_position_embeddings": window, **sizes}
    (folder / "config.json").write_text(json.dumps(config))
    biases = [[sequence, 100.0] for sequence in sorted(sequences)]
    (folder / "generation_config.json").write_text(
        json.dumps({"eos_token_id": ids(END), "sequence_bias": biases})
    )
    return folder
