"""Each function loads a GGUF file into one engine, and returns what times a turn of it."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from timing import CKBENCH, json_from, output_of


class Job(NamedTuple):
    model: Path
    threads: int
    prompt: int
    generate: int
    depth: int
    parallel: int


PHASES = ("prefill", "decode")
# A result has PHASE_tok_s for each phase that the engine can time.
Turn = Callable[[], dict[str, float]]


def ckernel(job: Job) -> Turn:
    sizes = [f"--{name}={getattr(job, name)}" for name in job._fields if name != "model"]
    return lambda: dict(json_from(CKBENCH, "model", job.model, "--repeat=1", "--limits", "--json", *sizes))


def llama_bench(job: Job, command: list[str]) -> Turn:
    """Tries each setting that the command does not fix, and keeps the best result of each phase."""
    usage = output_of(command[0], "--help").split()
    options: dict[str, object] = {"-m": job.model, "-t": job.threads, "-r": 1, "-o": "json", "-fa": "0,1"}
    options |= {"-p": job.prompt, "-n": job.generate}
    if job.depth and "-d," in usage:
        options["-d"] = job.depth
    elif job.depth:  # It can then time only decode.
        options |= {"-p": 0, "-n": 0, "-gp": f"{job.depth},{job.generate}"}
    arguments = [word for option in options.items() if option[0] not in command for word in option]
    # ik_llama.cpp can repack its weights, which helps some types and harms others.
    settings = [[], ["-rtr", "1"]] if "-rtr," in usage and "-rtr" not in command else [[]]

    def turn() -> dict[str, float]:
        rows = [row for setting in settings for row in json_from(*command, *arguments, *setting)]
        rows.sort(key=lambda row: row["avg_ts"])
        return {"decode_tok_s" if row["n_gen"] else "prefill_tok_s": row["avg_ts"] for row in rows}

    return turn


def sweep_bench(job: Job, command: list[str]) -> Turn:
    """ik_llama.cpp's llama-sweep-bench, which can time prefill at a depth, as its llama-bench cannot."""
    if job.depth % job.prompt:
        raise RuntimeError("its depths are multiples of the prompt")
    options: dict[str, object] = {"-m": job.model, "-t": job.threads, "-c": job.depth + job.prompt}
    options |= {"-ub": job.prompt, "-n": job.generate, "--sweep-stride": max(1, job.depth // job.prompt)}
    arguments = [word for option in options.items() for word in option]

    def turn() -> dict[str, float]:
        lines = output_of(*command, *arguments, "--output-format", "jsonl", with_errors=True).splitlines()
        row = json.loads([line for line in lines if line.startswith('{"n_kv_max"')][-1])
        return {"prefill_tok_s": row["speed_pp"], "decode_tok_s": row["speed_tg"]}

    return turn


def batched_bench(job: Job, command: list[str]) -> Turn:
    """llama-batched-bench, which alone can time several sequences that decode together."""
    options: dict[str, object] = {
        "-m": job.model,
        "-t": job.threads,
        "-tb": job.threads,
        "-npl": job.parallel,
    }
    options |= {
        "-npp": job.depth or 1,
        "-ntg": job.generate,
        "-c": job.parallel * (job.depth + job.generate + 1),
    }
    arguments = [word for option in options.items() for word in option]

    def turn() -> dict[str, float]:
        lines = output_of(*command, *arguments, with_errors=True).splitlines()
        head, *_, row = ([cell.strip() for cell in line.split("|")] for line in lines if line.startswith("|"))
        return {"decode_tok_s": float(row[head.index("S_TG t/s")])}

    return turn


def random_tokens(count: int) -> Any:
    return np.random.default_rng().integers(100, 30000, (1, count))


def pytorch(job: Job) -> Turn:
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    stored = max(gguf.GGUFReader(job.model).tensors, key=lambda tensor: tensor.n_bytes).tensor_type.name
    dtypes = {"F32": torch.float32, "BF16": torch.bfloat16, "F16": torch.float16}
    if stored not in dtypes:
        raise RuntimeError("it does not compute on quantised weights")
    torch.set_num_threads(job.threads)
    model = AutoModelForCausalLM.from_pretrained(
        job.model.parent, gguf_file=job.model.name, dtype=dtypes[stored]
    )
    cache = DynamicCache()

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def tokens_per_second(steps: list[int]) -> float:
        start = time.perf_counter()
        for count in steps:
            model(torch.from_numpy(random_tokens(count)), cache=cache, logits_to_keep=1)
        seconds = time.perf_counter() - start
        if cache.get_seq_length() > job.depth:
            cache.crop(job.depth - cache.get_seq_length())
        return sum(steps) / seconds

    tokens_per_second([job.depth or job.prompt, 1])
    return lambda: {
        "prefill_tok_s": tokens_per_second([job.prompt]),
        "decode_tok_s": tokens_per_second([1] * job.generate),
    }


def openvino(job: Job) -> Turn:
    import openvino
    import openvino_genai

    pipeline = openvino_genai.LLMPipeline(job.model, "CPU", INFERENCE_NUM_THREADS=job.threads)
    # Its prefix cache keeps these from one call to the next.
    past = random_tokens(job.depth)

    def measure(prompt: int, generate: int) -> Any:
        ids = np.hstack([past, random_tokens(prompt)])
        inputs = openvino_genai.TokenizedInputs(openvino.Tensor(ids), openvino.Tensor(np.ones_like(ids)))
        return pipeline.generate(inputs, max_new_tokens=1 + generate, ignore_eos=True).perf_metrics

    measure(job.prompt, 2)
    return lambda: {
        "prefill_tok_s": 1000 * job.prompt / measure(job.prompt, 0).get_ttft().mean,
        "decode_tok_s": 1000 / measure(1, job.generate).get_tpot().mean,
    }
