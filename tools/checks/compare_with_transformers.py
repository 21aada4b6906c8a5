"""Runs real models through ckrun and through transformers, in fp32, and fails unless they agree."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

CKRUN = Path(__file__).resolve().parents[2] / "build/bin/ckrun"
MAX_RELATIVE_RMS = 1e-4
NEW_TOKENS = 24

# Several hundred tokens, so that the prompt takes more than one step and more than one block of keys.
PROMPT = (
    "".join(
        f"On day {day}, the café in Zürich sold {day * 37 % 101} cups of tea and {day * 11 % 17} cakes.\n"
        for day in range(1, 25)
    )
    + "Describe how the business is doing."
)


def agrees(model_id: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        logits_file = Path(folder) / "logits.safetensors"
        command = [str(CKRUN), f"hf:{model_id}", "--dtype=fp32", "--temperature=0", "--json"]
        command += [f"--prompt={PROMPT}", f"--max-tokens={NEW_TOKENS}", f"--logits={logits_file}"]
        ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        our_logits = load_file(logits_file)["logits"].double()

    tokenizer = AutoTokenizer.from_pretrained(model_id)
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": PROMPT}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    else:
        prompt = tokenizer(PROMPT)["input_ids"]
    if ours["prompt_tokens"] != prompt:
        print(f"{model_id}: the prompt's tokens differ")
        return False

    model = AutoModelForCausalLM.from_pretrained(model_id, dtype=torch.float32)
    ids = torch.tensor([prompt])
    with torch.inference_mode():
        logits = model(ids).logits[0].double()
        output = model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=NEW_TOKENS, do_sample=False
        )
    tokens = output[0, len(prompt) :].tolist()
    error = float((our_logits - logits).norm() / logits.norm())
    same = ours["tokens"] == tokens and ours["text"] == tokenizer.decode(tokens, skip_special_tokens=True)
    print(
        f"{model_id}: relative RMS error {error:.1e} over {len(prompt)} tokens; "
        f"{len(tokens)} greedy tokens {'are the same' if same else 'DIFFER'}"
    )
    return error < MAX_RELATIVE_RMS and bool(same)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="ORG/NAME")
    results = [agrees(model_id) for model_id in parser.parse_args().models]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
