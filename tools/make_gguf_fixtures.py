"""Writes tests/fixtures/gguf with the `gguf` package.

types.gguf       tensor TYPE of each type, and TYPE.values, which the package dequantises it to;
                 `floats`, and floats.Q8_0 and floats.Q4_0, which the package quantises those to
models/NAME/     a tiny model, and expected.safetensors with a prompt and the logits that transformers
                 computes from the dequantised weights
tokenizers/      tokenizers of tests/fixtures/tokenizers, as files without tensors
"""

import json
import shutil
import unicodedata
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from make_model_fixtures import randomise, rope
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
OUT = FIXTURES / "gguf"
TYPES = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"]
RNG = np.random.default_rng(1)

COMMON = {"vocab_size": 53, "bos_token_id": None, "eos_token_id": None}
LLAMA = COMMON | {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 128,
}
TIED = {"tie_word_embeddings": True}


@dataclass(frozen=True)
class Case:
    family: str
    config: dict[str, Any]
    types: list[str]  # The matrices take them in turn.
    keys: dict[str, Any] = field(default_factory=dict)
    version: int = 3
    alignment: int = 32
    tensors_per_part: int = 0


CASES = {
    "gpt2": Case("gpt2", COMMON | {"n_embd": 32, "n_head": 2, "n_layer": 2, "n_positions": 40}, TYPES[1:8]),
    "llama_k": Case(
        "llama",
        LLAMA | {"hidden_size": 256, "head_dim": 16, "num_hidden_layers": 1},
        ["Q4_K", "Q5_K", "Q6_K", "Q4_K", "Q8_0", "Q6_K", "Q4_K", "Q5_0", "Q6_K"],
    ),
    "llama_split": Case(
        "llama", LLAMA | {"attention_bias": True, "mlp_bias": True}, TYPES[3:8], tensors_per_part=12
    ),
    "llama_v2": Case(
        "llama",
        LLAMA | rope("linear", 1e3, factor=2.5),
        ["Q4_0"],
        {"rope.scale_linear": 2.5},
        version=2,
        alignment=128,
    ),
    "llama3": Case(
        "llama",
        LLAMA
        | TIED
        | rope(
            "llama3",
            500.0,
            factor=8.0,
            low_freq_factor=1.0,
            high_freq_factor=4.0,
            original_max_position_embeddings=48,
        ),
        ["Q8_0"],
    ),
    "mistral": Case("mistral", LLAMA | {"sliding_window": 7}, ["Q4_1"], {"attention.sliding_window": 7}),
    "qwen2": Case(
        "qwen2",
        LLAMA | rope("yarn", 100.0, factor=2.0, original_max_position_embeddings=64),
        ["Q5_0", "F16"],
        {"rope.scaling.type": "yarn", "rope.scaling.factor": 2.0, "rope.scaling.original_context_length": 64},
    ),
    "qwen3": Case("qwen3", LLAMA | TIED | {"head_dim": 16} | rope("default", 1e6), ["Q5_1", "BF16"]),
}


def add_keys(writer: Any, prefix: str, keys: dict[str, Any]) -> None:
    adders = {
        bool: writer.add_bool,
        int: writer.add_uint32,
        float: writer.add_float32,
        str: writer.add_string,
        list: writer.add_array,
    }
    for key, value in keys.items():
        adders[type(value)](f"{prefix}.{key}", value)


