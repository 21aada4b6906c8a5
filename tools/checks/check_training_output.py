"""Trains the tiny test models with cktrain, and fails unless transformers and PEFT read what it writes.

They must find no tensor missing or unexpected, and give the logits that ckrun gives.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import AutoPeftModelForCausalLM, get_peft_model_state_dict
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "tests/fixtures/models"
TOKENS = [i * 37 % 101 for i in range(40)]
MAX_RELATIVE_RMS = 1e-4
# Training must move the logits by this much, or their agreement would show nothing.
MIN_CHANGE = 0.05


def logits_of(model: Any) -> Any:
    with torch.inference_mode():
        return model.float()(torch.tensor([TOKENS])).logits[0]


def distance(actual: Any, expected: Any) -> float:
    return float((actual - expected).norm() / expected.norm())


def load_model(folder: Path, dtype: Any) -> Any:
    model, report = AutoModelForCausalLM.from_pretrained(folder, dtype="auto", output_loading_info=True)
    if any(report.values()) or model.dtype != dtype:
        sys.exit(f"{folder}: transformers loads it as {model.dtype}, with {report}")
    # Loaded as bf16, its fp32 norm weights are rounded.
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def load_adapter(folder: Path) -> Any:
    """PEFT finds the base model by the name in the adapter's config."""
    model = AutoPeftModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    stored = load_file(folder / "adapter_model.safetensors")
    if differing := set(stored) ^ set(get_peft_model_state_dict(model)):
        sys.exit(f"{folder}: PEFT misses or does not expect {sorted(differing)}")
    return model


class Checker:
    def __init__(self, programs: Path, work: Path) -> None:
        self.programs = programs
        self.work = work
        self.data = work / "data.jsonl"
        self.data.write_text("".join(json.dumps({"input_ids": TOKENS[i:]}) + "\n" for i in range(8)))

    def run(self, program: str, *arguments: str | Path) -> None:
        done = subprocess.run([self.programs / program, *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)

    def train(self, name: str, model: Path, *options: str) -> Path:
        out = self.work / name
        self.run("cktrain", model, f"--data={self.data}", f"--out={out}", "--steps=4", "--lr=0.02", *options)
        return out

    def check_padding(self) -> None:
        """The embedding of a padding token gets no gradient from its lookups."""
        folder = self.work / "padded"
        shutil.copytree(MODELS / "mistral", folder)
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"pad_token_id": TOKENS[9]}))
        data, file = self.work / "one.jsonl", self.work / "gradients.safetensors"
        data.write_text(json.dumps({"input_ids": TOKENS}))
        self.run("cktrain", folder, f"--data={data}", "--dtype=fp32", f"--gradients={file}")
        model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        model(torch.tensor([TOKENS]), labels=torch.tensor([TOKENS])).loss.backward()
        error = distance(load_file(file)["model.embed_tokens.weight"], model.model.embed_tokens.weight.grad)
        print(f"the embedding's gradient, with a padding token: {error:.1e}")
        if not error < MAX_RELATIVE_RMS:
            sys.exit("it differs from PyTorch's")

    def ckrun_logits(self, folder: Path) -> Any:
        file = self.work / "logits.safetensors"
        tokens = ",".join(map(str, TOKENS))
        self.run("ckrun", folder, f"--tokens={tokens}", "--dtype=fp32", "--max-tokens=1", f"--logits={file}")
        return load_file(file)["logits"]

    def compare(self, source: Path, folder: Path, readers: dict[str, Any]) -> None:
        ours = self.ckrun_logits(folder)
        change = distance(ours, self.ckrun_logits(source))
        for reader, model in readers.items():
            error = distance(ours, logits_of(model))
            print(f"{folder.relative_to(self.work)} in {reader}: error {error:.1e}, changed by {change:.2f}")
            if not (error < MAX_RELATIVE_RMS and change > MIN_CHANGE):
                sys.exit(f"{folder}: the logits disagree, or training has not changed them")

    def check(self, source: Path) -> None:
        bare = self.work / f"{source.name}.json"
        shutil.copy(source / "config.json", bare)
        for kind, model, dtype in [("fp32", source, "fp32"), ("bf16", source, "bf16"), ("new", bare, "fp32")]:
            out = self.train(f"{source.name}-{kind}", model, f"--dtype={dtype}")
            stored = torch.bfloat16 if dtype == "bf16" else torch.float32
            self.compare(source, out, {"transformers": load_model(out, stored)})

        some = "attn.c_proj,c_attn" if "gpt2" in source.name else "q_proj,mlp.down_proj"
        for kind, options in [("lora", []), ("targets", [f"--lora-targets={some}", "--lora-alpha=4.5"])]:
            out = self.train(f"{source.name}-{kind}", source, "--dtype=fp32", "--lora=3", "--merge", *options)
            readers = {"PEFT": load_adapter(out), "transformers": load_model(out / "merged", torch.float32)}
            self.compare(source, out / "merged", readers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin", help="where cktrain is")
    programs = parser.parse_args().programs
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as work:
        checker = Checker(programs, Path(work))
        checker.check_padding()
        for source in sorted(MODELS.iterdir()):
            checker.check(source)


if __name__ == "__main__":
    main()
