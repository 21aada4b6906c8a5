"""Writes a GGUF file of a published model's shape, with random weights and no tokenizer, for timing.

llama.cpp's converter gives the keys and the tensors' shapes. The blocks are then drawn directly, in the types
that llama-quantize would choose, as quantising billions of weights takes long.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from shapes import SHAPES
from transformers import AutoConfig, AutoModelForCausalLM

sys.path.append(str(Path(__file__).resolve().parents[1] / "fixtures"))
from llama_converter import Converter, add_source_argument

RANDOM = np.random.default_rng(0)
POOL_BLOCKS = 100_003
# The usual type, and the head's.
MIXES = {
    "Q4_K_M": ("Q4_K", "Q6_K"),
    "IQ4_XS": ("IQ4_XS", "Q6_K"),
    "Q4_0": ("Q4_0", "Q6_K"),
    "MXFP4": ("Q8_0", "Q8_0"),
}
MIXES |= {name: (name, name) for name in ("F32", "BF16", "Q8_0")}


def write_hollow_model(settings: dict[str, Any], folder: Path) -> None:
    """Its safetensors file is a header before a hole."""
    config = AutoConfig.for_model(**settings)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    config.architectures = [type(model).__name__]
    config.save_pretrained(folder)
    # Gemma's converter counts the tokens.
    (folder / "tokenizer.json").write_text(
        json.dumps({"model": {"vocab": [0] * config.vocab_size}, "added_tokens": []})
    )
    header, end = {}, 0
    for name, tensor in model.state_dict().items():
        if name != "lm_head.weight" or not config.tie_word_embeddings:
            start, end = end, end + 2 * tensor.numel()
            header[name] = {"dtype": "BF16", "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)


def type_in_mix(mix: str, name: str, layers: int, head: str) -> str:
    usual, of_head = MIXES[mix]
    if name.startswith((head, "per_layer_token_embd")):
        return of_head
    layer = int(match[1]) if (match := re.match(r"blk\.(\d+)", name)) else 0
    favoured = layer < layers // 8 or layer >= 7 * layers // 8 or (layer - layers // 8) % 3 == 2
    if mix == "Q4_K_M" and favoured and re.search("attn_v|attn_qkv|ffn_down", name):
        return "Q6_K"
    return "MXFP4" if mix == "MXFP4" and "_exps" in name else usual


def random_blocks(gguf: Any, kind: str, deviation: float) -> Any:
    """Blocks whose values have a mean near 0, as rows of bytes."""
    dtype = gguf.GGMLQuantizationType[kind]
    length, size = gguf.GGML_QUANT_SIZES[dtype]
    if length <= 32:
        return gguf.quantize(
            RANDOM.normal(0, deviation, (POOL_BLOCKS // 8, 32)).astype(np.float32), dtype
        ).view(np.uint8)
    blocks = RANDOM.integers(256, size=(POOL_BLOCKS, size), dtype=np.uint8)
    factors = blocks.view(np.float16)
    if kind == "Q4_K":  # Equal scales and minimums put zero in the middle of the codes.
        factors[:, :2], blocks[:, 4:12], blocks[:, 12:16] = (deviation / 37, 7.5 * deviation / 37), 8, 0x88
    elif kind == "Q6_K":
        factors[:, -1] = deviation / 1400
    else:
        factors[:, 0] = deviation / 1300
    return blocks


def random_tensor(gguf: Any, name: str, shape: tuple[int, ...], kind: str) -> Any:
    if "norm" in name or "scale" in name or "rope_freqs" in name:
        return np.ones(shape, np.float32)
    if name.endswith("ssm_a"):
        return -RANDOM.uniform(0.01, 1, shape).astype(np.float32)
    # The embedding outweighs the layers, so that tokens go to different experts.
    deviation = 1 if "token_embd" in name else 0.3 / shape[-1] ** 0.5
    if kind == "F32":
        return deviation * RANDOM.standard_normal(shape, np.float32)
    rows = gguf.quant_shape_to_byte_shape(shape, gguf.GGMLQuantizationType[kind])
    return np.resize(random_blocks(gguf, kind, deviation), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_source_argument(parser)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("mix", choices=MIXES)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    llama_cpp = Converter(args.llama_cpp)
    gguf = llama_cpp.gguf

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_hollow_model(SHAPES[args.shape], folder)
        settings = json.loads((folder / "config.json").read_text())
        converter_class = llama_cpp.class_for(folder)
        converter_class.no_mtp = True
        converter_class._SHARED_INPUT_MERGES = ()  # ik_llama.cpp cannot read Qwen3.5 with fused tensors.
        converter = llama_cpp.to_bf16(folder, args.out)
        with patch.object(converter, "set_vocab"):
            converter.prepare_tensors()
            converter.prepare_metadata(vocab_only=False)

    writer = converter.gguf_writer
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(settings["vocab_size"])
    described, writer.tensors[0] = writer.tensors[0], {}
    head = "output.weight" if "output.weight" in described else "token_embd"
    for name, info in described.items():
        is_matrix = info.dtype == gguf.GGMLQuantizationType.BF16
        kind = type_in_mix(args.mix, name, converter.block_count, head) if is_matrix else "F32"
        values = random_tensor(gguf, name, tuple(info.shape), kind)
        writer.add_tensor(name, values, raw_dtype=gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file(args.out)
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file(progress=True)
    writer.close()


if __name__ == "__main__":
    main()