def finish(writer: Any) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def random_blocks(shape: tuple[int, ...], name: str, spread: float) -> Any:
    """Random bytes, but for fp16 scales that give the weights about this spread."""
    elements, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]
    blocks = RNG.integers(0, 256, (shape[0] * shape[1] // elements, size), dtype=np.uint8)
    fields = {
        "Q4_K": {0: 300, 2: 40},
        "Q5_K": {0: 600, 2: 40},
        "Q6_K": {208: 1400},
        "Q4_1": {0: 8, 2: 1},
        "Q5_1": {0: 16, 2: 1},
    }
    signs = RNG.choice([-1, 1], (len(blocks), 1))
    for offset, divisor in fields.get(name, {0: 16}).items():
        scales = signs * RNG.uniform(0.5, 1.5, signs.shape) * spread / divisor
        blocks[:, offset : offset + 2] = scales.astype(np.float16).view(np.uint8)
    return blocks.reshape(shape[0], -1)


def encode(values: Any, name: str) -> Any:
    """The package cannot make K-quants, so those become other values of the same spread."""
    if name.endswith("_K"):
        return random_blocks(values.shape, name, float(values.std()))
    return gguf.quants.quantize(np.ascontiguousarray(values), gguf.GGMLQuantizationType[name])


def write_types() -> None:
    writer = gguf.GGUFWriter(OUT / "types.gguf", "none")
    floats = RNG.normal(size=(3, 512)).astype(np.float32)
    floats[0, :32] = 0
    floats[0, 32:64] = np.arange(32) - 15.5  # The largest magnitude comes with both signs.
    floats[0, 64:96] = [127, *(np.arange(31) - 15.5)]  # Ties.
    floats[1] *= 1e-5  # Subnormal scales.
    writer.add_tensor("floats", floats)
    for name in TYPES:
        kind = gguf.GGMLQuantizationType[name]
        data = random_blocks(floats.shape, name, 1) if name.startswith("Q") else encode(floats, name)
        writer.add_tensor(name, data, raw_dtype=kind)
        writer.add_tensor(f"{name}.values", gguf.quants.dequantize(data, kind))
        if name in ("Q8_0", "Q4_0"):
            writer.add_tensor(f"floats.{name}", encode(floats, name), raw_dtype=kind)
    finish(writer)


def architecture_keys(config: Any) -> dict[str, Any]:
    keys = {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "block_count": config.num_hidden_layers,
        "feed_forward_length": getattr(config, "intermediate_size", 4 * config.hidden_size),
        "attention.head_count": config.num_attention_heads,
    }
    if config.model_type == "gpt2":
        return keys | {"attention.layer_norm_epsilon": config.layer_norm_epsilon}
    if getattr(config, "head_dim", None):
        keys |= dict.fromkeys(
            ["attention.key_length", "attention.value_length", "rope.dimension_count"], config.head_dim
        )
    return keys | {
        "attention.head_count_kv": config.num_key_value_heads,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "rope.freq_base": config.rope_parameters["rope_theta"],
    }


def interleave_halves(rows: Any, heads: int) -> Any:
    return np.stack(np.split(rows.reshape(heads, -1, *rows.shape[1:]), 2, axis=1), axis=2).reshape(rows.shape)


def add_weights(writer: Any, model: Any, case: Case) -> None:
    """Also replaces the model's weights by what the file holds."""
    config = model.config
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[writer.arch.upper()], config.num_hidden_layers)
    rotated = (
        {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"} if writer.arch == "llama" else {}
    )
    types = cycle(case.types)
    for name, weight in model.named_parameters():
        values = weight.numpy().T if ".c_" in name else weight.numpy()  # GPT-2 stores [in, out].
        kind = gguf.GGMLQuantizationType[next(types) if values.ndim == 2 else "F32"]
        data = encode(values, kind.name)
        values[...] = gguf.quants.dequantize(data, kind)
        if heads := rotated.get(name.split(".")[-2]):
            data = interleave_halves(data, getattr(config, heads))
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), data, raw_dtype=kind)
    if getattr(config, "rope_parameters", {}).get("rope_type") == "llama3":
        unscaled = config.rope_parameters["rope_theta"] ** -np.linspace(
            0, 1, config.head_dim // 2, endpoint=False
        )
        writer.add_tensor(
            "rope_freqs.weight", (unscaled / model.model.rotary_emb.inv_freq.numpy()).astype(np.float32)
        )


