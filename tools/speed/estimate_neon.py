"""Estimates the inner loops of neon.so with llvm-mca, which models a core's pipelines and not its caches.

For each product it takes the innermost loop with the most multiplications. It prints how often that loop
stores a vector to the stack or loads one from there, and for each core the share of its limit that the loop
reaches. The limit is the time of the loop's multiplying instructions alone.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

CORES = {
    "fmla": ["cortex-a53", "cortex-a55", "neoverse-n1", "neoverse-n2", "neoverse-v1"],
    "smlal": ["cortex-a53", "cortex-a72"],
    "sdot": ["cortex-a55", "neoverse-n1", "neoverse-n2", "neoverse-v1"],
    "smmla": ["neoverse-n2", "neoverse-v1"],
}
MNEMONICS = {"smmla": "smmla", "sdot": "sdot", "smlal": "sm(lal|ull)2?", "fmla": "fmla"}
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z)\s.*?\b0x([0-9a-f]+)$")

Instruction = tuple[int, str]


def functions(library: Path) -> dict[str, list[Instruction]]:
    command = ["llvm-objdump-19", "-dC", "--no-show-raw-insn", "--mattr=+dotprod,+i8mm", str(library)]
    found: dict[str, list[Instruction]] = {}
    body: list[Instruction] = []
    for line in subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines():
        if start := re.match(r"[0-9a-f]+ <(.*)>:", line):
            body = found.setdefault(start[1], [])
        elif code := re.match(r"\s*([0-9a-f]+):\s+([^<]*?)\s*(<|//|$)", line):
            body.append((int(code[1], 16), code[2]))
    return found


def straight_loops(body: list[Instruction]) -> list[list[str]]:
    loops = []
    for end, text in body:
        if branch := BRANCH.match(text):
            loop = [code for address, code in body if int(branch[2], 16) <= address < end]
            if loop and not any(BRANCH.match(code) for code in loop):
                loops.append(loop)
    return loops


def only(kind: str, loop: list[str]) -> list[str]:
    return [code for code in loop if re.match(MNEMONICS[kind] + r"\s+v\d+\.(4s|8h)", code)]


def simulate(loop: list[str], core: str) -> dict[str, float]:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=50", "-json"]
    source = "\n".join(code for code in loop if not code.startswith("adrp"))
    result = subprocess.run(command, input=source, check=True, capture_output=True, text=True)
    summary: dict[str, float] = json.loads(result.stdout)["CodeRegions"][0]["SummaryView"]
    return summary


def share_of_limit(kind: str, loop: list[str], core: str) -> float:
    whole = simulate(loop, core)
    return simulate(only(kind, loop), core)["BlockRThroughput"] * whole["Iterations"] / whole["TotalCycles"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="neon.so, not stripped")
    parser.add_argument("--only", default="multiply", help="a pattern for the functions' names")
    arguments = parser.parse_args()
    for name, body in functions(arguments.library).items():
        loops = straight_loops(body) if re.search(arguments.only, name) else []
        kind = next((kind for kind in MNEMONICS if any(only(kind, loop) for loop in loops)), None)
        if kind is None:
            continue
        loop = max(loops, key=lambda loop: (len(only(kind, loop)), -len(loop)))
        stack = [code for code in loop if re.match(r"(ld|st)\w+\s+[qdv{].*\[sp", code)]
        stores = sum(code.startswith("st") for code in stack)
        shares = ", ".join(f"{core} {share_of_limit(kind, loop, core):.0%}" for core in CORES[kind])
        print(re.sub(r"ck::\w+::|\(anonymous namespace\)::|^void |\([^()]*\)( \(.*\))?$", "", name))
        print(
            f"  {len(only(kind, loop))} {kind} of {len(loop)}, {stores} stack stores,"
            f" {len(stack) - stores} stack loads: {shares}"
        )


if __name__ == "__main__":
    main()
