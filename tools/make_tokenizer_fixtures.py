"""Records what the `tokenizers` package does, and transformers' sampling filters, for tests/text.

With no arguments, trains a small tokenizer of each style and rewrites tests/fixtures/tokenizers.
With --out DIR and Hugging Face model ids, writes many more cases for those models' tokenizers, and for the
small ones, into DIR. Set CKERNEL_TOKENIZER_CASES to that folder to make test_text check them.
"""

import argparse
import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

FIXTURES = Path(__file__).resolve().parent.parent / "tests/fixtures/tokenizers"

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")

# What the small tokenizers are trained on.
COMMON = [
    ["the", "The", "and", "token", "kernel", "running", "Hello", "world", "a", "G", "aaaa", "aaaaaaa", "cat"],
    ["it's", "I'M", "we'll", "they'RE", "don't", "'", "'d", "'Ve"],
    ["café", "naïve", "Ångström", "Straße", "Việt", "привет", "λόγος"],
    ["中文", "日本語", "の", "한국어", "。"],
    ["0", "7", "42", "2024", "1234567", "3.14"],
    [".", ",", "!?", "...", "(", ")", "<", ">", "|", "_", "-", "<|", "|>"],
    [" ", "  ", "     ", "\n", "\n\n", "\r\n", "\t", " \n "],
]
RARE = [
    ["cafe\u0301", "A\u030a", "e\u0323\u0302", "e\u0302\u0323", "\u0301", "\u0338", "\u212b", "\u0958"],
    ["\u1112\u1161\u11ab", "\uac00\u11a7", "\u0b47\u0b3e", "\u0f73", "\u0344", "a\u1df6\u0323", "'\u017f"],
    ["😀", "👩\u200d👩\u200d👧", "🇫🇷", "❤\ufe0f", "👍🏽", "𠮷", "鬱", "مرحبا", "हिन्दी", "ไทย"],
    ["²", "½", "Ⅷ", "٣٤", "１２", "\U00011f50", "\U00011de0", "\U00031350", "\u1c89"],
    ["\u00a0", "\u0085", "\u180e", "\u2003", "\u2028", "\u3000", "\u200b", "\ufeff", "\x0b", "\x1c", "\0"],
    ["▁", "▁▁", "Ġ", "\ufffd", "<0x41>", "\x7f", "\u00ad"],
]
CODE_POINTS = [
    range(0x80),
    range(0x300, 0x370),
    range(0xD800),
    range(0xE000, 0x20000),
    range(0x20000, 0x34000),
]
EDGE_TEXTS = ["", " ", "<s>G", "<s> G", " <s>G</s>", "a \u180e b", "  \u180e"]


def random_text(rng: random.Random, groups: list[list[str]], parts: int) -> str:
    return "".join(rng.choice(["", " "]) + rng.choice(rng.choice(groups)) for _ in range(parts))


def train(tokenizer: Tokenizer, size: int, special: list[str], alphabet: list[str]) -> Tokenizer:
    rng = random.Random(1)
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator((random_text(rng, COMMON, 20) for _ in range(500)), trainer)
    return tokenizer


def byte_level(steps: list[Any], special: list[str], **options: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer = steps[0] if len(steps) == 1 else pre.Sequence(steps)
    tokenizer.decoder = decoders.ByteLevel()
    return train(tokenizer, 480, special, pre.ByteLevel.alphabet())


def split_on(pattern: str) -> list[Any]:
    return [pre.Split(Regex(pattern), "isolated"), pre.ByteLevel(add_prefix_space=False, use_regex=False)]


def template(tokenizer: Tokenizer, single: str) -> Any:
    special = [(token, tokenizer.token_to_id(token)) for token in single.split() if token != "$A"]
    return processors.TemplateProcessing(single=single, special_tokens=special)


def as_json(tokenizer: Tokenizer) -> Any:
    return json.loads(tokenizer.to_str())


def sentencepiece(fallback_bytes: range, fuse_unk: bool = True) -> Tokenizer:
    """Without a normaliser or a pre-tokenizer."""
    draft = Tokenizer(models.BPE())
    draft.pre_tokenizer = pre.Metaspace()
    special = ["<unk>", "<s>", "</s>"]
    model = as_json(train(draft, 260, special, []))["model"]
    words = [word for word in model["vocab"] if word not in special]
    tokens = [*special, *(f"<0x{byte:02X}>" for byte in fallback_bytes), *words, "▁▁", "▁▁▁▁"]
    merges = [*map(tuple, model["merges"]), ("▁", "▁"), ("▁▁", "▁▁")]
    vocab = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(
        models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=fuse_unk, byte_fallback=bool(fallback_bytes))
    )
    tokenizer.add_special_tokens(special)
    tokenizer.post_processor = template(tokenizer, "<s> $A")
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return tokenizer


