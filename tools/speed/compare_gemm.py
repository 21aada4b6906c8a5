"""Times the matrix products of two models' prefill in ckernel, PyTorch and NumPy, in turns and on all cores.

In fp32 PyTorch's wheels use MKL and NumPy's OpenBLAS. In bf16 PyTorch uses oneDNN, and NumPy is left out.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from timing import CKBENCH, json_from, summary

ROWS = 512
# Columns and depth of QKV, attention's output, gate with up, and down: SmolLM2-135M's, then Llama 3.2 1B's.
SHAPES = [(960, 576), (576, 576), (3072, 576), (576, 1536)]
SHAPES += [(3072, 2048), (2048, 2048), (16384, 2048), (2048, 8192)]


def median_seconds(work: Callable[[], object]) -> float:
    """By the rule of `ckbench kernels`: a warm-up, then at least three runs and 50 ms."""
    work()
    runs: list[float] = []
    while len(runs) < 3 or sum(runs) < 0.05:
        start = time.perf_counter()
        work()
        runs.append(time.perf_counter() - start)
    time.sleep(0.2)  # The library's threads spin for a while.
    return statistics.median(runs)


def turn(columns: int, depth: int, args: argparse.Namespace) -> dict[str, float]:
    options = [f"--backend={args.backend}", f"--dtype={args.dtype}", f"--dims=t={ROWS},n={columns},k={depth}"]
    gflops = {
        "FMA peak": json_from(CKBENCH, "limits", "--json")["fma_gflops"],
        "ckernel": json_from(CKBENCH, "kernels", "--op=linear", "--json", *options)["cases"][0]["gflops"],
    }
    dtype = torch.float32 if args.dtype == "fp32" else torch.bfloat16
    x, weight, out = (
        torch.randn(size).to(dtype) for size in ((ROWS, depth), (columns, depth), (ROWS, columns))
    )
    work = 2e-9 * ROWS * columns * depth
    gflops["PyTorch"] = work / median_seconds(lambda: torch.mm(x, weight.T, out=out))
    if args.dtype == "fp32":
        gflops["NumPy"] = work / median_seconds(
            lambda: np.matmul(x.numpy(), weight.numpy().T, out=out.numpy())
        )
    return gflops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--dtype", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    for columns, depth in SHAPES:
        turns = [turn(columns, depth, args) for _ in range(args.rounds)]
        print(f"{ROWS} x {columns} x {depth}: ckernel {summary([each['ckernel'] for each in turns])} GFLOP/s")
        for name in (name for name in turns[0] if name != "ckernel"):
            ratio = statistics.median(each["ckernel"] / each[name] for each in turns)
            print(f"  {ratio:.2f}x {name:9}{summary([each[name] for each in turns])}", flush=True)


if __name__ == "__main__":
    main()
