"""Writes tests/fixtures/models: tiny random models, and what transformers computes with them.

Each folder holds config.json, the weights, and expected.safetensors with these tensors:
  prompt  int32 [n]
  logits  fp32 [rows, vocab], for the last `rows` tokens of the prompt
  greedy  int32 [12], the tokens that follow

Those in tests/fixtures/long_context have scaled RoPE, and a prompt beyond max_position_embeddings.
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "models"
LONG_FIXTURES = FIXTURES.parent / "long_context"
GREEDY_TOKENS = 12
MIN_DISTINCT_TOKENS = 8
# The best logit leads by this much at every greedy step, so that an fp16 cache picks it too.
MIN_MARGIN = 0.1

COMMON = {"vocab_size": 101, "bos_token_id": None, "eos_token_id": None}
GPT2 = COMMON | {"n_embd": 27, "n_head": 3, "n_layer": 2, "n_positions": 67}
LLAMA = COMMON | {
    "hidden_size": 30,
    "intermediate_size": 43,
    "num_attention_heads": 3,
    "num_key_value_heads": 1,
    "num_hidden_layers": 2,
    "max_position_embeddings": 131,
}
GROUPED = LLAMA | {"hidden_size": 36, "num_attention_heads": 6, "num_key_value_heads": 2}


def use_original_gpt2_names(folder: Path) -> None:
    """As in the first release: no prefix, and each layer's causal mask stored beside the weights."""
    path = folder / "model.safetensors"
    tensors = {name.removeprefix("transformer."): value for name, value in load_file(path).items()}
    positions = len(tensors["wpe.weight"])
    for layer in range(2):
        tensors[f"h.{layer}.attn.bias"] = torch.ones(1, 1, positions, positions, dtype=torch.bool).tril()
    save_file(tensors, path, {"format": "pt"})


def use_transformers4_layout(folder: Path) -> None:
    path = folder / "config.json"
    config = json.loads(path.read_text())
    config["rope_scaling"] = config.pop("rope_parameters")
    config["rope_theta"] = config["rope_scaling"].pop("rope_theta")
    config["torch_dtype"] = config.pop("dtype")
    path.write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")


@dataclass(frozen=True)
class Case:
    family: str
    config: dict[str, Any]
    dtype: str = "float32"
    max_shard_size: str = "1GB"
    rewrite: Callable[[Path], None] | None = None
    prompt_tokens: int = 41
    logit_rows: int = 41


def rope(rope_type: str, theta: float, **parameters: float) -> dict[str, Any]:
    return {"rope_parameters": {"rope_type": rope_type, "rope_theta": theta, **parameters}}


CASES = {
    "gpt2": Case("gpt2", GPT2, rewrite=use_original_gpt2_names),
    "gpt2_prefixed": Case(
        "gpt2",
        GPT2
        | {
            "n_inner": 43,
            "activation_function": "gelu",
            "layer_norm_epsilon": 1e-2,
            "scale_attn_weights": False,
            "scale_attn_by_inverse_layer_idx": True,
        },
    ),
    "llama": Case("llama", GROUPED | {"tie_word_embeddings": True} | rope("default", 1e3), "bfloat16"),
    "llama_sharded": Case(
        "llama",
        LLAMA | {"num_key_value_heads": 3, "attention_bias": True, "mlp_bias": True, "rms_norm_eps": 1e-2},
        "float16",
        max_shard_size="20KB",
    ),
    "llama3": Case(
        "llama",
        LLAMA
        | {"head_dim": 14, "max_position_embeddings": 701}
        | rope(
            "llama3",
            5e3,
            factor=8.0,
            low_freq_factor=1.0,
            high_freq_factor=4.0,
            original_max_position_embeddings=150,
        ),
        rewrite=use_transformers4_layout,
        prompt_tokens=603,
        logit_rows=8,
    ),
    "llama_yarn": Case(
        "llama",
        LLAMA
        | {"head_dim": 14, "max_position_embeddings": 300}
        | rope("yarn", 100.0, factor=3.0, original_max_position_embeddings=100),
    ),
    "llama_linear": Case("llama", LLAMA | {"hidden_act": "relu"} | rope("linear", 1e4, factor=2.5)),
    "mistral": Case("mistral", LLAMA | {"sliding_window": 11}),
    "qwen2": Case(
        "qwen2", GROUPED | {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1}
    ),
    "qwen3": Case(
        "qwen3",
        LLAMA
        | {"hidden_size": 26, "num_attention_heads": 2, "head_dim": 18, "tie_word_embeddings": True}
        | rope("default", 1e6),
    ),
}

