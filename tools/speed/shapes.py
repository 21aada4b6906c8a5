"""Published models' sizes, as the arguments of transformers' config. The defaults have the rest."""

from typing import Any

SECTIONS = {
    "rope_type": "default",
    "rope_theta": 1e7,
    "partial_rotary_factor": 0.25,
    "mrope_section": [11, 11, 10],
}

SHAPES: dict[str, dict[str, Any]] = {
    "llama-3.2-1b": {
        "model_type": "llama",
        "num_hidden_layers": 16,
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_key_value_heads": 8,
        "vocab_size": 128256,
        "max_position_embeddings": 8192,
        "tie_word_embeddings": True,
    },
    "llama-3.1-8b": {
        "model_type": "llama",
        "intermediate_size": 14336,
        "num_key_value_heads": 8,
        "vocab_size": 128256,
        "max_position_embeddings": 8192,
    },
    "gemma-4-e4b": {
        "model_type": "gemma4_text",
        "num_hidden_layers": 42,
        "num_kv_shared_layers": 18,
        "hidden_size": 2560,
        "intermediate_size": 10240,
        "num_key_value_heads": 2,
        "final_logit_softcapping": 30.0,
    },
    # 6 of its 24 layers.
    "gpt-oss-20b": {"model_type": "gpt_oss", "num_hidden_layers": 6, "num_local_experts": 32},
    "qwen3.5-4b": {
        "model_type": "qwen3_5_text",
        "hidden_size": 2560,
        "intermediate_size": 9216,
        "rope_parameters": SECTIONS,
        "tie_word_embeddings": True,
    },
    # 8 of its 40 layers.
    "qwen3.5-35b-a3b": {
        "model_type": "qwen3_5_moe_text",
        "num_hidden_layers": 8,
        "rope_parameters": SECTIONS,
    },
    "lfm2-1.2b": {
        "model_type": "lfm2",
        "num_hidden_layers": 16,
        "hidden_size": 2048,
        "full_attn_idxs": [2, 5, 8, 10, 12, 14],
    },
}
