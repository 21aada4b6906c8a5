"""Writes tests/fixtures/records: records of training data, and their losses in transformers.

Each of the two folders is a tiny model. A case of cases.json names one, a tokenizer of
tests/fixtures/tokenizers and that one's config, and gives the mean `loss` over the record's `labels`.
"""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
SIZES = {
    "vocab_size": 528,
    "hidden_size": 8,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "num_hidden_layers": 1,
    "max_position_embeddings": 512,
    "initializer_range": 0.4,
    "tie_word_embeddings": True,
    "bos_token_id": None,
    "eos_token_id": None,
}

PLAIN = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
REASONING = (
    "{% for m in messages %}"
    "{{ '<|im_start|>' + m.role + '\\n' + m.content.split('</think>')[-1] + '<|im_end|>' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n<think>\\n' }}{% endif %}"
)
EVERY_KEY = (
    "{{ tools | tojson if tools }}{{ documents | tojson if documents }}{{ tone }}"
    "{% for m in messages %}<|im_start|>{{ m.role }}:{{ m.name if m.role != 'assistant' }}"
    "{{ m.tool_call_id }}{{ m.reasoning_content if loop.last }}{{ m.content }}"
    "{{ m.tool_calls | tojson if m.tool_calls }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}"
)

Message = dict[str, Any]


@dataclass
class Case:
    name: str
    record: dict[str, Any]
    template: str | None = None
    model: str = "llama"
    tokenizer: str = "smollm2"
    special: dict[str, str] = field(default_factory=lambda: {"eos_token": "<|im_end|>"})
    # What follows each prompt, where the template's own rendering has lost some of it.
    answers: list[str] | None = None


def exchanges(*texts: str) -> list[Message]:
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def reasoning_case(name: str, messages: list[Message], *answers: str) -> Case:
    ended = [answer + "<|im_end|>" for answer in answers]
    return Case(name, {"messages": messages}, REASONING, "qwen2", "qwen", answers=ended)


MARKED_ANSWER = "<|im_start|>think\nAdd.\n<|im_start|>answer\n4"
TOOL_USE = [
    {"role": "user", "name": "Ann", "content": "Tide?"},
    {"role": "assistant", "content": "", "tool_calls": [{"name": "tide", "arguments": {"hours": 1.5}}]},
    {"role": "tool", "tool_call_id": "7", "content": "low"},
    {"role": "assistant", "reasoning_content": "So:", "content": "Out."},
]
CASES = [
    Case("special token in an answer", {"messages": exchanges("2+2?", MARKED_ANSWER)}, PLAIN),
    Case("special tokens in a past answer", {"messages": exchanges("a", "b<|im_end|>c", "d", "e")}, PLAIN),
    Case(
        "text with its own start and end",
        {"text": "<|begin_of_text|>The tide is out.<|eot_id|>"},
        tokenizer="llama3",
        special={"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"},
    ),
    reasoning_case(
        "prompt opens the reasoning", exchanges("2+2?", "<think>\nAdd.\n</think>4"), "Add.\n</think>4"
    ),
    reasoning_case(
        "reasoning in each turn",
        exchanges("2+2?", "Add.\n</think>\n\n4", "3?", "<think>Hm</think>No"),
        "Add.\n</think>\n\n4",
        "Hm</think>No",
    ),
    reasoning_case(
        "reasoning under its own key",
        [*exchanges("2+2?"), {"role": "assistant", "reasoning_content": "Add.", "content": "4"}],
        "Add.\n</think>\n\n4",
    ),
    reasoning_case("no reasoning after a prompt for it", exchanges("2+2?", "4"), "\n</think>\n\n4"),
    Case(
        "every key",
        {
            "system": "Be brief.",
            "messages": TOOL_USE,
            "tools": [{"name": "tide"}],
            "documents": [{"text": "Moon"}],
            "chat_template_kwargs": {"tone": "dry"},
        },
        EVERY_KEY,
    ),
]


def sequences_of(case: Case) -> list[tuple[list[int], list[int]]]:
    """Each is a prompt, and the tokens that are learnt after it."""
    file = FIXTURES / "tokenizers" / case.tokenizer / "tokenizer.json"
    tokenizer: Any = PreTrainedTokenizerFast(tokenizer_file=str(file), **case.special)
    record = case.record
    if "text" in record:
        ids = tokenizer.encode(record["text"], add_special_tokens=False)
        return [(ids[:1], ids[1:])]
    system = [{"role": "system", "content": record["system"]}] if "system" in record else []
    messages = system + record["messages"]
    options = {"tools": record.get("tools"), "documents": record.get("documents"), "tokenize": False}
    options |= {"chat_template": case.template} | record.get("chat_template_kwargs", {})
    sequences: list[tuple[list[int], list[int]]] = []
    for place in (i for i, message in enumerate(messages) if message["role"] == "assistant"):
        prompt = tokenizer.apply_chat_template(messages[:place], add_generation_prompt=True, **options)
        whole = tokenizer.apply_chat_template(messages[: place + 1], **options)
        answer = case.answers[len(sequences)] if case.answers else whole.removeprefix(prompt).rstrip()
        asked, answered = tokenizer([prompt, answer], add_special_tokens=False).input_ids
        sequences.append((asked, answered))
    return sequences


def measure(case: Case, model: Any) -> dict[str, Any]:
    total, labels = 0.0, 0
    for prompt, answer in sequences_of(case):
        result = model(torch.tensor([prompt + answer]), labels=torch.tensor([[-100] * len(prompt) + answer]))
        total += result.loss.item() * len(answer)
        labels += len(answer)
    print(f"{case.name}: loss {total / labels:.5f} on {labels} labels")
    return {
        "name": case.name,
        "model": case.model,
        "tokenizer": case.tokenizer,
        "tokenizer_config": case.special | ({"chat_template": case.template} if case.template else {}),
        "record": case.record,
        "loss": round(total / labels, 6),
        "labels": labels,
    }


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    folder = FIXTURES / "records"
    shutil.rmtree(folder, ignore_errors=True)
    models = {}
    for family in ("llama", "qwen2"):
        torch.manual_seed(0)
        models[family] = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **SIZES)).eval()
        models[family].save_pretrained(folder / family)
        (folder / family / "generation_config.json").unlink()
    lines = ",\n".join(json.dumps(measure(case, models[case.model])) for case in CASES)
    (folder / "cases.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
