"""A hub in this process. It can only answer because the library's calls release the GIL."""

import contextlib
import fcntl
import hashlib
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import LLAMA, PATIENCE, press_ctrl_c

from ckernel_llm import LoadError, Model

WEIGHTS = (LLAMA / "model.safetensors").read_bytes()
FILES = {"config.json": (LLAMA / "config.json").read_bytes(), "model.safetensors": WEIGHTS}
NAME = "hf:org/tiny"
HALF = len(WEIGHTS) // 2


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = FILES.get(self.path.rpartition("/")[2]) if self.path.startswith("/org/tiny/") else None
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        is_busy = self.server.fault == "busy"
        self.send_response(503 if is_busy else 404 if content is None else 206 if start else 200)
        self.send_header("X-Repo-Commit", "1" * 40)
        if is_busy:
            self.send_header("Retry-After", "600")
        elif content is None:
            self.send_header("X-Error-Code", "EntryNotFound" if "/tiny/" in self.path else "RepoNotFound")
        else:
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content) - start))
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        return content, start

    def do_GET(self):
        content, start = self.do_HEAD()
        if content is WEIGHTS:
            self.server.starts.append(start)
        if content is WEIGHTS and self.server.fault == "stall":
            # A client that leaves with bytes unread resets the connection.
            with contextlib.suppress(ConnectionError):
                self.wfile.write(content[:HALF])
                self.rfile.read()
            self.server.hung_up.set()
        elif content:
            self.wfile.write(content[start:])

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.fault, server.starts, server.hung_up = None, [], threading.Event()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "3600")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "3600")
        monkeypatch.setenv("no_proxy", "*")
        for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def ctrl_c_at_a_notice():
    notices = []
    handler = logging.Handler()
    handler.emit = lambda record: (notices.append(record.getMessage()), press_ctrl_c())
    logging.getLogger("ckernel_llm").addHandler(handler)
    yield notices
    logging.getLogger("ckernel_llm").removeHandler(handler)


def test_a_download_reports_its_progress(hub, expected):
    reports = []
    model = Model(NAME, dtype="fp32", progress=reports.append)
    assert model.generate(expected["prompt"], max_tokens=12).tokens == expected["greedy"].tolist()
    ends = {each.label: (each.done, each.total, each.unit) for each in reports if each.ended}
    assert ends["model.safetensors"] == (len(WEIGHTS), len(WEIGHTS), "bytes")
    assert "Loading weights" in ends
    with pytest.raises(LoadError, match="no such model"):
        Model("hf:org/absent")


def test_ctrl_c_ends_a_stalled_download_which_then_resumes(hub):
    hub.fault = "stall"
    reports = []

    def on_progress(progress):
        if progress.label == "model.safetensors" and not reports:
            reports.append(progress)
            press_ctrl_c()

    with pytest.raises(KeyboardInterrupt):
        Model(NAME, progress=on_progress)
    assert hub.hung_up.wait(PATIENCE)
    hub.fault = None
    Model(NAME)
    assert len(hub.starts) == 2 and reports[0].done <= hub.starts[1] <= HALF


def test_ctrl_c_ends_the_wait_for_a_busy_server(hub, ctrl_c_at_a_notice):
    hub.fault = "busy"
    with pytest.raises(KeyboardInterrupt):
        Model(NAME)
    hub.fault = None
    Model(NAME)
    assert "trying again in 600 s" in ctrl_c_at_a_notice[0]


def test_ctrl_c_ends_the_wait_for_another_download(hub, ctrl_c_at_a_notice, tmp_path):
    lock = tmp_path / f".locks/models--org--tiny/{hashlib.sha256(WEIGHTS).hexdigest()}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(KeyboardInterrupt):
            Model(NAME)
        Model(LLAMA)
    assert "waiting for another download" in ctrl_c_at_a_notice[0]
