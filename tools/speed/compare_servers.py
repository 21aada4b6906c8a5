"""Times ckserve and llama-server in turns, with clients on loopback that each ask again once answered.

Both get the same GGUF file, threads and slots, and the same distinct prompts as token ids, cut from this
project's manual. Answers are greedy and of one length, and neither server speculates. Tokens a second are the
new ones over the whole time, with that of the prompts. Some of ckserve's answers are then made again alone.
"""

import argparse
import contextlib
import http.client
import json
import math
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from timing import CKBENCH, CORES, rate

MANUAL = Path(__file__).resolve().parents[2] / "docs"
PATIENCE = 600


class Answer(NamedTuple):
    text: str
    first_token_seconds: float


class Run(NamedTuple):
    answers: list[Answer]
    tokens_a_second: float

    def wait(self, percentile: int) -> float:
        waits = sorted(answer.first_token_seconds for answer in self.answers)
        return waits[math.ceil(len(waits) * percentile / 100) - 1]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "llama_server", metavar="LLAMA_SERVER", help="a natively compiled one, with any options"
    )
    parser.add_argument("model", type=Path, metavar="FILE.gguf")
    parser.add_argument("--ckserve", type=Path, default=CKBENCH.with_name("ckserve"))
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--clients", nargs="+", type=int, default=[1, 4, 16])
    parser.add_argument("--prompt", type=int, default=128)
    parser.add_argument("--generate", type=int, default=64)
    parser.add_argument(
        "--rounds", type=int, default=2, help="requests of each client; a lone one makes twice as many"
    )
    parser.add_argument("--alone", type=int, default=4, help="answers of each run to make again alone")
    return parser.parse_args()


@contextlib.contextmanager
def call(port: int, path: str, body: object = None) -> Iterator[http.client.HTTPResponse]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        if body is None:
            connection.request("GET", path)
        else:
            connection.request("POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"})
        yield connection.getresponse()


def is_ready(port: int) -> bool:
    with contextlib.suppress(ConnectionError), call(port, "/health") as response:
        return response.status == 200
    return False


@contextlib.contextmanager
def serving(*command: object) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(words, stdout=log, stderr=log) as process:
        try:
            while not is_ready(port):
                if process.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"{words[0]} failed: {log.read()}")
                time.sleep(0.1)
            yield port
        finally:
            process.kill()


def cut_prompts(port: int, count: int, size: int) -> list[list[int]]:
    text = "\n".join(page.read_text() for page in sorted(MANUAL.glob("*.md")))
    with call(port, "/tokenize", {"prompt": text}) as response:
        tokens = json.load(response)["tokens"]
    stride = (len(tokens) - size) // count
    return [tokens[i * stride :][:size] for i in range(count)]


def ask(port: int, prompt: list[int], count: int, **settings: Any) -> Answer:
    body = {"prompt": prompt, "max_tokens": count, "temperature": 0, "ignore_eos": True, **settings}
    start = time.monotonic()
    text, first_token_seconds, usage = "", 0.0, None
    with call(
        port, "/v1/completions", body | {"stream": True, "stream_options": {"include_usage": True}}
    ) as lines:
        for line in lines:
            if not line.startswith(b"data: {"):
                continue
            event = json.loads(line.removeprefix(b"data: "))
            if not text:
                first_token_seconds = time.monotonic() - start
            text += "".join(choice["text"] for choice in event["choices"])
            usage = event.get("usage") or usage
    if not usage or (usage["prompt_tokens"], usage["completion_tokens"]) != (len(prompt), count):
        raise RuntimeError(
            f"asked for {count} tokens after {len(prompt)}, and got status {lines.status}: {usage}"
        )
    return Answer(text, first_token_seconds)


def measure(port: int, prompts: list[list[int]], clients: int, count: int) -> Run:
    ask(port, prompts[0][::-1][:16], 2)  # Touches the weights, and shares no prefix with what follows.
    with ThreadPoolExecutor(clients) as pool:
        start = time.monotonic()
        answers = list(pool.map(lambda prompt: ask(port, prompt, count), prompts))
        return Run(answers, len(prompts) * count / (time.monotonic() - start))


def compare(args: argparse.Namespace, clients: int) -> bool:
    """Prints a row of the table, and says whether the answers were those alone."""
    context = 256 * math.ceil((args.prompt + args.generate + 1) / 256)
    both = ["--threads", args.threads, "--parallel", clients]
    print(f"{clients} clients: ckserve", file=sys.stderr)
    with serving(args.ckserve, args.model, *both, "--context", context, "--speculate", "off") as port:
        prompts = cut_prompts(port, args.rounds * max(clients, 2), args.prompt)
        ours = measure(port, prompts, clients, args.generate)
        sample = range(0, len(prompts), math.ceil(len(prompts) / args.alone)) if clients > 1 else range(0)
        same = sum(
            ask(port, prompts[i], args.generate, cache_salt="alone").text == ours.answers[i].text
            for i in sample
        )
    print(f"{clients} clients: llama-server", file=sys.stderr)
    with serving(
        *shlex.split(args.llama_server), "--model", args.model, *both, "--ctx-size", context * clients
    ) as port:
        theirs = measure(port, prompts, clients, args.generate)

    cells = [str(clients), rate(ours.tokens_a_second), rate(theirs.tokens_a_second)]
    cells.append(f"{ours.tokens_a_second / theirs.tokens_a_second:.2f}")
    cells += [f"{run.wait(percentile):.2f}" for percentile in (50, 99) for run in (ours, theirs)]
    print("|", " | ".join([*cells, f"{same} of {len(sample)}" if sample else ""]), "|", flush=True)
    return same == len(sample)


def main() -> int:
    args = parse_arguments()
    titles = ["Clients", "ckserve, tok/s", "llama-server", "Ratio", "First token, p50, s", "llama-server"]
    titles += ["p99, s", "llama-server", "Equal to alone"]
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|", flush=True)
    equal = [compare(args, clients) for clients in args.clients]
    return int(not all(equal))


if __name__ == "__main__":
    sys.exit(main())
