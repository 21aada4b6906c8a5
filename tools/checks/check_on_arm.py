"""Runs whole models with a cross-built ckrun under QEMU, as Arm CPUs with and without each extension.

Floating-point models must choose the tokens that transformers chose. A quantised one must use the CPU's best
dot product, come close to transformers' logits, and give the same bits on every CPU.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

FIXTURES = Path(__file__).resolve().parents[2] / "tests/fixtures"
# Between them they have attention of every kind, experts, and each recurrence.
FLOAT_MODELS = [
    "models/llama",
    "families/gemma4_experts",
    "families/granite4h_experts",
    "families/lfm2_moe",
    "families/qwen4_moe",
]
QUANTIZED_MODEL = "gguf/models/llama_k"
PRODUCTS = {"cortex-a53": "quantized_linear", "cortex-a76": "dotprod_linear", "max": "i8mm_linear"}
# Of the largest logit. Rounding the input of each product to int8 costs this much.
QUANTIZED_TOLERANCE = 0.05


class Emulated:
    def __init__(self, build: Path, sysroot: Path, cpu: str) -> None:
        self.cpu = cpu
        self.command = ["qemu-aarch64", "-cpu", cpu, "-L", str(sysroot), str(build / "bin/ckrun")]

    def run(self, model: Path, prompt: list[int], *options: str) -> Any:
        tokens = ",".join(map(str, prompt))
        command = [*self.command, str(model), f"--tokens={tokens}", "--temperature=0", "--json", "--explain"]
        return json.loads(subprocess.run([*command, *options], check=True, stdout=subprocess.PIPE).stdout)


def require(holds: bool, claim: str) -> None:
    print("ok  " if holds else "FAIL", claim, flush=True)
    if not holds:
        sys.exit(1)


def kernels_of(result: Any) -> set[str]:
    return {node["kernel"] for nodes in result["explain"].values() for node in nodes}


def check_tokens(machine: Emulated, name: str) -> None:
    expected = load_file(FIXTURES / name / "expected.safetensors")
    greedy = expected["greedy"].tolist()
    options = ["--dtype=fp32", f"--max-tokens={len(greedy)}"]
    result = machine.run(FIXTURES / name, expected["prompt"].tolist(), *options)
    on_neon = all(kernel.startswith("neon.") for kernel in kernels_of(result))
    require(on_neon, f"{machine.cpu}: every node of {name} runs on neon")
    require(result["tokens"] == greedy, f"{machine.cpu}: {name} gives transformers' tokens")


def quantized_bits(machine: Emulated) -> tuple[bytes, str]:
    folder = FIXTURES / QUANTIZED_MODEL
    expected = load_file(folder / "expected.safetensors")
    with tempfile.TemporaryDirectory() as scratch:
        options = [f"--logits={scratch}/logits.safetensors", "--max-tokens=4", "--logprobs"]
        result = machine.run(folder / "model.gguf", expected["prompt"].tolist(), *options)
        logits = load_file(f"{scratch}/logits.safetensors")["logits"]
    kernel = f"neon.{PRODUCTS[machine.cpu]}"
    require(kernel in kernels_of(result), f"{machine.cpu}: {QUANTIZED_MODEL} uses {kernel}")
    reference = expected["logits"]
    error = np.abs(logits[-len(reference) :] - reference).max() / np.abs(reference).max()
    require(error < QUANTIZED_TOLERANCE, f"{machine.cpu}: its logits are within {error:.1e} of transformers'")
    return logits.tobytes(), json.dumps(result["logprobs"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("sysroot", type=Path)
    arguments = parser.parse_args()
    machines = {cpu: Emulated(arguments.build, arguments.sysroot, cpu) for cpu in PRODUCTS}
    for name in FLOAT_MODELS:
        check_tokens(machines["cortex-a53"], name)
        check_tokens(machines["max"], name)
    answers = {quantized_bits(machine) for machine in machines.values()}
    require(len(answers) == 1, "all CPUs give the same bits, in prefill and in decode")


if __name__ == "__main__":
    main()
