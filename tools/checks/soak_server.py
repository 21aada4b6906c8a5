"""Loads ckserve with honest clients, and with others that vanish, stall or send too much.

Fails unless each honest request gets the answer that it gets alone, memory is flat, and the server is idle
once the clients have gone. Further options go to ckserve.
"""

import argparse
import collections
import contextlib
import json
import random
import socket
import struct
import sys
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families
from running_server import CKSERVE, Server, running_server

HONEST_CLIENTS = 4
ROGUE_CLIENTS = 4
QUESTIONS = 16
# The server's, and short so that stalled clients run into it often.
TIMEOUT = 2
# The prefix cache holds four texts for each place, so it fills soon.
SERVER_OPTIONS = ["--parallel=6", "--context=512", f"--timeout={TIMEOUT}", "--heartbeat=0.5"]
MAX_GROWTH = 0.05
PATIENCE = 300
WORDS = ["river", "stone", "lamp", "garden", "winter", "letter", "horse", "market", "window", "bread"]


def question(chance: random.Random, **settings: object) -> dict[str, Any]:
    prompt = " ".join(chance.choices(WORDS, k=chance.randint(2, 60)))
    return {"prompt": prompt, "max_tokens": chance.randint(1, 24), "seed": 1, "temperature": 0.8, **settings}


def answer_to(server: Server, body: dict[str, Any]) -> str:
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{server.url}/v1/completions", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=PATIENCE) as response:
        if not body.get("stream"):
            return str(json.load(response)["choices"][0]["text"])
        *events, last = [line.removeprefix(b"data: ") for line in response if line.startswith(b"data: ")]
    if last.strip() != b"[DONE]":
        raise RuntimeError(f"a stream ends with {last!r}")
    return "".join(choice["text"] for event in events for choice in json.loads(event)["choices"])


def raw_request(chance: random.Random, **settings: object) -> bytes:
    body = json.dumps(question(chance, max_tokens=200, ignore_eos=True, **settings))
    head = f"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def leave_early(line: socket.socket, chance: random.Random) -> None:
    line.sendall(raw_request(chance, stream=chance.random() < 0.5))
    time.sleep(chance.random() ** 2)


def reset_in_a_stream(line: socket.socket, chance: random.Random) -> None:
    line.sendall(raw_request(chance, stream=True))
    for _ in range(chance.randint(1, 5)):
        line.recv(4096)
    line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def stop_reading(line: socket.socket, chance: random.Random) -> None:
    line.sendall(raw_request(chance, stream=True, echo=True, logprobs=20))
    time.sleep(TIMEOUT * 3 * chance.random())


def stop_sending(line: socket.socket, chance: random.Random) -> None:
    request = raw_request(chance)
    line.sendall(request[: chance.randrange(len(request))])
    time.sleep(TIMEOUT * 2 * chance.random())


def send_too_much(line: socket.socket, chance: random.Random) -> None:
    request = raw_request(chance, prompt="word " * chance.choice([20_000, 4_000_000]))
    line.sendall(request)
    status = line.recv(4096).split()[1]
    if status not in (b"400", b"413"):
        raise RuntimeError(f"a huge request got {status!r}")


MISDEEDS = [leave_early, reset_in_a_stream, stop_reading, stop_sending, send_too_much]


def misbehave(server: Server, chance: random.Random) -> str:
    misdeed = chance.choice(MISDEEDS)
    address = urllib.parse.urlsplit(server.url)
    with socket.socket() as line, contextlib.suppress(ConnectionError):
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        line.settimeout(PATIENCE)
        line.connect((address.hostname, address.port))
        misdeed(line, chance)
    return misdeed.__name__.replace("_", " ")


def resident_megabytes(server: Server) -> float:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) * 1024 / 1e6


def metrics_of(server: Server) -> dict[str, float]:
    with urllib.request.urlopen(f"{server.url}/metrics", timeout=PATIENCE) as response:
        families = text_string_to_metric_families(response.read().decode())
    sums: dict[str, float] = collections.defaultdict(float)
    for family in families:
        for sample in family.samples:
            sums[sample.name.removeprefix("ckserve_")] += sample.value
    return dict(sums)


def becomes_idle(server: Server) -> bool:
    for _ in range(PATIENCE):
        metrics = metrics_of(server)
        if metrics["sequences_running"] == metrics["sequences_waiting"] == metrics["connections"] - 1 == 0:
            return True
        time.sleep(0.2)
    return False


def soak(server: Server, seconds: float) -> tuple[collections.Counter[str], list[float]]:
    """Gives the count of each kind of request, and the memory over time."""
    questions = [question(random.Random(seed)) for seed in range(QUESTIONS)]
    alone = [answer_to(server, body) for body in questions]

    def ask(chance: random.Random) -> str:
        number = chance.randrange(QUESTIONS)
        settings = {"stream": chance.random() < 0.5, "cache_salt": str(chance.randrange(4))}
        return "right" if answer_to(server, questions[number] | settings) == alone[number] else "wrong"

    def repeat(action: Callable[[random.Random], str], seed: int) -> list[str]:
        chance = random.Random(seed)
        outcomes = []
        while time.monotonic() < end:
            outcomes.append(action(chance))
        return outcomes

    end = time.monotonic() + seconds
    actions = [ask] * HONEST_CLIENTS + [lambda chance: misbehave(server, chance)] * ROGUE_CLIENTS
    memory: list[float] = []
    with ThreadPoolExecutor(len(actions)) as pool:
        clients = [pool.submit(repeat, action, seed) for seed, action in enumerate(actions)]
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, seconds / 100))
            memory.append(resident_megabytes(server))
            if len(memory) % 10 == 0:
                print(f"{len(memory)}%: {memory[-1]:.0f} MB", file=sys.stderr)
        return collections.Counter(outcome for client in clients for outcome in client.result()), memory


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--ckserve", type=Path, default=CKSERVE)
    args, more = parser.parse_known_args()
    with running_server(args.model, *SERVER_OPTIONS, *more, program=args.ckserve) as server:
        counts, memory = soak(server, args.seconds)
        is_idle = becomes_idle(server)
        metrics = metrics_of(server)

    # The first third is for the cache and the allocator to fill.
    third = len(memory) // 3
    middle, last = max(memory[third : 2 * third]), max(memory[2 * third :])
    print(", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    print(f"{metrics['sequences_cancelled_total']:.0f} sequences were cancelled")
    print(f"peak memory: {middle:.0f} MB in the middle third, {last:.0f} MB in the last")
    faults = {
        "answers differ from those alone": counts["wrong"] > 0,
        "no honest request was answered": counts["right"] == 0,
        "sequences have failed": metrics["sequences_failed_total"] > 0,
        "memory grows": last > middle * (1 + MAX_GROWTH),
        "work or connections are left": not is_idle,
    }
    for fault in filter(faults.get, faults):
        print(f"FAILED: {fault}")
    return int(any(faults.values()))


if __name__ == "__main__":
    sys.exit(main())
