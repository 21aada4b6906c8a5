"""Times ckrun and llama.cpp's llama-simple in turns, from their start to their end after one token.

Both continue one word, on their default threads, with the model's file in the system's cache. Prints seconds
as median (least to most). A virtual machine may hand unused memory back to its host, and is then slow to
touch it again. So each program is timed after a pause, and once more straight after that.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

from timing import CKBENCH, output_of

WORD = "Hello"


class Seconds(NamedTuple):
    elapsed: float
    user: float
    system: float


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("llama_simple", type=Path, metavar="LLAMA_SIMPLE", help="a natively compiled one")
    parser.add_argument("models", nargs="+", type=Path, metavar="FILE.gguf")
    parser.add_argument("--ckrun", type=Path, default=CKBENCH.with_name("ckrun"))
    parser.add_argument("--pause", type=float, default=10, help="in seconds")
    parser.add_argument("--rounds", type=int, default=5)
    return parser.parse_args()


def bring_into_cache(file: Path) -> None:
    with file.open("rb") as stream:
        while stream.read(1 << 20):
            pass


def seconds_of(command: list[object]) -> Seconds:
    before = os.times()
    output_of(*command)
    after = os.times()
    return Seconds(
        after.elapsed - before.elapsed,
        after.children_user - before.children_user,
        after.children_system - before.children_system,
    )


def describe(runs: list[Seconds]) -> str:
    return "   ".join(
        f"{name} {statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"
        for name, values in zip(Seconds._fields, zip(*runs, strict=True), strict=True)
    )


def compare(model: Path, args: argparse.Namespace) -> None:
    commands: dict[str, list[object]] = {
        "ckernel": [args.ckrun, model, "--raw", "--prompt", WORD, "--max-tokens", 1],
        "llama.cpp": [args.llama_simple, "-m", model, "-n", 1, WORD],
    }
    results: dict[str, list[Seconds]] = {}
    for index in range(args.rounds):
        print(f"{model.name}: round {index + 1} of {args.rounds}", file=sys.stderr)
        for name, command in commands.items():
            time.sleep(args.pause)
            bring_into_cache(model)
            for moment in ("after a pause", "straight after"):
                results.setdefault(f"{name}, {moment}", []).append(seconds_of(command))
    print(model.name)
    for label, runs in results.items():
        print(f"  {label:28}{describe(runs)}", flush=True)


def main() -> None:
    args = parse_arguments()
    for model in args.models:
        compare(model, args)


if __name__ == "__main__":
    main()
