"""Runs nginx with the packaged configuration, on loopback, for the length of a `with` block."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

PACKAGED = Path(__file__).resolve().parents[2] / "packaging/nginx/ckserve.conf"
# All in one process and one folder, so that it needs no rights. Its log is standard error.
SURROUNDINGS = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
    access_log off;
    client_body_temp_path bodies; proxy_temp_path temp; fastcgi_temp_path temp;
    scgi_temp_path temp; uwsgi_temp_path temp;
    include ckserve.conf;
}
"""


class Proxy(NamedTuple):
    url: str  # With the prefix, and no last slash.
    folder: Path


@contextlib.contextmanager
def running_nginx(replicas: Sequence[str], prefix: str = "") -> Iterator[Proxy]:
    """`replicas` are the URLs of two servers, and `prefix` is empty or such as /llm."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    first, second = (url.removeprefix("http://") for url in replicas)
    text = PACKAGED.read_text()
    for old, new in [
        ("listen 127.0.0.1:8000;", f"listen 127.0.0.1:{port};"),
        ("server 127.0.0.1:8081 ", f"server {first} "),
        ("server 127.0.0.1:8082 ", f"server {second} "),
        ("location / ", f"location {prefix}/ "),
    ]:
        assert text.count(old) == 1, f"{PACKAGED} should have '{old}' once"
        text = text.replace(old, new)

    program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin") or "nginx"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "ckserve.conf").write_text(text)
        (folder / "nginx.conf").write_text(SURROUNDINGS)
        with subprocess.Popen([program, "-p", name, "-c", f"{name}/nginx.conf", "-e", "stderr"]) as process:
            try:
                # It writes this once it listens.
                while not (folder / "nginx.pid").exists():
                    assert process.poll() is None, "nginx did not start"
                    time.sleep(0.01)
                yield Proxy(f"http://127.0.0.1:{port}{prefix}", folder)
            finally:
                process.kill()
