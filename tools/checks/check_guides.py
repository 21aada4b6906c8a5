"""Runs the guides of docs/guides as a reader would, each in an empty folder.

A guide's sh and python blocks run in order, in one shell. A text block after one is what that prints, where
three dots stand for anything. Port 8080 becomes a free one.
"""

import argparse
import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(sh|python|text)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SECONDS_FOR_A_GUIDE = 600
# Where a reader has the examples and the headers.
FOR_PLUGINS = {"EXAMPLES": str(ROOT / "plugins"), "CMAKE_PREFIX_PATH": str(ROOT / "core")}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def script_of(guide: str) -> tuple[str, dict[str, str]]:
    """One script, and what each of its output files must hold."""
    lines = ["set -eo pipefail"]
    expected = {}
    for number, (kind, body) in enumerate(BLOCK.findall(guide)):
        if kind == "text":
            expected[f".{number - 1}.out"] = body
        else:
            command = body if kind == "sh" else f"python -c {shlex.quote(body)}\n"
            lines.append(f"{{\n{command}}} >.{number}.out")
    return "\n".join(lines), expected


def run_script(script: str, folder: Path, programs: Path) -> int:
    path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        ["bash", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path} | FOR_PLUGINS,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        try:
            return shell.wait(SECONDS_FOR_A_GUIDE)
        finally:
            # A guide that has failed may have left its server running.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def problems_of(guide: Path, programs: Path) -> list[str]:
    script, expected = script_of(guide.read_text().replace("8080", str(free_port())))
    if not expected:
        return ["it shows no output"]
    with tempfile.TemporaryDirectory() as folder:
        if code := run_script(script, Path(folder), programs):
            return [f"a command ended with {code}"]
        printed = {name: Path(folder, name).read_text() for name in expected}
    return [
        f"it shows\n{text}but the commands print\n{printed[name]}"
        for name, text in expected.items()
        if not re.fullmatch(
            ".*".join(map(re.escape, text.strip().split("..."))), printed[name].strip(), re.DOTALL
        )
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guides", nargs="*", type=Path, default=sorted(ROOT.glob("docs/guides/*.md")))
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin", metavar="DIR")
    args = parser.parse_args()
    failed = False
    for guide in args.guides:
        start = time.monotonic()
        problems = problems_of(guide, args.programs.resolve())
        print(
            f"{'FAIL' if problems else 'ok'} {guide.name}, {time.monotonic() - start:.0f} s",
            *problems,
            sep="\n",
            flush=True,
        )
        failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
