"""Writes tests/fixtures/generation.json: what transformers makes of the keys of generation_config.json.

greedy    the tokens that tests/fixtures/models/llama generates under some settings
sampling  the probabilities that some settings leave of some logits
stops     for a tokenizer and a text, the lengths in tokens at which stop strings end it
"""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, GenerationConfig, PreTrainedTokenizerFast, StopStringCriteria

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
PROMPT = [5, 6, 7, 5, 6, 9]
NEW_TOKENS = 24
SAMPLING: list[dict[str, Any]] = [
    {"typical_p": 0.5},
    {"typical_p": 0.2, "top_k": 0, "temperature": 1.7},
    {"typical_p": 0.8, "top_k": 9, "top_p": 0.9, "min_p": 0.02},
    {"top_h": 0.5},
    {"top_h": 0.9, "top_k": 5},
    {"epsilon_cutoff": 0.03},
    {"epsilon_cutoff": 0.9},
    {"eta_cutoff": 0.05, "temperature": 0.8},
    {"typical_p": 0.9, "epsilon_cutoff": 0.02, "eta_cutoff": 0.1},
]
STOPS = [
    ("llama2", "the tide\nturns at the\n\nend</s>of it", ["\n\n"]),
    ("llama2", "the tide\nturns at the\n\nend</s>of it", ["de\nt", "</s>", "the"]),
    ("llama3", "the tide<|eot_id|>turns at the end", ["e<|eot", " at th"]),
    ("llama3", "a café, a crêpe and the café", ["fé", "an"]),
]


def greedy_settings(plain: list[int]) -> list[dict[str, Any]]:
    """Each is aimed at the tokens that the model gives when left alone."""
    end = {"eos_token_id": plain[2]}
    return [
        {"suppress_tokens": [plain[0], plain[3], 5000]},
        {"begin_suppress_tokens": [plain[0]]},
        {"bad_words_ids": [[plain[0]]]},
        {"bad_words_ids": [plain[1:4], [PROMPT[-1], 0]]},
        {"bad_words_ids": [[plain[2]]]} | end,
        {"sequence_bias": [[[17], 2.5], [[plain[0], 33], 90.0], [[17], 4.0], [[33, 34], 90.0]]},
        {"sequence_bias": [[[7], 3.0]], "repetition_penalty": 1.6},
        {"no_repeat_ngram_size": 1},
        {"no_repeat_ngram_size": 2, "sequence_bias": [[[5], 6.0], [[6], 6.0]]},
        {"encoder_no_repeat_ngram_size": 2, "sequence_bias": [[[5], 30.0], [[5, 6], 60.0]]},
        {"encoder_repetition_penalty": 4.0},
        {"min_new_tokens": 3} | end,
        {"min_new_tokens": 2, "min_length": 20} | end,
        {"min_length": len(PROMPT) + 3} | end,
        {"forced_eos_token_id": [44, 3], "max_new_tokens": 5},
        {"forced_eos_token_id": 44, "max_new_tokens": None, "max_length": 10},
        {"max_new_tokens": 7, "max_length": 8},
        {"exponential_decay_length_penalty": [3, 1.6], "eos_token_id": 100},
        {"forced_bos_token_id": 12},
        {"remove_invalid_values": True, "renormalize_logits": True, "bad_words_ids": [[plain[1]]]},
    ]


def greedy_cases(model: Any) -> list[dict[str, Any]]:
    def case(prompt: list[int], settings: dict[str, Any]) -> dict[str, Any]:
        settings = {"max_new_tokens": NEW_TOKENS} | settings
        model.generation_config = GenerationConfig(**settings)
        tokens = model.generate(torch.tensor([prompt]))[0, len(prompt) :].tolist()
        return {"settings": settings, "prompt": prompt, "tokens": tokens}

    after_start = case([8, 12], {})["tokens"][0]
    return [case(PROMPT, settings) for settings in greedy_settings(case(PROMPT, {})["tokens"])] + [
        case([8], {"forced_bos_token_id": 12, "begin_suppress_tokens": [after_start]})
    ]


def sampling_cases(model: Any) -> list[dict[str, Any]]:
    torch.manual_seed(1)
    cases = []
    for settings in SAMPLING:
        logits = (torch.randn(1, 130) * 128).round() / 64
        config = GenerationConfig(**({"do_sample": True, "top_k": 50} | settings))
        left = model._get_logits_processor(config, 1, device="cpu")(torch.tensor([[0]]), logits).softmax(-1)
        kept = {str(token): round(share, 5) for token, share in enumerate(left[0].tolist()) if share > 0}
        cases.append({"settings": {"do_sample": True} | settings, "logits": logits[0].tolist(), "kept": kept})
    return cases


def stop_case(name: str, text: str, strings: list[str]) -> dict[str, Any]:
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(FIXTURES / "tokenizers" / name / "tokenizer.json"))
    ids = tokenizer.encode(text, add_special_tokens=False)
    stops: Any = StopStringCriteria(tokenizer, strings)
    lengths = [length for length in range(1, len(ids) + 1) if stops(torch.tensor([ids[:length]]), None)]
    return {"tokenizer": name, "tokens": ids, "strings": strings, "lengths": lengths}


def main() -> None:
    model = AutoModelForCausalLM.from_pretrained(FIXTURES / "models" / "llama", dtype=torch.float32)
    parts = {
        "greedy": greedy_cases(model),
        "sampling": sampling_cases(model),
        "stops": [stop_case(*stop) for stop in STOPS],
    }
    lists = (f'"{key}": [\n' + ",\n".join(map(json.dumps, cases)) + "]" for key, cases in parts.items())
    (FIXTURES / "generation.json").write_text("{" + ",\n".join(lists) + "}\n")


if __name__ == "__main__":
    main()
