"""Times training steps of ckernel and of PyTorch in turns, and prints medians, ratios and peak memory.

PyTorch runs eagerly with fused AdamW, and with --lora through PEFT, on every linear map in the layers. A full
run is fp32. For LoRA a few products show whether fp32 or bf16 is the faster here. Each turn is a process.
"""

import argparse
import json
import resource
import statistics
import sys
import time
from typing import Any

from timing import CKBENCH, CORES, json_from, share_of_limit, summary


def faster_dtype(width: int, rows: int) -> Any:
    """Without instructions for it, one step in bf16 could take an hour."""
    import torch

    def seconds(dtype: Any) -> float:
        inputs = torch.randn(rows, width, dtype=dtype, requires_grad=True)
        weight = torch.randn(width, width, dtype=dtype)
        start = time.perf_counter()
        outputs = torch.nn.functional.linear(inputs, weight)
        outputs.backward(torch.ones_like(outputs))
        return time.perf_counter() - start

    return min((torch.float32, torch.bfloat16), key=lambda dtype: min(seconds(dtype), seconds(dtype)))


def time_pytorch(args: argparse.Namespace) -> dict[str, Any]:
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(args.threads)
    dtype = faster_dtype(1024, 256) if args.lora else torch.float32
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=dtype)
    ids = torch.randint(model.config.vocab_size, (args.batch, args.seq_len))
    if args.recompute:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    if args.lora:
        model = get_peft_model(model, LoraConfig(r=args.lora, target_modules="all-linear"))
    model.train()
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=1e-5, fused=True)

    def step() -> float:
        start = time.perf_counter()
        model(input_ids=ids, labels=ids, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return time.perf_counter() - start

    step()
    seconds = statistics.median(step() for _ in range(args.repeat))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"train_tok_s": ids.numel() / seconds, "peak_memory_bytes": peak, "dtype": str(dtype)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="ORG/NAME")
    parser.add_argument("--lora", type=int, metavar="RANK")
    parser.add_argument(
        "--base",
        action="append",
        help="a dtype of ckernel's weights, or a GGUF file of the model; may be repeated. Default: fp32",
    )
    parser.add_argument("--recompute", action="store_true")
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--seq-len", type=int, default=256)
    parser.add_argument("--repeat", type=int, default=2, help="steps in a turn, after one to warm up")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pytorch-turn", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    if args.pytorch_turn:
        print(json.dumps(time_pytorch(args)))
        return

    given = {name: getattr(args, name) for name in ("threads", "batch", "repeat", "seq_len", "lora")}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value is not None]
    options += ["--recompute"] if args.recompute else []
    commands = {"PyTorch": [sys.executable, __file__, args.model, "--pytorch-turn"]}
    for base in args.base or ["fp32"]:
        model = [base] if base.endswith(".gguf") else [f"hf:{args.model}", f"--dtype={base}"]
        commands[f"ckernel, {base}"] = [str(CKBENCH), "train", *model, "--limits", "--json"]
    turns: dict[str, list[Any]] = {name: [] for name in commands}
    for _ in range(args.rounds):
        for name, command in commands.items():
            turns[name].append(json_from(*command, *options))
            print(f"{name}: {turns[name][-1]['train_tok_s']:.1f} tok/s", file=sys.stderr)

    peer = turns["PyTorch"]
    for name, results in turns.items():
        print(f"{name}, {peer[0]['dtype']}" if results is peer else name)
        for key, unit, scale in (("train_tok_s", "tok/s", 1.0), ("peak_memory_bytes", "peak MB", 1e-6)):
            ours, theirs = ([turn[key] * scale for turn in side] for side in (results, peer))
            print(f"  {unit:8}: {summary(ours)}, {statistics.median(ours) / statistics.median(theirs):.2f}x")
        if results is not peer:
            print(f"  {share_of_limit(results, 'train')}")


if __name__ == "__main__":
    main()
