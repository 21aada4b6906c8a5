"""Runs ckserve for the length of a `with` block."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CKSERVE = Path(__file__).resolve().parents[2] / "build/bin/ckserve"
SECONDS_TO_STOP = 60


class Server(NamedTuple):
    url: str  # Such as http://127.0.0.1:40123
    models: list[str]
    pid: int


@contextlib.contextmanager
def running_server(*arguments: object, program: Path = CKSERVE) -> Iterator[Server]:
    """Gives the server once it is ready, on a free port. Fails unless it then ends with 0 at SIGTERM."""
    command = [str(program), *map(str, arguments), "--port=0", "--json"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            line = process.stdout.readline()
            if not line:
                raise RuntimeError(f"ckserve did not start; its exit code is {process.wait()}")
            ready = json.loads(line)
            yield Server(ready["url"], ready["models"], process.pid)
            process.terminate()
            if process.wait(SECONDS_TO_STOP) != 0:
                raise RuntimeError(f"ckserve ended with {process.returncode}")
        finally:
            process.kill()
