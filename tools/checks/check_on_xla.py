"""Runs what `ckgraph emit --backend=hlir` writes on XLA, and fails unless it agrees with the scalar backend
or with what transformers computed.

Both text formats run: `stablehlo` as it is, and `mlir` after hlir_to_stablehlo has respelt it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from hlir_to_stablehlo import to_stablehlo
from run_stablehlo import Emitted
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
TOLERANCE = 1e-4
# A prompt takes a whole prefill step and part of another. The rest of the text is decoded.
STEP_TOKENS, PROMPT_TOKENS, TEXT_TOKENS = 16, 27, 41
REAL_PROMPT = (
    "The first time that I saw the sea, I was nine years old, and it had been raining for a week. My"
)
REAL_NEW_TOKENS = 24

MODELS = [(path, "fp32") for path in sorted((FIXTURES / "models").iterdir())]
MODELS += [(FIXTURES / "models" / name, "bf16") for name in ("gpt2", "llama", "mistral", "qwen2", "qwen3")]
MODELS += [(FIXTURES / "gguf/models/llama_k/model.gguf", "fp32")]
FAMILIES = [
    "gemma3",
    "gemma4_e4b",
    "gemma4_unified",
    "granite",
    "granite4",
    "granite4/model.gguf",
    "mistral3",
    "phi3_crossing",
    "phi3_long",
    "qwen3_vl",
    "smollm3",
]
EINSUMS = [
    ("ab,bc->ac", "fp32"),
    ("abc,adc->dab", "bf16"),
    ("ab,bc,cd,de->ea", "fp32"),
    ("acb,cd,f->fdb", "fp32"),
    ("a,b->ba", "fp32"),
    ("abc,cba->", "fp32"),
    ("aba,bc->ca", "fp32"),
    ("abcd->cadb", "fp32"),
]
SIZES = {"a": 3, "b": 5, "c": 7, "d": 2, "e": 11, "f": 1}
DTYPES = {"fp32": np.float32, "bf16": ml_dtypes.bfloat16}

Array = Any
Result = tuple[str, float]


def call(program: str, *words: object) -> str:
    result = subprocess.run([ROOT / "build/bin" / program, *map(str, words)], capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def emitted(model: object, *options: object) -> Iterator[tuple[str, Emitted]]:
    for name, respell in (("mlir", to_stablehlo), ("stablehlo", str)):
        with tempfile.TemporaryDirectory() as folder:
            call("ckgraph", "emit", model, "--backend=hlir", f"--format={name}", "-o", folder, *options)
            yield name, Emitted(Path(folder), respell)


def error_of(ours: Array, expected: Array) -> float:
    """The largest difference, in units of the largest expected value."""
    if ours.shape != expected.shape:
        raise ValueError(f"the shape is {ours.shape}, and should be {expected.shape}")
    ours, expected = ours.astype(np.float64), expected.astype(np.float64)
    return float(np.abs(ours - expected).max() / np.abs(expected).max())


def rms_error_of(ours: Array, expected: Array) -> float:
    return float(np.linalg.norm(ours - expected) / np.linalg.norm(expected))


def check_model(model: Path, dtype: str, work: Path) -> Iterator[Result]:
    text = np.random.default_rng(1).integers(0, 50, TEXT_TOKENS).tolist()
    tokens = ",".join(map(str, text))
    logits = work / "logits.safetensors"
    dtypes = [f"--dtype={dtype}", "--kv-dtype=fp32" if dtype == "fp32" else "--kv-dtype=fp16"]
    call("ckrun", model, "--backend=scalar", *dtypes, f"--tokens={tokens}", f"--logits={logits}")
    # In an fp16 cache a key can round either way on its last fp32 bit, which moves single logits.
    measure = error_of if dtype == "fp32" else rms_error_of
    for name, program in emitted(model, *dtypes, f"--tokens={STEP_TOKENS}", "--context=48"):
        prompt = program.feed("prefill", text[:PROMPT_TOKENS], 0)
        rest = program.feed("decode", text[PROMPT_TOKENS:], PROMPT_TOKENS)
        yield name, measure(np.concatenate([prompt, rest]), load_file(logits)["logits"])


def check_family(model: Path) -> Iterator[Result]:
    """Against transformers itself, by the measure of tests/families."""
    expected = load_file((model if model.is_dir() else model.parent) / "expected.safetensors")
    prompt, greedy = expected["prompt"].tolist(), expected["greedy"].tolist()
    for name, program in emitted(model, "--dtype=fp32", f"--tokens={STEP_TOKENS}", "--context=64"):
        if (tokens := program.generate(prompt, len(greedy))) != greedy:
            sys.exit(f"{model} as {name}: greedy decoding gives {tokens}, and not {greedy}")
        yield name, rms_error_of(program.feed("prefill", prompt, 0), expected["logits"])


def check_graph(graph: Path, inputs: dict[str, Array], work: Path, *options: str) -> Iterator[Result]:
    save_file(inputs, work / "in")
    call("ckrun", graph, "--backend=scalar", "--inputs", work / "in", "--outputs", work / "out", *options)
    expected = load_file(work / "out")
    for name, program in emitted(graph, *options):
        outputs = program.run(next(iter(program.programs)), inputs)
        yield name, float(np.max([error_of(outputs[key], value) for key, value in expected.items()]))


def check_einsum(spec: str, dtype: str, work: Path) -> Iterator[Result]:
    sizes = ",".join(f"{letter}={size}" for letter, size in SIZES.items() if letter in spec)
    call("ckgraph", "einsum", spec, f"--dims={sizes}", f"--dtype={dtype}", "-o", work / "einsum.json")
    # Sums of products of small whole numbers are exact, so rounding to bf16 cannot go two ways.
    random = np.random.default_rng(2)
    inputs = {
        f"in{i}": random.integers(-9, 10, [SIZES[letter] for letter in term]).astype(DTYPES[dtype])
        for i, term in enumerate(spec.split("->")[0].split(","))
    }
    yield from check_graph(work / "einsum.json", inputs, work)


def check_other_ops(work: Path) -> Iterator[Result]:
    """What no model has: fused ops, every activation, views, odd names and positions out of order."""
    inputs = {
        "x": 3 * np.random.default_rng(3).standard_normal((5, 12), np.float32),
        "positions": np.array([4, 0, 7, 4, 1], np.int32),
    }
    yield from check_graph(FIXTURES / "hlir/ops.json", inputs, work, "--random-weights=1")


def check_real_model(model: str, work: Path) -> Iterator[Result]:
    logits = work / "logits.safetensors"
    options = ["--backend=scalar", "--dtype=fp32", "--raw", "--temperature=0", "--json", f"--logits={logits}"]
    run = json.loads(call("ckrun", model, *options, "--prompt", REAL_PROMPT, "--max-tokens", REAL_NEW_TOKENS))
    prompt = run["prompt_tokens"]
    for name, program in emitted(model, "--dtype=fp32", f"--tokens={STEP_TOKENS}", "--context=64"):
        tokens = program.generate(prompt, REAL_NEW_TOKENS)
        rows = program.feed("prefill", prompt, 0)
        if tokens != run["tokens"]:
            sys.exit(f"{model} as {name}: greedy decoding gives {tokens}, and not {run['tokens']}")
        yield f"same {len(tokens)} tokens, {name}", error_of(rows, load_file(logits)["logits"])


def checks(real_models: Sequence[str], work: Path) -> Iterator[tuple[str, Iterator[Result]]]:
    yield "other ops", check_other_ops(work)
    for spec, dtype in EINSUMS:
        yield f"{spec} {dtype}", check_einsum(spec, dtype, work)
    for path, dtype in MODELS:
        yield f"{path.relative_to(FIXTURES)} {dtype}", check_model(path, dtype, work)
    for name in FAMILIES:
        yield f"families/{name}", check_family(FIXTURES / "families" / name)
    for model in real_models:
        yield model, check_real_model(f"hf:{model}", work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="ORG/NAME", help="real models to decode greedily")
    # Compiling takes far longer than running models this small.
    os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
    failures = 0
    with tempfile.TemporaryDirectory() as work:
        for label, check in checks(parser.parse_args().models, Path(work)):
            results = list(check)
            passed = all(error < TOLERANCE for _, error in results)
            failures += not passed
            errors = "; ".join(f"{name} {error:.1e}" for name, error in results)
            print(f"{'ok  ' if passed else 'FAIL'} {label}: {errors}", flush=True)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