def write_model(case: Case, folder: Path) -> None:
    folder.mkdir(parents=True)
    config = AutoConfig.for_model(case.family, **case.config)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    randomise(model)
    architecture = "llama" if case.family == "mistral" else case.family
    writer = gguf.GGUFWriter(folder / "model.gguf", architecture, split_max_tensors=case.tensors_per_part)
    if case.alignment != gguf.GGUF_DEFAULT_ALIGNMENT:
        writer.add_custom_alignment(case.alignment)
    add_keys(writer, architecture, architecture_keys(config) | case.keys)
    add_weights(writer, model, case)
    finish(writer)
    for path in folder.iterdir():  # Little-endian files of versions 2 and 3 differ in the number alone.
        content = path.read_bytes()
        path.write_bytes(content[:4] + bytes([case.version]) + content[5:])
    prompt = torch.randint(config.vocab_size, (33,))
    logits = model(prompt[None], use_cache=False).logits[0].contiguous()
    save_file({"prompt": prompt.to(torch.int32), "logits": logits}, folder / "expected.safetensors")


def write_tokenizer(
    name: str, keys: dict[str, Any], template: str | None = None, careless: bool = False
) -> None:
    """Ids of roles in `keys` are given by their spelling. A careless converter calls every token normal."""
    source = json.loads((FIXTURES / "tokenizers" / name / "tokenizer.json").read_text())
    ids = source["model"]["vocab"]
    kinds = dict.fromkeys(ids.values(), gguf.TokenType.NORMAL)
    for added in source["added_tokens"]:
        ids[unicodedata.normalize("NFC", added["content"])] = added["id"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    if careless:
        kinds = dict.fromkeys(kinds, gguf.TokenType.NORMAL)
    keys = {key: ids[value] if key.endswith("_id") else value for key, value in keys.items()}
    keys |= {"tokens": sorted(ids, key=ids.get), "token_type": [int(kinds[i]) for i in range(len(ids))]}
    if keys["model"] == "gpt2":
        keys["merges"] = [
            pair if isinstance(pair, str) else " ".join(pair) for pair in source["model"]["merges"]
        ]
    else:
        keys["scores"] = [-float(i) for i in range(len(ids))]
    writer = gguf.GGUFWriter(OUT / "tokenizers" / f"{name}{'-careless' if careless else ''}.gguf", "llama")
    add_keys(writer, "tokenizer.ggml", keys)
    if template:
        writer.add_chat_template(template)
        add_keys(
            writer,
            "general.sampling",
            {"penalty_last_n": 17, "mirostat": 2} if careless else {"temp": 0.6, "top_k": 20},
        )
    finish(writer)


def write_tokenizers() -> None:
    write_tokenizer("gpt2", {"model": "gpt2", "pre": "gpt-2", "bos_token_id": "<|endoftext|>"})
    write_tokenizer("smollm2", {"model": "gpt2", "pre": "smollm", "eos_token_id": "<|im_end|>"})
    write_tokenizer("qwen", {"model": "gpt2", "pre": "qwen2", "normalizer.nfc": True})
    write_tokenizer("llama3", {"model": "gpt2", "pre": "llama-bpe", "bos_token_id": "<|begin_of_text|>"})
    write_tokenizer("llama2", {"model": "llama"}, "{{ bos_token + messages[0].content + eos_token }}")
    write_tokenizer("smollm2", {"model": "gpt2", "pre": "smollm"}, "chatml", careless=True)
    write_tokenizer("mistral", {"model": "llama"}, "mistral-v3", careless=True)


def main() -> None:
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    shutil.rmtree(OUT, ignore_errors=True)
    (OUT / "tokenizers").mkdir(parents=True)
    write_types()
    for name, case in CASES.items():
        write_model(case, OUT / "models" / name)
    write_tokenizers()


if __name__ == "__main__":
    main()
