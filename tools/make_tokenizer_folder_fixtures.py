"""Records what AutoTokenizer makes of folders, in tests/fixtures/tokenizer_folders.

A case of folders.json has the files to copy from the fixtures, those to write, and the results for `texts`.
"""

import argparse
import io
import json
import random
import shutil
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
from make_tokenizer_fixtures import COMMON, compact, random_text
from transformers import AutoTokenizer

FIXTURES = Path(__file__).resolve().parent.parent / "tests/fixtures"
OUT = FIXTURES / "tokenizer_folders"
CONFIG, TOKEN_MAP, ADDED = "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role + '\\n' + m.content }}<|im_end|>{{ '\\n' }}{% endfor %}"
    "<|im_start|>assistant{{ '\\n' }}"
)
TEXTS = [
    "a</s>b",
    "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n",
    " the  cat's 2024 cafe\u0301 語",
    "<s> a <x> b<y>c <z><pad>[INST]aaaaaaa<|endoftext|><u.>",
]
Case = dict[str, Any]


def write_sentencepiece(name: str, **options: Any) -> None:
    rng = random.Random(1)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(random_text(rng, COMMON, 20) for _ in range(500)),
        model_writer=model,
        minloglevel=2,
        num_threads=1,
        **{"model_type": "bpe", "vocab_size": 420, "byte_fallback": True, "remove_extra_whitespaces": False}
        | {"normalization_rule_name": "identity", "allow_whitespace_only_pieces": True}
        | options,
    )
    (OUT / name).write_bytes(model.getvalue())


def write_older_files() -> None:
    model = json.loads((FIXTURES / "tokenizers/gpt2/tokenizer.json").read_text())["model"]
    (OUT / "vocab.json").write_text(compact(model["vocab"]) + "\n", encoding="utf-8")
    (OUT / "merges.txt").write_text("\n".join(["#version: 0.2", *model["merges"], ""]), encoding="utf-8")
    write_sentencepiece("plain.model")
    write_sentencepiece("symbols.model", control_symbols=["[INST]"], user_defined_symbols=["<u.>", "aaa"])
    write_sentencepiece("unprefixed.model", add_dummy_prefix=False, bos_id=-1, eos_piece="<z>")
    write_sentencepiece("unigram.model", model_type="unigram", hard_vocab_limit=False, byte_fallback=False)


def vocabulary_files(source: str) -> dict[str, str]:
    if source == "vocab.json":
        return {name: f"{OUT.name}/{name}" for name in ("vocab.json", "merges.txt")}
    if source.endswith(".model"):
        return {"tokenizer.model": f"{OUT.name}/{source}"}
    return {"tokenizer.json": f"tokenizers/{source}/tokenizer.json"}


def folder(
    name: str, source: str, model_type: str, kind: str, files: Case | None = None, **config: Any
) -> Case:
    """`kind` is the class, without "Tokenizer"."""
    config |= {"tokenizer_class": kind if "Tokenizer" in kind else f"{kind}Tokenizer"} if kind else {}
    written = (
        {"config.json": {"model_type": model_type}} | ({CONFIG: config} if config else {}) | (files or {})
    )
    return {"name": name, "copy": vocabulary_files(source), "write": written}


def numbered(first: int, *tokens: str, special: bool = True, **options: bool) -> Case:
    return {str(first + i): {"content": text, "special": special, **options} for i, text in enumerate(tokens)}


def chosen_folders() -> list[Case]:
    fast = "PreTrainedTokenizerFast"
    chatml = numbered(480, "<|endoftext|>", "<|im_start|>", "<|im_end|>")
    stripping = {"content": "<x>", "lstrip": True, "rstrip": True, "normalized": False}
    cases = [
        folder(
            "tokens in the config only",
            *("gpt2", "llama", fast),
            added_tokens_decoder=chatml,
            eos_token="<|im_end|>",
            chat_template=CHATML,
        ),
        folder("an id with a gap", "gpt2", "llama", fast, added_tokens_decoder=numbered(490, "<x>")),
        folder(
            "other options",
            "qwen",
            "llama",
            fast,
            added_tokens_decoder=numbered(481, "<|im_end|>", special=False, rstrip=True),
        ),
        folder("roles", "gpt2", "llama", fast, pad_token="<x>", image_token="<z>", bos_token="<y>"),
        folder("the map", "gpt2", "llama", fast, {TOKEN_MAP: {"eos_token": stripping}}),
        folder(
            "a map that is outdated",
            "gpt2",
            "llama",
            fast,
            {TOKEN_MAP: {"eos_token": "<x>"}},
            added_tokens_decoder={},
        ),
        folder(
            "added_tokens.json", "gpt2", "llama", fast, {ADDED: {"<y>": 482, "<x>": 481}}, pad_token="<y>"
        ),
        folder("split special tokens", "qwen", "llama", fast, split_special_tokens=True),
        folder(
            "tokenizer.json frames",
            "llama2",
            "llama",
            fast,
            add_bos_token=False,
            add_eos_token=True,
            eos_token="</s>",
        ),
        folder("Mistral ignores the class", "llama2", "mistral", "Llama", legacy=False),
        folder("byte-level is not Llama", "llama3", "llama", "LlamaTokenizerFast", legacy=True),
        folder("Qwen2 is not Llama", "qwen", "qwen2", "Llama", legacy=True),
        folder("a generic class has no prefix", "gpt2", "llama", fast, add_prefix_space=True),
        folder("GPT-2 with a prefix", "gpt2", "gpt2", "", add_prefix_space=True),
        folder("Qwen2 with a prefix", "qwen", "qwen3", "", add_prefix_space=True),
        folder("vocab.json alone", "vocab.json", "gpt2", ""),
        folder("vocab.json of Qwen2", "vocab.json", "qwen2", "", added_tokens_decoder=chatml),
        folder("vocab.json framed", "vocab.json", "llama", "GPT2", add_bos_token=True, add_prefix_space=True),
        folder(
            "a renamed piece", "symbols.model", "mistral", "Llama", added_tokens_decoder=numbered(3, "<x>")
        ),
    ]
    settings: list[Case] = [
        {"legacy": False},
        {"legacy": True},
        {"add_prefix_space": False},
        {"add_prefix_space": True},
    ]
    for stated in settings:
        cases += [
            folder(f"{source} {stated}", source, "llama", "Llama", **stated)
            for source in ("llama2", "mistral")
        ]
    for source in ("plain.model", "symbols.model", "unprefixed.model"):
        for model_type in ("llama", "mistral"):
            for stated in settings[:2]:
                name = f"{source} of {model_type} {stated}"
                cases.append(folder(name, source, model_type, "Llama", add_bos_token=True, **stated))
    return cases


