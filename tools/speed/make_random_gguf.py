"""Writes an fp32 GGUF file of Llama 3.2 1B's shape with random weights, for timing.

llama-quantize turns it into the other types.
"""

import argparse
from collections.abc import Iterator

import gguf
import numpy as np

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS, VOCAB, CONTEXT = 16, 2048, 8192, 32, 8, 128256, 8192
HEAD_DIM = WIDTH // HEADS


def shapes() -> Iterator[tuple[str, tuple[int, ...]]]:
    yield "token_embd", (VOCAB, WIDTH)
    yield "output_norm", (WIDTH,)
    layer = {
        "attn_norm": (WIDTH,),
        "attn_q": (WIDTH, WIDTH),
        "attn_k": (KV_HEADS * HEAD_DIM, WIDTH),
        "attn_v": (KV_HEADS * HEAD_DIM, WIDTH),
        "attn_output": (WIDTH, WIDTH),
        "ffn_norm": (WIDTH,),
        "ffn_gate": (HIDDEN, WIDTH),
        "ffn_up": (HIDDEN, WIDTH),
        "ffn_down": (WIDTH, HIDDEN),
    }
    for index in range(LAYERS):
        yield from ((f"blk.{index}.{name}", shape) for name, shape in layer.items())


def add_tokenizer(writer: gguf.GGUFWriter, source: str) -> None:
    for key, field in gguf.GGUFReader(source).fields.items():
        if not key.startswith("tokenizer."):
            continue
        value = field.contents()
        if key == gguf.Keys.Tokenizer.LIST:
            value += [f"<unused{token}>" for token in range(len(value), VOCAB)]
        elif key == gguf.Keys.Tokenizer.TOKEN_TYPE:
            value += [gguf.TokenType.UNUSED.value] * (VOCAB - len(value))
        writer.add_key_value(key, value, field.types[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", help="a GGUF file with a smaller BPE vocabulary, as peers insist on one")
    parser.add_argument("out")
    args = parser.parse_args()

    writer = gguf.GGUFWriter(args.out, "llama")
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_vocab_size(VOCAB)
    writer.add_context_length(CONTEXT)
    writer.add_rope_dimension_count(HEAD_DIM)
    writer.add_rope_freq_base(500000)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    add_tokenizer(writer, args.tokenizer)

    random = np.random.default_rng(0)
    for name, shape in shapes():
        values = np.ones(shape, np.float32)
        if len(shape) > 1:  # Each matrix keeps the variance of its input.
            values = (random.random(shape, np.float32) - 0.5) * (12 / shape[1]) ** 0.5
        writer.add_tensor(f"{name}.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file(progress=True)
    writer.close()


if __name__ == "__main__":
    main()
