"""Times the bf16 cases of `ckbench kernels --op linear` beside PyTorch's product of the same shapes.

Usage: time_bf16.py CKBENCH [options of ckbench kernels, such as --backend=amx or --threads 8]
"""

import json
import re
import subprocess
import sys

import torch
from torch.utils.benchmark import Timer


def torch_gflops(rows: int, columns: int, depth: int, threads: int) -> float:
    x, weight = (torch.randn(size, depth).bfloat16() for size in (rows, columns))
    timer = Timer("torch.nn.functional.linear(x, w)", globals={"x": x, "w": weight}, num_threads=threads)
    seconds: float = timer.blocked_autorange().median
    return 2 * rows * columns * depth / seconds / 1e9


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    command = [sys.argv[1], "kernels", "--op=linear", "--dtype=bf16", "--json", *sys.argv[2:]]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print(f"{report['backend']} on {report['cpu']}, {report['threads']} threads, GFLOP/s")
    print(f"{'kernel':<14}{'ckernel':>9}{'PyTorch':>9}{'ratio':>7}  case")
    for case in report["cases"]:
        size = {letter: int(extent) for letter, extent in re.findall(r"\b([tnk])=(\d+)", case["case"])}
        ours, theirs = case["gflops"], torch_gflops(size["t"], size["n"], size["k"], report["threads"])
        print(f"{case['kernel']:<14}{ours:>9.1f}{theirs:>9.1f}{ours / theirs:>7.2f}  {case['case']}")


if __name__ == "__main__":
    main()