def seeded_folder(seed: int) -> Case:
    """Tokens are declared in several places at once."""
    rng = random.Random(seed)
    source, model_type, kind = rng.choice(
        [
            ("gpt2", "llama", ""),
            ("llama2", "mistral", "Llama"),
            ("vocab.json", "gpt2", "GPT2"),
            ("vocab.json", "qwen2", "Qwen2"),
            ("plain.model", "llama", "Llama"),
            ("symbols.model", "llama", "Llama"),
            ("symbols.model", "mistral", "Llama"),
        ]
    )
    pool = ["<x>", "<y>", "<z>", "<pad>", "<|im_end|>", "cat", "</s>"]

    def options() -> Case:
        return {key: rng.random() < 0.3 for key in ("lstrip", "rstrip", "normalized", "single_word")}

    def some(choices: Case) -> Case:
        return {key: value for key, value in choices.items() if rng.random() < 0.35}

    decoder = {
        str(600 + i): {"content": text, "special": rng.random() < 0.5, **options()}
        for i, text in enumerate(rng.sample(pool, 2))
    }
    config = some(
        {
            "added_tokens_decoder": decoder,
            "eos_token": rng.choice(pool),
            "pad_token": {"__type": "AddedToken", "content": rng.choice(pool[3:]), **options()},
            "image_token": rng.choice(pool),
            "additional_special_tokens": rng.sample(pool, rng.randint(0, 2)),
            "extra_special_tokens": rng.choice([{}, {"audio_token": rng.choice(pool)}, rng.sample(pool, 1)]),
            **{
                key: rng.random() < 0.6
                for key in ("legacy", "add_prefix_space", "add_bos_token", "add_eos_token")
            },
        }
    )
    token_map = some(
        {
            "bos_token": {"content": rng.choice(pool), **options()},
            "eos_token": rng.choice(pool),
            "additional_special_tokens": rng.sample(pool, 2),
        }
    )
    added = {text: 600 + i for i, text in enumerate(rng.sample(pool[:3], rng.randint(0, 2)))}
    return folder(f"seed {seed}", source, model_type, kind, {TOKEN_MAP: token_map, ADDED: added}, **config)


def with_results(case: Case) -> Case:
    with tempfile.TemporaryDirectory() as place:
        for name, source in case["copy"].items():
            shutil.copyfile(FIXTURES / source, Path(place, name))
        for name, content in case["write"].items():
            Path(place, name).write_text(json.dumps(content))
        tokenizer = AutoTokenizer.from_pretrained(place)
    ids = [tokenizer.encode(text) for text in TEXTS]
    # `tokenizers` prints a special token whose spelling the normaliser changes.
    special = {id for id, token in tokenizer.added_tokens_decoder.items() if token.special}
    decoded = [
        tokenizer.decode([id for id in each if id not in special], skip_special_tokens=True) for each in ids
    ]
    return case | {"ids": ids, "decoded": decoded, "roles": tokenizer.special_tokens_map}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeded", type=int, default=30, metavar="N", help="how many random folders")
    count = parser.parse_args().seeded
    OUT.mkdir(exist_ok=True)
    write_older_files()
    cases = [compact(with_results(case)) for case in [*chosen_folders(), *map(seeded_folder, range(count))]]
    text = f'{{"texts":{compact(TEXTS)},"cases":[\n' + ",\n".join(cases) + "\n]}\n"
    (OUT / "folders.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
