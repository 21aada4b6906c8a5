"""Times the embedding of texts of mixed lengths, tokenising included, in ckernel and in its peers.

The texts are dealt into parts, on which all engines take turns, as a shared machine's speed drifts. Each peer
gets them sorted by length, and the batch size that is best on a sample. Loading is left out, but
ckernel's time includes reading its file and writing the vectors. Cosines are to ckernel's fp32 vectors.
ONNX Runtime needs `pip install onnxruntime`. llama.cpp needs its server and the model as an F32 GGUF file.
"""

import argparse
import contextlib
import json
import random
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, TypeAlias

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from timing import CKBENCH, CORES, json_from
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
SAMPLE = 96
LARGEST_BATCH = 32
PEERS = ["sentence-transformers", "onnx-fp32", "onnx-int8", "llama.cpp"]

Vectors: TypeAlias = NDArray[np.float32]
# From texts and a batch size.
Embed: TypeAlias = Callable[[list[str], int], Vectors]
# From texts to the seconds and the vectors.
Engine: TypeAlias = Callable[[list[str]], tuple[float, Vectors]]


def make_texts(count: int, tokenizer: Tokenizer) -> list[str]:
    """Passages of Python's manual, from a query's length to the model's greatest. None needs cutting."""
    words = [word for word in " ".join(topics.values()).split() if any(map(str.isalpha, word))]
    draw = random.Random(1)
    texts: list[str] = []
    while len(texts) < count:
        start = draw.randrange(len(words) - MAX_TOKENS)
        text = " ".join(words[start : start + max(2, round(draw.lognormvariate(3.3, 0.9)))])
        if len(tokenizer.encode(text).ids) <= MAX_TOKENS:
            texts.append(text)
    return texts


def flops_of(lengths: list[int]) -> float:
    """Of the layers' products and of attention, with no padding."""
    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    width, inner = config["hidden_size"], config["intermediate_size"]
    layer = sum(2 * n * width * (4 * width + 2 * inner) + 4 * n * n * width for n in lengths)
    return float(config["num_hidden_layers"] * layer)


def run_ckernel(texts: list[str], dtype: str, args: argparse.Namespace) -> tuple[float, Vectors]:
    with tempfile.TemporaryDirectory() as folder:
        lines, out = Path(folder, "texts.txt"), Path(folder, "vectors.safetensors")
        lines.write_text("".join(text + "\n" for text in texts), encoding="utf-8")
        options = ["--embed", lines, "--outputs", out, "--dtype", dtype, "--threads", args.threads, "--json"]
        seconds = json_from(args.bin / "ckrun", f"hf:{MODEL}", *options)["seconds"]
        return seconds, load_file(out)["embeddings"]


def sentence_transformers(threads: int) -> Embed:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(threads)
    model = SentenceTransformer(MODEL, device="cpu")
    return lambda texts, batch: np.asarray(model.encode(texts, batch_size=batch))


def onnx_runtime(file: str, tokenizer: Tokenizer, threads: int) -> Embed:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_MODEL, file), options)

    def embed(texts: list[str], batch: int) -> Vectors:
        rows = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        order = np.argsort([len(row) for row in rows])
        pooled = []
        for first in range(0, len(rows), batch):
            chosen = [rows[i] for i in order[first : first + batch]]
            ids = np.array([row + [0] * (len(chosen[-1]) - len(row)) for row in chosen], dtype=np.int64)
            mask = (ids != 0).astype(np.int64)
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            pooled.append((mask[:, None, :].astype(np.float32) @ session.run(None, feed)[0])[:, 0])
        vectors = np.concatenate(pooled)[np.argsort(order)]
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    return embed


@contextlib.contextmanager
def llama_server(args: argparse.Namespace, slots: int) -> Iterator[Callable[[list[str]], Vectors]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    rows = max(512, 64 * slots)
    command = [args.llama_server, "-m", args.gguf, "--embedding", "--host", "127.0.0.1", "--port", port]
    command += ["-t", args.threads, "-np", slots, "-c", 512 * slots, "-b", rows, "-ub", rows]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def embed(texts: list[str]) -> Vectors:
        body = json.dumps({"input": texts}).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/embeddings", body)
        with opener.open(request) as answer:
            return np.array([item["embedding"] for item in json.load(answer)["data"]], dtype=np.float32)

    quiet = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet) as server:
        try:
            for _ in range(300):
                with contextlib.suppress(urllib.error.URLError):
                    embed(["ready?"])
                    break
                time.sleep(0.1)
            else:
                raise RuntimeError("llama-server did not become ready")
            yield embed
        finally:
            server.terminate()