SHORT = LLAMA | {"hidden_size": 24, "num_hidden_layers": 1, "max_position_embeddings": 32}
LONG_CASES = {
    "yarn": Case(
        "qwen2",
        SHORT | rope("yarn", 1e4, factor=4.0, original_max_position_embeddings=32),
        rewrite=use_transformers4_layout,
        prompt_tokens=116,
        logit_rows=4,
    ),
    "linear": Case("llama", SHORT | rope("linear", 1e4, factor=2.0), prompt_tokens=52, logit_rows=4),
}


def randomise(model: Any) -> None:
    """Makes every layer matter: the usual initialisation leaves attention flat and biases at zero."""
    for name, weight in model.named_parameters():
        if weight.ndim == 1:
            weight.normal_(0.0 if name.endswith("bias") else 1.0, 0.3)
        elif any(table in name for table in ("wte", "wpe", "embed_tokens", "lm_head")):
            weight.normal_(0.0, 0.4)
        else:
            inputs = weight.shape[0 if ".c_" in name else 1]  # GPT-2 stores [in, out].
            # Without its 1/sqrt(head_dim), attention would be all but one-hot.
            unscaled = "c_attn" in name and not model.config.scale_attn_weights
            weight.normal_(0.0, (0.8 if unscaled else 1.3) / inputs**0.5)


def write_model(case: Case, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(case.family, **case.config))
    randomise(model)
    model.to(getattr(torch, case.dtype)).save_pretrained(folder, max_shard_size=case.max_shard_size)
    (folder / "generation_config.json").unlink()
    if case.rewrite:
        case.rewrite(folder)


def clear_greedy_tokens(model: Any, prompt: Any) -> list[int] | None:
    """The greedy continuation, unless it is repetitive or has a near-tie."""
    tokens = prompt.tolist()
    for _ in range(GREEDY_TOKENS):
        best = model(torch.tensor([tokens]), use_cache=False).logits[0, -1].topk(2)
        if best.values[0] - best.values[1] < MIN_MARGIN:
            return None
        tokens.append(int(best.indices[0]))
    greedy: list[int] = tokens[-GREEDY_TOKENS:]
    return greedy if len(set(greedy)) >= MIN_DISTINCT_TOKENS else None


def write_expected(case: Case, folder: Path) -> bool:
    """Fails if no prompt gives these weights a clear continuation."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    for _ in range(50):
        prompt = torch.randint(model.config.vocab_size, (case.prompt_tokens,))
        if greedy := clear_greedy_tokens(model, prompt):
            expected = {
                "prompt": prompt.to(torch.int32),
                "logits": model(prompt[None], use_cache=False).logits[0, -case.logit_rows :].contiguous(),
                "greedy": torch.tensor(greedy, dtype=torch.int32),
            }
            save_file(expected, folder / "expected.safetensors")
            return True
    return False


def write_cases(cases: dict[str, Case], parent: Path) -> None:
    for name, case in cases.items():
        for seed in count():
            torch.manual_seed(seed)
            write_model(case, parent / name)
            if write_expected(case, parent / name):
                print(f"{name}: seed {seed}")
                break


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    write_cases(CASES, FIXTURES)
    write_cases(LONG_CASES, LONG_FIXTURES)


if __name__ == "__main__":
    main()
