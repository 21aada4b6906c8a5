"""Times training steps of ckernel and of PyTorch in turns, and prints medians, ratios and peak memory.

PyTorch runs eagerly in fp32, with fused AdamW. Each turn is a process of its own.
"""

import argparse
import json
import resource
import statistics
import sys
import time

from timing import CKBENCH, CORES, json_from, summary


def time_pytorch(args: argparse.Namespace) -> dict[str, float]:
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(args.threads)
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    ids = torch.randint(model.config.vocab_size, (args.batch, args.seq_len))

    def step() -> float:
        start = time.perf_counter()
        model(ids, labels=ids, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return time.perf_counter() - start

    step()
    seconds = statistics.median(step() for _ in range(args.repeat))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"train_tok_s": ids.numel() / seconds, "peak_memory_bytes": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="ORG/NAME")
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--seq-len", type=int, default=256)
    parser.add_argument("--repeat", type=int, default=2, help="steps in a turn, after one to warm up")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pytorch-turn", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.pytorch_turn:
        print(json.dumps(time_pytorch(args)))
        return

    sizes = [f"--{name}={getattr(args, name)}" for name in ("threads", "batch", "repeat")]
    sizes.append(f"--seq-len={args.seq_len}")
    commands = (
        [str(CKBENCH), "train", f"hf:{args.model}", "--dtype=fp32", "--limits", "--json"],
        [sys.executable, __file__, args.model, "--pytorch-turn"],
    )
    rounds = [[json_from(*command, *sizes) for command in commands] for _ in range(args.rounds)]
    for key, unit, scale in (("train_tok_s", "tok/s", 1.0), ("peak_memory_bytes", "peak MB", 1e-6)):
        ours, theirs = ([turns[side][key] * scale for turns in rounds] for side in (0, 1))
        ratio = statistics.median(ours) / statistics.median(theirs)
        print(f"{unit:8}: ckernel {summary(ours)}, PyTorch {summary(theirs)}, {ratio:.2f}x")
    share = statistics.median(turns[0]["train_share_of_limit"] for turns in rounds)
    print(f"ckernel reached {share:.0%} of the FMA peak")


if __name__ == "__main__":
    main()