def gpt2() -> Any:
    """In the old layout: no model type, and merges as strings."""
    tokenizer = byte_level([pre.ByteLevel(add_prefix_space=False)], [])
    tokenizer.add_special_tokens([AddedToken("<|endoftext|>", normalized=True)])
    tokenizer.post_processor = processors.ByteLevel()
    layout = as_json(tokenizer)
    del layout["model"]["type"], layout["pre_tokenizer"]["use_regex"]
    layout["model"]["merges"] = [" ".join(pair) for pair in layout["model"]["merges"]]
    return layout


def smollm2() -> Any:
    steps = [pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=False)]
    return as_json(byte_level(steps, ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]))


def llama3() -> Any:
    """The last merges are gone, so only ignore_merges reaches their words."""
    tokenizer = byte_level(split_on(LLAMA3_PATTERN), [], ignore_merges=True)
    tokenizer.add_special_tokens(["<|begin_of_text|>", "<|eot_id|>"])
    tokenizer.post_processor = processors.Sequence(
        [processors.ByteLevel(), template(tokenizer, "<|begin_of_text|> $A")]
    )
    layout = as_json(tokenizer)
    del layout["model"]["merges"][-80:]
    return layout


def qwen() -> Any:
    tokenizer = byte_level(split_on(QWEN_PATTERN), [])
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False), AddedToken("ne\u0301e", normalized=True)])
    return as_json(tokenizer)


def added_tokens() -> Any:
    steps = [pre.Digits(individual_digits=False), pre.ByteLevel(add_prefix_space=True)]
    tokenizer = byte_level(steps, ["<s>", "</s>"])
    tokenizer.add_special_tokens([AddedToken("<left>", lstrip=True), AddedToken("<right>", rstrip=True)])
    tokenizer.add_tokens(
        [
            AddedToken("<both>", lstrip=True, rstrip=True),
            AddedToken("cat", single_word=True),
            *(AddedToken(text, normalized=False) for text in ["<s>>", "  ", "    ", "中 é"]),
        ]
    )
    tokenizer.post_processor = template(tokenizer, "<s> $A </s> </s>")
    return as_json(tokenizer)


def llama2() -> Any:
    tokenizer = sentencepiece(range(256))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.add_tokens([AddedToken("<pad>", normalized=True)])
    return as_json(tokenizer)


def mistral() -> Any:
    tokenizer = sentencepiece(range(256))
    tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    tokenizer.add_special_tokens(["[INST]", "[/INST]"])
    return as_json(tokenizer)


def metaspace(scheme: str, fallback_bytes: range, fuse_unk: bool) -> Any:
    """Some characters have no bytes to fall back on, and become <unk>."""
    tokenizer = sentencepiece(fallback_bytes, fuse_unk)
    tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme=scheme)
    tokenizer.decoder = decoders.Metaspace(prepend_scheme=scheme)
    return as_json(tokenizer)


def small_tokenizers() -> dict[str, Any]:
    return {
        **{make.__name__: make() for make in [gpt2, smollm2, llama3, qwen, added_tokens, llama2, mistral]},
        "metaspace_always": metaspace("always", range(0xE0), fuse_unk=True),
        "metaspace_never": metaspace("never", range(0), fuse_unk=False),
    }


def seeded_texts(tokenizer: Tokenizer, rng: random.Random, count: int) -> Iterator[str]:
    added = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())] or ["<s>"]
    yield from EDGE_TEXTS
    for _ in range(count):
        anything = [chr(rng.choice(codes)) for codes in CODE_POINTS]
        groups = [*COMMON, *RARE, added, added, [token[:-1] for token in added], anything]
        yield random_text(rng, groups, rng.randint(1, 12))


def every_character() -> Iterator[str]:
    """Each character of the planes in use, next to a letter, a digit, a space and marks."""
    codes = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]
    for start in range(0, len(codes), 256):
        characters = map(chr, codes[start : start + 256])
        yield "".join(f"a{c}'s1{c}'s {c}\u0345{c}\u0334  {c}" for c in characters)


