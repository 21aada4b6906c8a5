"""Times ckernel and a peer in turns, on the same weights and threads, and prints medians and ratios.

The peer is PyTorch for a Hugging Face model id, and llama.cpp for a GGUF file.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

CKBENCH = Path(__file__).resolve().parent.parent / "build/bin/ckbench"


class Speed(NamedTuple):
    prefill: float
    decode: float


Timer = Callable[[], Speed]


def json_from(*command: object) -> Any:
    return json.loads(subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout)


def ckernel(model: str, args: argparse.Namespace) -> Timer:
    def run() -> Speed:
        sizes = ["--prompt", args.prompt, "--generate", args.generate, "--threads", args.threads]
        dtype = [] if args.llama_bench else ["--dtype", args.dtype]
        result = json_from(CKBENCH, "model", model, "--repeat=1", "--json", *sizes, *dtype)
        return Speed(result["prefill_tok_s"], result["decode_tok_s"])

    return run


def llama_cpp(args: argparse.Namespace) -> Timer:
    def run() -> Speed:
        sizes = ["-p", args.prompt, "-n", args.generate, "-t", args.threads]
        rows = json_from(args.llama_bench, "-m", args.model, "-r", 1, "-fa", "0,1", "-o", "json", *sizes)
        # With and without flash attention: the peer gets the better of each.
        return Speed(*(max(row["avg_ts"] for row in rows if row[key]) for key in ("n_prompt", "n_gen")))

    return run


def pytorch(args: argparse.Namespace) -> Timer:
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(args.threads)
    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16}[args.dtype]
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=dtype)
    ids = torch.randint(model.config.vocab_size, (1, max(args.prompt, args.generate)))

    def run() -> Speed:
        with torch.inference_mode():
            start = time.perf_counter()
            model(ids[:, : args.prompt], logits_to_keep=1)
            middle = time.perf_counter()
            cache = None
            for i in range(args.generate):
                cache = model(ids[:, i : i + 1], past_key_values=cache).past_key_values
            return Speed(args.prompt / (middle - start), args.generate / (time.perf_counter() - middle))

    run()
    return run


def summary(values: list[float]) -> str:
    return f"{statistics.median(values):7.1f} ({min(values):.0f} to {max(values):.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="ORG/NAME, or a GGUF file")
    parser.add_argument("--llama-bench", help="a natively compiled llama-bench, for a GGUF file")
    parser.add_argument("--dtype", choices=["fp32", "bf16"], default="fp32", help="against PyTorch")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--prompt", type=int, default=512)
    parser.add_argument("--generate", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    ours = ckernel(args.model if args.llama_bench else f"hf:{args.model}", args)
    peer, theirs = ("llama.cpp", llama_cpp(args)) if args.llama_bench else ("PyTorch", pytorch(args))
    rounds = [(ours(), theirs()) for _ in range(args.rounds)]
    for index, phase in enumerate(Speed._fields):
        our_speeds, their_speeds = ([speeds[side][index] for speeds in rounds] for side in (0, 1))
        ratio = statistics.median(our_speeds) / statistics.median(their_speeds)
        print(f"{phase:8} tok/s: ckernel {summary(our_speeds)}, {peer} {summary(their_speeds)}, {ratio:.2f}x")


if __name__ == "__main__":
    main()
