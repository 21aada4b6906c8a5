"""Runs clang-tidy once on each source file of a build, and skips those that have passed unchanged."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ckernel/tidy"


def fingerprint(entry: dict[str, str], database: str) -> str:
    """Covers all that a result depends on: settings, flags, and the text of the file and its headers."""
    words = shlex.split(entry["command"])
    flags = words[: words.index("-o")]
    rule = subprocess.check_output([*flags, "-MM", entry["file"]], cwd=entry["directory"], text=True)
    digest = hashlib.sha256(subprocess.check_output([TIDY, "-p", database, "--dump-config", entry["file"]]))
    digest.update(" ".join(flags).replace(str(ROOT), "").encode())
    for name in shlex.split(rule.replace("\\\n", ""))[1:]:
        digest.update(Path(entry["directory"], name).read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str], database: str) -> bool:
    mark = PASSED / fingerprint(entry, database)
    if mark.exists():
        return True
    result = subprocess.run([TIDY, "-p", database, "--quiet", entry["file"]], capture_output=True, text=True)
    print(f"{TIDY} {os.path.relpath(entry['file'], ROOT)}", flush=True)
    if result.returncode != 0:
        print(result.stdout, result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    commands = json.loads((parser.parse_args().build / "compile_commands.json").read_text())
    # The vector kernels are compiled once for each backend, but need checking only once.
    entries = list({entry["file"]: entry for entry in reversed(commands)}.values())
    PASSED.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(entries))
        results = list(pool.map(lambda entry: passes(entry, database), entries))
    print(f"{TIDY}: {results.count(False)} of {len(results)} files have findings")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
