"""Trains the tiny test models with cktrain, and fails unless transformers and PEFT read what it writes.

They must find no tensor missing or unexpected, and give the logits that ckrun gives. A gentle fine-tune
of a bf16 model must keep its effect and its loss when it is loaded with default settings.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import AutoPeftModelForCausalLM, PeftModel, get_peft_model_state_dict
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "tests/fixtures/models"
# Between them: scales, fused tensors, norms that hold 1 + w, shared caches, and both spellings of a wrapper.
FAMILIES = [
    MODELS.parent / "families" / name
    for name in ("gemma3", "gemma4_e2b", "granite4", "mistral3", "phi3", "phi3_long", "qwen3_vl")
]
TOKENS = [i * 37 % 101 for i in range(40)]
MAX_RELATIVE_RMS = 1e-4
# Training must move the logits by this much, or their agreement would show nothing.
MIN_CHANGE = 0.05
MIN_KEPT_EFFECT = 0.95
MAX_LOSS_ERROR = 0.01
NO_LABEL = -100

# A record of `input_ids` and `labels`, and a function from ids to their logits.
Record = dict[str, list[int]]
Reader = Callable[[list[int]], Any]


def logits_of(model: Any) -> Any:
    with torch.inference_mode():
        return model.float()(torch.tensor([TOKENS])).logits[0]


def distance(actual: Any, expected: Any) -> float:
    return float((actual - expected).norm() / expected.norm())


def is_wrapped(folder: Path) -> bool:
    return "text_config" in json.loads((folder / "config.json").read_text())


def load_model(folder: Path, text_only: bool = False) -> Any:
    loader: Any = AutoModelForImageTextToText if is_wrapped(folder) else AutoModelForCausalLM
    model, report = loader.from_pretrained(folder, dtype="auto", output_loading_info=True)
    if text_only and is_wrapped(folder):
        report["missing_keys"] = [
            key for key in report["missing_keys"] if "language_model" in key or "lm_head" in key
        ]
    if any(report.values()) or model.dtype != torch.float32:
        sys.exit(f"{folder}: transformers loads it as {model.dtype}, with {report}")
    return model


def load_adapter(folder: Path) -> Any:
    """PEFT finds the base model by the name in the adapter's config."""
    base = Path(json.loads((folder / "adapter_config.json").read_text())["base_model_name_or_path"])
    if base.is_dir() and is_wrapped(base):
        model = PeftModel.from_pretrained(
            AutoModelForImageTextToText.from_pretrained(base, dtype=torch.float32), folder
        )
    else:
        model = AutoPeftModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    stored = load_file(folder / "adapter_model.safetensors")
    if differing := set(stored) ^ set(get_peft_model_state_dict(model)):
        sys.exit(f"{folder}: PEFT misses or does not expect {sorted(differing)}")
    return model


def reader_of(model: Any) -> Reader:
    def read(ids: list[int]) -> Any:
        with torch.inference_mode():
            return model(torch.tensor([ids])).logits[0].float()

    return read


def logits_for(reader: Reader, records: list[Record]) -> Any:
    return torch.cat([reader(record["input_ids"])[:-1] for record in records])


def loss_of(logits: Any, records: list[Record]) -> float:
    labels = torch.tensor([label for record in records for label in record["labels"][1:]])
    return float(torch.nn.functional.cross_entropy(logits, labels, ignore_index=NO_LABEL))


def label_answers(model: str, chats: Path) -> list[Record]:
    """Each chat is one exchange. The labels end with the token that ends the answer."""
    tokenizer: Any = AutoTokenizer.from_pretrained(model)
    records = []
    for line in chats.read_text().splitlines():
        messages = json.loads(line)["messages"]
        start = len(tokenizer.apply_chat_template(messages[:-1], add_generation_prompt=True)["input_ids"])
        ids = tokenizer.apply_chat_template(messages)["input_ids"]
        ids = ids[: ids.index(tokenizer.eos_token_id, start) + 1]
        records.append({"input_ids": ids, "labels": [NO_LABEL] * start + ids[start:]})
    return records


