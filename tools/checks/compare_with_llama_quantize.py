"""Quantises models with ckgraph and with llama-quantize, and fails unless ours are as small and as close.

Both start from the same bf16 GGUF file, and llama-quantize gets no importance matrix.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np

SAMPLED_ROWS = 16


def run(*command: str | Path) -> bytes:
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def tensors_of(file: Path) -> dict[str, Any]:
    return {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}


def worst_error(tensors: dict[str, Any], originals: dict[str, Any]) -> float:
    """The largest relative RMS error in any matrix's first rows, as the gguf package decodes them."""
    errors = [0.0]
    for name, tensor in tensors.items():
        if tensor.data.ndim == 2:
            found, wanted = (
                gguf.dequantize(each.data[:SAMPLED_ROWS], each.tensor_type)
                for each in (tensor, originals[name])
            )
            errors.append(float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted)))
    return float(np.max(errors))


def is_as_good(model: str, arguments: argparse.Namespace, folder: Path) -> bool:
    original, ours, theirs = (folder / f"{name}.gguf" for name in ("bf16", "ckgraph", "llama-quantize"))
    run(arguments.bin / "ckgraph", "export", model, "--dtype=bf16", "-o", original)
    run(arguments.bin / "ckgraph", "export", model, f"--dtype={arguments.dtype}", "-o", ours)
    run(arguments.llama_quantize, original, theirs, arguments.dtype)
    print(f"{model}, {arguments.dtype}")
    originals = tensors_of(original)
    divergences, types = [], []
    for file in (ours, theirs):
        options = ["--perplexity", arguments.text, "--original", model, "--json"]
        result = json.loads(run(arguments.bin / "ckrun", file, *options))
        tensors = tensors_of(file)
        divergences.append(result["kl_divergence"])
        types.append({name: tensor.tensor_type.name for name, tensor in tensors.items()})
        print(
            f"  {file.stem:15} {file.stat().st_size:13,} bytes, KL {result['kl_divergence']:.5f}"
            f" ± {result['kl_standard_error']:.5f}, same top token {result['same_top_token']:.1%},"
            f" worst error {worst_error(tensors, originals):.3f}",
            flush=True,
        )
    for name, kind in types[0].items():
        if kind != types[1][name]:
            print(f"  {name} is {kind}, and from llama-quantize {types[1][name]}")
    return ours.stat().st_size <= theirs.stat().st_size and bool(divergences[0] <= divergences[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_quantize", type=Path, help="llama.cpp's program")
    parser.add_argument("text", type=Path, help="of some thousand tokens")
    parser.add_argument("models", nargs="+", help="folders, or hf:ORG/NAME")
    parser.add_argument("--dtype", default="q4_k_m")
    parser.add_argument("--bin", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin")
    arguments = parser.parse_args()
    results = []
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            results.append(is_as_good(model, arguments, Path(folder)))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
