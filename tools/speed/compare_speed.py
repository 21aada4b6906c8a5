"""Times ckernel and its peers in turns, on the same GGUF files and threads.

Prints tokens a second as median (least to most), and ckernel's speed as a multiple of each peer's.
A peer that is not installed, or cannot load a file, is left out with a note.
"""

import argparse
import shlex
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import engines
from engines import PHASES, Job, Turn
from timing import CORES, share_of_limit, summary

LIBRARIES = {"PyTorch": engines.pytorch, "OpenVINO": engines.openvino}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path, metavar="FILE.gguf")
    parser.add_argument(
        "--llama-bench",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "COMMAND"),
        help="a natively compiled llama-bench, -sweep-bench or -batched-bench, with options. Repeatable",
    )
    parser.add_argument("--libraries", nargs="*", choices=LIBRARIES, default=LIBRARIES, help="default: all")
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--other-threads", nargs="+", type=int, default=[], help="time ckernel on these too")
    parser.add_argument("--prompt", type=int, default=512)
    parser.add_argument("--generate", type=int, default=64)
    parser.add_argument("--depth", type=int, default=0, help="tokens in the KV cache beforehand")
    parser.add_argument("--parallel", type=int, default=1, help="sequences that decode together")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if args.parallel > 1:
        args.libraries = []
        if any(bench_for(shlex.split(command)) != engines.batched_bench for _, command in args.llama_bench):
            parser.error("--parallel needs llama-batched-bench")
    return args


def bench_for(command: list[str]) -> Callable[..., Turn]:
    name = Path(command[0]).name
    if "batched" in name:
        return engines.batched_bench
    return engines.sweep_bench if "sweep" in name else engines.llama_bench


def load_engines(job: Job, args: argparse.Namespace) -> dict[str, Turn]:
    turns = {"ckernel": engines.ckernel(job)}
    for threads in args.other_threads:
        turns[f"ckernel on {threads}"] = engines.ckernel(job._replace(threads=threads))
    peers: dict[str, Callable[[Job], Turn]] = {name: LIBRARIES[name] for name in args.libraries}
    for name, command in args.llama_bench:
        words = shlex.split(command)
        peers[name] = partial(bench_for(words), command=words)
    for name, load in peers.items():
        try:
            turns[name] = load(job)
        except (ImportError, RuntimeError) as error:
            print(f"{name} is left out: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
    return turns


def report(results: dict[str, list[dict[str, float]]]) -> None:
    def values(engine: str, key: str) -> list[float]:
        return [result[key] for result in results[engine] if key in result]

    def cell(engine: str, phase: str) -> str:
        speeds = values(engine, f"{phase}_tok_s")
        if not speeds:
            return "-"
        if engine == "ckernel":
            return f"{summary(speeds):22}{share_of_limit(results[engine], phase)}"
        ratio = statistics.median(values("ckernel", f"{phase}_tok_s")) / statistics.median(speeds)
        return f"{summary(speeds):22}{ratio:.2f}x"

    for engine in results:
        cells = "".join(f"{phase} {cell(engine, phase):46}" for phase in PHASES)
        print(f"  {engine:14}{cells}".rstrip(), flush=True)


def compare(job: Job, args: argparse.Namespace) -> None:
    turns = load_engines(job, args)
    results: dict[str, list[dict[str, float]]] = {name: [] for name in turns}
    for index in range(args.rounds):
        print(f"{job.model.name}: round {index + 1} of {args.rounds}", file=sys.stderr)
        for name, turn in turns.items():
            results[name].append(turn())
    print(f"{job.model.name}, {job.threads} threads, depth {job.depth}, {job.parallel} at once")
    report(results)
    peak = max(result["peak_memory_bytes"] for result in results["ckernel"])
    print(
        f"  ckernel took {peak / 1e6:.0f} MB for a file of {job.model.stat().st_size / 1e6:.0f} MB",
        flush=True,
    )


def main() -> None:
    args = parse_arguments()
    for model in args.models:
        compare(Job(model, args.threads, args.prompt, args.generate, args.depth, args.parallel), args)


if __name__ == "__main__":
    main()