def timed(work: Callable[..., Vectors], *arguments: Any) -> tuple[float, Vectors]:
    start = time.perf_counter()
    vectors = work(*arguments)
    return time.perf_counter() - start, vectors


def deal(by_length: list[str], parts: int) -> list[list[str]]:
    """In runs of neighbours, so that a part's batches have as little padding as those of the whole."""
    hands = [
        [text for at, text in enumerate(by_length) if at // LARGEST_BATCH % parts == part]
        for part in range(parts)
    ]
    return [random.Random(1).sample(hand, len(hand)) for hand in hands if hand]


def open_peer(
    name: str, sample: list[str], tokenizer: Tokenizer, args: argparse.Namespace, stack: contextlib.ExitStack
) -> tuple[int, Engine]:
    """With its best batch size."""
    if name == "llama.cpp":

        def seconds_with(slots: int) -> float:
            with llama_server(args, slots) as embed_all:
                return timed(embed_all, sample)[0]

        slots = min((1, 4, 16), key=seconds_with)
        return slots, partial(timed, stack.enter_context(llama_server(args, slots)))
    if name == "sentence-transformers":
        embed = sentence_transformers(args.threads)
    else:
        file = "onnx/model.onnx" if name == "onnx-fp32" else "onnx/model_quantized.onnx"
        embed = onnx_runtime(file, tokenizer, args.threads)
    embed(sample[:8], 4)
    batch = min((1, 4, 8, 16, LARGEST_BATCH), key=lambda size: timed(embed, sample, size)[0])
    return batch, lambda texts: timed(embed, texts, batch)


def take_turns(
    texts: list[str], tokenizer: Tokenizer, args: argparse.Namespace
) -> tuple[float, dict[str, tuple[float, Vectors]]]:
    """The mean FMA peak, and each engine's seconds and vectors."""
    by_length = sorted(texts, key=lambda text: len(tokenizer.encode(text).ids))
    starts = [len(texts) * part // 6 for part in (1, 3, 5)]
    sample = [text for start in starts for text in by_length[start : start + SAMPLE // 3]]
    engines: dict[str, Engine] = {
        f"ckernel {dtype}": partial(run_ckernel, dtype=dtype, args=args) for dtype in ("fp32", "q8_0")
    }
    with contextlib.ExitStack() as stack:
        for name in args.peers:
            batch, engine = open_peer(name, sample, tokenizer, args, stack)
            engines[f"{name}, batch {batch}"] = engine
        peaks = []
        turns: dict[str, list[tuple[float, Vectors]]] = {name: [] for name in engines}
        for part in deal(by_length, args.parts):
            limits = json_from(args.bin / "ckbench", "limits", "--threads", args.threads, "--json")
            peaks.append(limits["fma_gflops"])
            for name, engine in engines.items():
                time.sleep(0.2)  # The last engine's idle threads stop spinning.
                turns[name].append(engine(part))
    return statistics.mean(peaks), {
        name: (sum(turn[0] for turn in own), np.concatenate([turn[1] for turn in own]))
        for name, own in turns.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=CKBENCH.parent, help="the folder of ckrun and ckbench")
    parser.add_argument("--texts", type=int, default=2000)
    parser.add_argument("--parts", type=int, default=9)
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--llama-server", type=Path)
    parser.add_argument("--gguf", type=Path)
    args = parser.parse_args()
    if "llama.cpp" in args.peers and not (args.llama_server and args.gguf):
        parser.error("llama.cpp needs --llama-server and --gguf; --peers can leave it out")

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    texts = make_texts(args.texts, tokenizer)
    lengths = [len(encoding.ids) for encoding in tokenizer.encode_batch(texts)]
    flops = flops_of(lengths)
    print(f"{len(texts)} texts of {min(lengths)} to {max(lengths)} tokens, {sum(lengths)} in all", flush=True)
    peak, results = take_turns(texts, tokenizer, args)
    print(f"{args.threads} threads, with an FMA peak of {peak:.0f} GFLOP/s")
    print(f"{'':32}{'texts/s':>9}{'tokens/s':>10}{'of peak':>9}{'mean cos':>10}{'least':>9}")
    for name, (seconds, vectors) in results.items():
        cosines = (vectors.astype(np.float64) * results["ckernel fp32"][1]).sum(axis=1)
        speed = (
            f"{len(texts) / seconds:>9.1f}{sum(lengths) / seconds:>10.0f}{flops / seconds / peak / 1e9:>9.1%}"
        )
        print(f"{name:32}{speed}{cosines.mean():>10.5f}{cosines.min():>9.5f}")


if __name__ == "__main__":
    main()
