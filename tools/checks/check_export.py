"""Exports models as GGUF files, and fails unless transformers and llama.cpp answer as ckrun does.

transformers reads a real model's file, with its tokenizer and chat template. With --llama, llama.cpp reads it
too, and the file of each family's fixture.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors.numpy import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
CHAT = [{"role": "user", "content": "Why is the sky blue?  Answer in 12 words, café-style."}]
# Of the logits, relative to their size. Both transformers and ckrun compute in fp32 from the same blocks.
MAX_TRANSFORMERS_ERROR = 1e-4
# llama.cpp has an fp16 cache and looks GELU up in a table.
MAX_LLAMA_ERROR = 1e-2


def error_of(actual: Any, expected: Any) -> float:
    return float(np.linalg.norm(np.array(actual) - expected) / np.linalg.norm(expected))


class Checker:
    def __init__(self, programs: Path, llama: Path | None, work: Path) -> None:
        self.programs = programs
        self.llama = llama
        self.file = work / "model.gguf"
        self.failures: list[str] = []

    def run(self, program: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run([self.programs / program, *arguments], capture_output=True, text=True)

    def export(self, model: str | Path, dtype: str) -> subprocess.CompletedProcess[str]:
        return self.run("ckgraph", "export", model, f"--dtype={dtype}", "-o", self.file)

    def ckrun(self, model: str | Path, *options: str) -> Any:
        done = self.run("ckrun", model, "--max-tokens=1", "--json", *options)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return json.loads(done.stdout)

    def logits(self, model: Path, ids: list[int]) -> Any:
        file = self.file.with_suffix(".safetensors")
        self.ckrun(model, f"--tokens={','.join(map(str, ids))}", "--dtype=fp32", f"--logits={file}")
        return load_file(file)["logits"]

    def ask_llama(self, file: Path, request: dict[str, Any]) -> Any:
        """Its answer, or else its last complaint."""
        command: list[str | Path] = [
            sys.executable,
            Path(__file__).with_name("llama_answers.py"),
            f"{self.llama}/libllama.so",
            file,
        ]
        done = subprocess.run(
            command, input=json.dumps(request), capture_output=True, text=True, errors="replace"
        )
        if done.returncode == 0:
            return json.loads(done.stdout)
        lines = done.stderr.splitlines()
        return next((line for line in lines if "error" in line or "ASSERT" in line), lines[-1])

    def report(self, subject: str, passed: bool, finding: str) -> None:
        print(f"{subject}: {finding}{'' if passed else '  FAILED'}", flush=True)
        if not passed:
            self.failures.append(subject)

    def check_real_model(self, name: str, dtype: str) -> None:
        if (done := self.export(f"hf:{name}", dtype)).returncode != 0:
            sys.exit(done.stderr)
        original: Any = AutoTokenizer.from_pretrained(name)
        text = original.apply_chat_template(CHAT, add_generation_prompt=True, tokenize=False)
        ids = original.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
        own = self.ckrun(self.file, f"--prompt={CHAT[0]['content']}")["prompt_tokens"]
        self.report(f"{name} {dtype} in ckrun", own == ids, "the chat's ids")
        logits = self.logits(self.file, ids)

        tokenizer: Any = AutoTokenizer.from_pretrained(self.file.parent, gguf_file=self.file.name)
        same = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"] == ids
        subject = f"{name} {dtype} in transformers"
        self.report(
            subject, same and tokenizer.eos_token_id == original.eos_token_id, "the chat's ids and EOS"
        )
        model: Any = AutoModelForCausalLM.from_pretrained(
            self.file.parent, gguf_file=self.file.name, dtype=torch.float32
        )
        with torch.inference_mode():
            error = error_of(model(torch.tensor([ids])).logits[0].numpy(), logits)
        self.report(subject, error < MAX_TRANSFORMERS_ERROR, f"logits {error:.1e}")
        if self.llama is not None:
            self.check_in_llama(f"{name} {dtype} in llama.cpp", text, ids, original.eos_token_id, logits)

    def check_in_llama(self, subject: str, text: str, ids: list[int], eos: int, logits: Any) -> None:
        """On blocks, llama.cpp rounds each input to 8 bits. So its own widened copy gives the logits."""
        widened = self.file.with_name("widened.gguf")
        command = [f"{self.llama}/llama-quantize", "--allow-requantize", str(self.file), str(widened), "F32"]
        subprocess.run(command, capture_output=True, check=True)
        answer = self.ask_llama(self.file, {"ids": ids, "text": text})
        exact = self.ask_llama(widened, {"ids": ids})
        if isinstance(answer, str) or isinstance(exact, str):
            self.report(subject, False, answer if isinstance(answer, str) else exact)
            return
        self.report(subject, answer["ids"] == ids and eos in answer["stops"], "the chat's ids and EOS")
        same = np.argmax(answer["rows"], axis=1) == logits.argmax(axis=1)
        self.report(
            subject, bool(same[-1]), f"the answer's first token; {same.sum()} of {len(ids)} top tokens"
        )
        error = error_of(exact["rows"], logits)
        self.report(subject, error < MAX_LLAMA_ERROR, f"logits {error:.1e}, widened")

    def check_fixture(self, folder: Path) -> None:
        """Against transformers' answers, to which tests/families holds ckrun on the same file."""
        subject = f"{folder.parent.name}/{folder.name} in llama.cpp"
        model = fitted_to_llama(folder, self.file.parent / folder.name)
        done = self.export(model, "fp32")
        if done.returncode != 0:
            cause = done.stderr.splitlines()[-1].split(": ", 2)[-1]
            self.report(subject, "GGUF" in cause, f"refused: {cause}")
            return
        request, expected = question_for(folder)
        if model != folder:
            expected = self.logits(model, request["ids"])
        warned = "warning: llama.cpp" in done.stderr
        note = ", after a warning" if warned else ""
        answer = self.ask_llama(self.file, request)
        if isinstance(answer, str):
            self.report(subject, warned, answer + note)
            return
        rows = np.array(answer["rows"])[-len(expected) :]
        if "pooled" in request and "logits" not in load_file(folder / "expected.safetensors"):
            rows, expected = rows / np.linalg.norm(rows), expected / np.linalg.norm(expected)
        if folder.name == "qwen3-reranker":
            rows = np.log(rows / (1 - rows))  # llama.cpp gives the probability of yes.
        # Rounding may turn a near-tie between experts, which spoils that row.
        error = float(np.median([error_of(*pair) for pair in zip(rows, expected, strict=True)]))
        self.report(subject, error < MAX_LLAMA_ERROR or warned, f"{error:.1e}{note}")