def encoding_case(tokenizer: Tokenizer, text: str) -> dict[str, Any]:
    """A result that is left out equals the plainer one."""
    ids = tokenizer.encode(text).ids
    case = {"text": text, "ids": ids}
    if (decoded := tokenizer.decode(ids)) != text:
        case["decoded"] = decoded
    tokenizer.encode_special_tokens = True
    if (literal_ids := tokenizer.encode(text).ids) != ids:
        case["literal_ids"] = literal_ids
    tokenizer.encode_special_tokens = False
    return case


def decoding_case(tokenizer: Tokenizer, rng: random.Random) -> dict[str, Any]:
    """Real text with ids dropped and put in, which breaks characters. Some ids are past the vocabulary."""
    size = tokenizer.get_vocab_size()
    ids = [id for id in tokenizer.encode(random_text(rng, RARE, 3)).ids if rng.random() < 0.85]
    for _ in range(rng.randint(0, 4)):
        ids.insert(rng.randint(0, len(ids)), rng.randrange(size + size // 10))
    return {"ids": ids, "decoded": tokenizer.decode(ids)}


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def write_cases(folder: Path, count: int, exhaustive: bool) -> None:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    rng = random.Random(folder.name)
    texts = [*seeded_texts(tokenizer, rng, count), *(every_character() if exhaustive else [])]
    cases = [encoding_case(tokenizer, text) for text in texts]
    cases += [decoding_case(tokenizer, rng) for _ in range(count // 2)]
    (folder / "cases.json").write_text("[\n" + ",\n".join(map(compact, cases)) + "\n]\n", encoding="utf-8")
    print(f"{folder}: {len(cases)} cases")


def write_sampling_cases(path: Path) -> None:
    """The probabilities that transformers draws from, for several options."""
    import torch  # Slow to import, and not needed with --out.
    import transformers as hf

    rng = random.Random(1)
    logits = [value / 64 for value in rng.sample(range(-400, 200), 300)]
    best = sorted(range(len(logits)), key=lambda id: -logits[id])
    history = [best[0], best[2], best[0], best[-1], best[150]]
    filters = {
        "repetition_penalty": hf.RepetitionPenaltyLogitsProcessor,
        "temperature": hf.TemperatureLogitsWarper,
        "top_k": hf.TopKLogitsWarper,
        "top_p": hf.TopPLogitsWarper,
        "min_p": hf.MinPLogitsWarper,
    }
    option_sets: list[dict[str, float]] = [
        {"temperature": 0.1},
        {"temperature": 1.0, "top_k": 4},
        {"temperature": 2.0, "top_k": 20},
        {"temperature": 0.7, "top_p": 0.5},
        {"temperature": 1.0, "top_p": 0.001},
        {"temperature": 0.5, "min_p": 0.3},
        {"temperature": 0.5, "top_p": 0.6, "min_p": 0.2},
        {"temperature": 1.0, "top_k": 12, "top_p": 0.5},
        {"temperature": 0.3, "top_k": 40, "top_p": 0.95, "min_p": 0.25, "repetition_penalty": 1.05},
    ]
    cases = []
    for options in option_sets:
        chain = hf.LogitsProcessorList(
            make(options[name]) for name, make in filters.items() if name in options
        )
        probabilities = chain(torch.tensor([history]), torch.tensor([logits])).softmax(-1)[0].tolist()
        cases.append({**options, "probabilities": [float(f"{p:.4g}") for p in probabilities]})
    path.write_text(compact({"logits": logits, "history": history, "cases": cases}) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="ORG/NAME")
    parser.add_argument("--out", type=Path, metavar="DIR")
    parser.add_argument("--every-character", action="store_true", help="add all of Unicode (slow)")
    args = parser.parse_args()
    if (args.models or args.every_character) and not args.out:
        parser.error("these cases are too large for the fixtures: give --out")

    small = small_tokenizers()
    for name in [*small, *args.models]:
        folder = (args.out or FIXTURES) / name.replace("/", "--")
        folder.mkdir(parents=True, exist_ok=True)
        if name in small:
            (folder / "tokenizer.json").write_text(compact(small[name]) + "\n", encoding="utf-8")
        else:
            shutil.copyfile(hf_hub_download(name, "tokenizer.json"), folder / "tokenizer.json")
        write_cases(folder, 3000 if args.out else 80, args.every_character)
    if not args.out:
        write_sampling_cases(FIXTURES / "sampling.json")


if __name__ == "__main__":
    main()
