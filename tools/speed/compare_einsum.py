#!/usr/bin/env python3
"""Times einsums in ckernel, in torch.einsum and in TBLIS, side by side and in fp32.

Needs torch, and `pip install pytblis`. Each figure is the best of a few runs after a warm-up.
"""

import argparse
import json
import math
import os
import re
import statistics
import string
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Gives PyTorch's tensors huge pages, as NumPy's and ckernel's have. It is read on import.
os.environ["THP_MEM_ALLOC_ENABLE"] = "1"

import numpy as np
import pytblis  # type: ignore[import-not-found,unused-ignore]
import torch

TREE_1 = "100,72,128,128,3,71,305,32,3"
TREE_2 = "60,60,20,20,8,8,8,8,8,8"
CASES = {
    "tree1": (
        "[[8,4],[7,3,8]->[7,3,4]],[[[2,6,7],[1,5,6]->[1,2,5,7]],[0,5]->[0,1,2,7]]->[0,1,2,3,4]",
        TREE_1,
    ),
    "tree2": (
        "[[[[3,6,8,9]->[8,6,9,3]],[[2,5,7,9]->[7,5,2,9]]->[7,8,5,6,2,3]],[0,4,5,6]->[0,4,7,8,2,3]],"
        "[1,4,7,8]->[0,1,2,3]",
        TREE_2,
    ),
    "tree3": (
        "[[7,3,8],[8,4]->[7,3,4]],[[0,5],[[5,1,6],[6,2,7]->[5,1,2,7]]->[0,1,2,7]]->[0,1,2,3,4]",
        TREE_1,
    ),
    "tree4": ("[1,4,7,8],[[0,4,5,6],[[2,5,7,9],[3,6,8,9]->[2,5,7,3,6,8]]->[0,4,2,7,3,8]]->[0,1,2,3]", TREE_2),
    "tree5": (
        "[[2,7,3],[3,8,4]->[2,7,8,4]],[[4,9,0],[[0,5,1],[1,6,2]->[0,5,6,2]]->[4,9,5,6,2]]->[5,6,7,8,9]",
        "40,40,40,40,40,25,25,25,25,25",
    ),
    "tccg1": ("dabfe,fc->edcba", "48,36,24,36,48,36"),
    "tccg2": ("aebd,ce->dcba", "96,84,24,96,96"),
    "tccg3": ("adb,cd->cba", "384,384,24,384"),
    "tccg4": ("aged,cbfg->fedcba", "24,20,20,24,20,20,24"),
    "tccg5": ("ae,dcbe->dcba", "96,84,84,84,96"),
    "tccg6": ("ceda,dbe->cba", "96,84,84,84,96"),
    "tccg7": ("dac,bcd->ba", "384,376,384,384"),
    "tccg8": ("dca,bd->cba", "384,376,376,384"),
}


@dataclass
class Term:
    """An input, or else a contraction or permutation of its operands."""

    letters: str
    operands: list["Term"]

    def equation(self) -> str:
        return ",".join(operand.letters for operand in self.operands) + "->" + self.letters


def parse(spec: str) -> Term:
    def term(node: list[Any]) -> Term:
        if isinstance(node[0], int):
            return Term("".join(string.ascii_lowercase[number] for number in node), [])
        return Term(term(node[-1]).letters, [term(operand) for operand in node[:-1]])

    if spec.startswith("["):
        return term(json.loads("[" + spec.replace("->", ",") + "]"))
    *inputs, output = re.split(",|->", spec)
    return Term(output, [Term(letters, []) for letters in inputs])


def buffer(term: Term, sizes: dict[str, int]) -> Any:
    shape = [sizes[letter] for letter in term.letters]
    return np.resize(np.random.default_rng(1).uniform(-1, 1, 4099).astype(np.float32), shape)


def with_torch(term: Term, sizes: dict[str, int]) -> Callable[[], torch.Tensor]:
    if not term.operands:
        leaf = torch.from_numpy(buffer(term, sizes))
        return lambda: leaf
    operands = [with_torch(operand, sizes) for operand in term.operands]
    return lambda: torch.einsum(term.equation(), *(operand() for operand in operands))


def with_tblis(term: Term, sizes: dict[str, int]) -> Callable[[], Any]:
    """Results go to buffers made beforehand, as ckernel's do, and a permutation is only a view."""
    operands = [with_tblis(operand, sizes) for operand in term.operands]
    if len(operands) == 1:
        return lambda: np.einsum(term.equation(), operands[0]())
    out = buffer(term, sizes)
    if not operands:
        return lambda: out
    return lambda: pytblis.contract(term.equation(), operands[0](), operands[1](), out=out)


def best_seconds(run: Callable[[], object], repeat: int) -> float:
    best = math.inf
    run()
    for _ in range(repeat):
        start = time.perf_counter()
        run()
        best = min(best, time.perf_counter() - start)
    # OpenMP's workers spin for a while, which would slow whatever is timed next.
    time.sleep(0.05)
    return best


def compare(name: str, options: argparse.Namespace) -> tuple[float, float]:
    """Prints a row, and returns ckernel's speed over PyTorch's and over TBLIS's."""
    spec, numbers = CASES[name]
    sizes = dict(zip(string.ascii_lowercase, map(int, numbers.split(",")), strict=False))
    dims = numbers if spec.startswith("[") else ",".join(f"{letter}={size}" for letter, size in sizes.items())
    command = [options.ckbench, "einsum", spec, "--dims", dims, "--json"]
    command += ["--threads", str(options.threads), "--repeat", str(options.repeat), "--seconds", "0"]
    ours = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["cases"][0]
    over_tblis = best_seconds(with_tblis(parse(spec), sizes), options.repeat) / ours["fastest_seconds"]
    run_torch = with_torch(parse(spec), sizes)
    over_torch = best_seconds(lambda: run_torch().contiguous(), options.repeat) / ours["fastest_seconds"]
    gflops = ours["gflops"]
    print(
        f"{name:6} {gflops:8.1f} {gflops / ours['fma_gflops']:8.0%} {gflops / over_torch:8.1f}"
        f" {gflops / over_tblis:8.1f} {over_torch:8.2f} {over_tblis:8.2f}",
        flush=True,
    )
    return over_torch, over_tblis


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help="of " + ", ".join(CASES))
    parser.add_argument(
        "--ckbench", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/ckbench"
    )
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    torch.set_num_threads(options.threads)
    pytblis.set_num_threads(options.threads)

    subprocess.run(
        [options.ckbench, "einsum", "--threads", str(options.threads), "--seconds", "3"], check=True
    )
    print("GFLOP/s ckernel  of peak    torch    TBLIS  / torch  / TBLIS")
    over_torch, over_tblis = zip(*(compare(name, options) for name in options.cases), strict=True)
    means = statistics.geometric_mean(over_torch), statistics.geometric_mean(over_tblis)
    print(f"{'geometric mean':42} {means[0]:8.2f} {means[1]:8.2f}")


if __name__ == "__main__":
    main()