class Checker:
    def __init__(self, programs: Path, work: Path) -> None:
        self.programs = programs
        self.work = work
        self.data = work / "data.jsonl"
        self.data.write_text("".join(json.dumps({"input_ids": TOKENS[i:]}) + "\n" for i in range(8)))

    def run(self, program: str, *arguments: str | Path) -> str:
        done = subprocess.run([self.programs / program, *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return done.stdout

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

    def ckrun(self, folder: Path, *options: str) -> Reader:
        def read(ids: list[int]) -> Any:
            file = self.work / "logits.safetensors"
            tokens = ",".join(map(str, ids))
            self.run("ckrun", folder, f"--tokens={tokens}", "--max-tokens=1", f"--logits={file}", *options)
            return load_file(file)["logits"].clone()

        return read

    def ckrun_logits(self, folder: Path) -> Any:
        return self.ckrun(folder, "--dtype=fp32")(TOKENS)

    def compare(self, source: Path, folder: Path, readers: dict[str, Any]) -> None:
        ours = self.ckrun_logits(folder)
        change = distance(ours, self.ckrun_logits(source))
        for reader, model in readers.items():
            error = distance(ours, logits_of(model))
            print(f"{folder.relative_to(self.work)} in {reader}: error {error:.1e}, changed by {change:.2f}")
            if not (error < MAX_RELATIVE_RMS and change > MIN_CHANGE):
                sys.exit(f"{folder}: the logits disagree, or training has not changed them")

    def check(self, source: Path) -> None:
        bare = self.work / f"{source.name}-bare" / "config.json"
        bare.parent.mkdir()
        shutil.copy(source / "config.json", bare)
        for kind, model, dtype in [("fp32", source, "fp32"), ("bf16", source, "bf16"), ("new", bare, "fp32")]:
            out = self.train(f"{source.name}-{kind}", model, f"--dtype={dtype}")
            self.compare(source, out, {"transformers": load_model(out, text_only=kind == "new")})

        some = "attn.c_proj,c_attn" if "gpt2" in source.name else "q_proj,mlp.down_proj"
        if source in FAMILIES:
            some = "self_attn.o_proj"
        for kind, options in [("lora", []), ("targets", [f"--lora-targets={some}", "--lora-alpha=4.5"])]:
            out = self.train(f"{source.name}-{kind}", source, "--dtype=fp32", "--lora=3", "--merge", *options)
            readers = {"PEFT": load_adapter(out), "transformers": load_model(out / "merged")}
            self.compare(source, out / "merged", readers)
            self.compare(source, out, readers)

    def validated_run(self, out: Path, model: str, *options: str) -> float:
        report = json.loads(self.run("cktrain", model, f"--out={out}", "--json", *options))
        first, last = report["first_validation_loss"], report["validation_loss"]
        print(f"{out.name}: validation loss {first:.4f} -> {last:.4f}")
        return float(last)

    def check_nothing_is_rounded_away(
        self, model: str, records: list[Record], *options: str, backend: str = "auto"
    ) -> None:
        """`records` are what `options` name for validation. Each reader has its default settings."""
        out = self.work / "gentle-lora"
        reported = self.validated_run(out, model, "--lora=8", "--merge", *options)
        peft = load_adapter(out)
        adapted = logits_for(reader_of(peft), records)
        with peft.disable_adapter():
            base = logits_for(reader_of(peft), records)
        readers = {
            "merged/ in transformers": reader_of(AutoModelForCausalLM.from_pretrained(out / "merged")),
            "merged/ in ckrun": self.ckrun(out / "merged"),
            "the adapter in ckrun": self.ckrun(out, f"--backend={backend}"),
        }
        for name, reader in readers.items():
            logits = logits_for(reader, records)
            kept, loss = 1 - distance(logits - base, adapted - base), loss_of(logits, records)
            print(f"  {name}: loss {loss:.4f}, {kept:.2%} of the effect")
            if not (kept >= MIN_KEPT_EFFECT and abs(loss / reported - 1) <= MAX_LOSS_ERROR):
                sys.exit("a part of the fine-tune is lost")

        out = self.work / "gentle-full"
        reported = self.validated_run(out, model, *options)
        readers = {
            "transformers": reader_of(AutoModelForCausalLM.from_pretrained(out)),
            "ckrun": self.ckrun(out),
        }
        for name, reader in readers.items():
            loss = loss_of(logits_for(reader, records), records)
            print(f"  in {name}: loss {loss:.4f}")
            if not abs(loss / reported - 1) <= MAX_LOSS_ERROR:
                sys.exit("a part of the fine-tune is lost")

    def check_tiny_bf16_model(self) -> None:
        records = [{"input_ids": TOKENS[i:], "labels": TOKENS[i:]} for i in range(8)]
        options = [f"--data={self.data}", f"--validation={self.data}", "--steps=6"]
        # Other backends may round a bf16 product's input, which would drown so small an effect.
        self.check_nothing_is_rounded_away(str(MODELS / "llama"), records, *options, backend="scalar")

    def check_sailor(self, model: str) -> None:
        data, validation = ROOT / "examples/sailor.jsonl", ROOT / "examples/sailor-validation.jsonl"
        options = [f"--data={data}", f"--validation={validation}", "--batch=4", "--epochs=2"]
        self.check_nothing_is_rounded_away(f"hf:{model}", label_answers(model, validation), *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin", help="where cktrain is")
    parser.add_argument(
        "--sailor", metavar="ORG/NAME", help="check only the README's fine-tune, of this model"
    )
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as work:
        checker = Checker(arguments.programs, Path(work))
        if arguments.sailor:
            checker.check_sailor(arguments.sailor)
            return
        checker.check_tiny_bf16_model()
        checker.check_padding()
        for source in sorted(MODELS.iterdir()) + FAMILIES:
            checker.check(source)


if __name__ == "__main__":
    main()