def fitted_to_llama(folder: Path, copy: Path) -> Path:
    """The fixture, or a copy that llama.cpp can run: with usual YaRN, and key heads like value heads."""
    config = json.loads((folder / "config.json").read_text())
    text = config.get("text_config", config)
    if config["model_type"] == "gpt_oss":
        rope = text.get("rope_scaling") or text["rope_parameters"]
        rope.update(beta_fast=32, beta_slow=1, truncate=True)
    elif "linear_value_head_dim" not in text:
        return folder
    copy.mkdir()
    for file in folder.glob("model*.safetensors"):
        shutil.copy(file, copy)
    if "linear_value_head_dim" in text:
        fit_hybrid(text, copy)
    (copy / "config.json").write_text(json.dumps(config))
    return copy


def fit_hybrid(config: dict[str, Any], folder: Path) -> None:
    """Drops the first rows of the delta rule's queries and keys, and n-grams, which are too narrow."""
    surplus = config["linear_key_head_dim"] - config["linear_value_head_dim"]
    config["linear_key_head_dim"] -= surplus
    config["ple_layer_ids"] = []
    for file in folder.glob("*.safetensors"):
        tensors = {
            name: tensor for name, tensor in safetensors.torch.load_file(file).items() if ".ple." not in name
        }
        for name, tensor in tensors.items():
            shrinks = "linear_attn.in_proj_qkv" in name or "linear_attn.conv1d" in name
            tensors[name] = (
                tensor[2 * config["linear_num_key_heads"] * surplus :].clone() if shrinks else tensor.clone()
            )
        safetensors.torch.save_file(tensors, file)


def question_for(folder: Path) -> tuple[dict[str, Any], Any]:
    """A request for llama_answers.py, and the rows that should come back."""
    tensors = load_file(folder / "expected.safetensors")
    if "prompt" in tensors:
        return {"ids": tensors["prompt"].tolist()}, tensors["logits"]
    expected = tensors.get("logits", tensors["results"])
    first = expected.reshape(len(tensors["spans"]), -1)[:1]
    return {"ids": tensors["tokens"][: tensors["spans"][0][1]].tolist(), "pooled": first.size}, first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="ORG/NAME", help="chat models on the hub")
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin", help="where ckgraph is")
    parser.add_argument(
        "--llama", type=Path, metavar="DIR", help="where llama.cpp's programs and libllama.so are"
    )
    parser.add_argument("--dtype", default="q4_k_m", help="of the models on the hub")
    parser.add_argument("--fixtures", default="*", metavar="PATTERN", help="which of them llama.cpp reads")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        checker = Checker(arguments.programs, arguments.llama, Path(work))
        for name in arguments.models:
            checker.check_real_model(name, arguments.dtype)
        for group in ("models", "families", "encoders") if arguments.llama else ():
            for folder in sorted((FIXTURES / group).glob(arguments.fixtures)):
                checker.check_fixture(folder)
    if checker.failures:
        sys.exit(f"these answer otherwise: {', '.join(checker.failures)}")


if __name__ == "__main__":
    main()
