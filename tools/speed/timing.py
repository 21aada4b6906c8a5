"""What the scripts that time peers share."""

import json
import os
import statistics
import subprocess
from pathlib import Path
from typing import Any

CKBENCH = Path(__file__).resolve().parents[2] / "build/bin/ckbench"
CORES = len(os.sched_getaffinity(0))


def output_of(*command: object, with_errors: bool = False) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {result.stderr}")
    return result.stdout + (result.stderr if with_errors else "")


def json_from(*command: object) -> Any:
    return json.loads(output_of(*command))


def rate(value: float) -> str:
    return f"{value:.1f}" if value < 100 else f"{value:.0f}"


def share_of_limit(results: list[dict[str, Any]], phase: str) -> str:
    """The median share in what `ckbench --limits --json` printed, and the limit that it is of."""
    share = statistics.median(result[f"{phase}_share_of_limit"] for result in results)
    limit = statistics.mode(result[f"{phase}_limit"] for result in results)
    return f"{share:.0%} of {limit}"


def summary(values: list[float]) -> str:
    return f"{rate(statistics.median(values))} ({rate(min(values))} to {rate(max(values))})"
