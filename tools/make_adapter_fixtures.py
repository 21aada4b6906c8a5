"""Writes tests/fixtures/adapters: random LoRA adapters of the tiny models, and what PEFT computes with them.

Each folder holds an adapter as PEFT saves it, and expected.safetensors with these tensors:
  prompt  int32 [n]
  logits  fp32 [n, vocab]
The config names its base by a path within tests/fixtures. `beside` holds a whole model too, and its logits
are those of transformers' own loading.
"""

import json
import shutil
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from make_gguf_fixtures import CASES as GGUF_CASES
from make_gguf_fixtures import interleave_halves
from make_model_fixtures import randomise
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
OUT = FIXTURES / "adapters"
PROMPT_TOKENS = 9
MIN_CHANGE = 0.1


@dataclass(frozen=True)
class Case:
    base: str
    settings: dict[str, Any]
    added_tokens: int = 0


ALL = {"target_modules": "all-linear"}
V = {"target_modules": ["v_proj"]}
CASES = {
    "all_linear": Case("models/llama", ALL),
    "patterns": Case(
        "models/qwen2",
        {
            "target_modules": r".*\.\d+\.\w+\.(q|v|gate|down)_proj",
            "exclude_modules": ["layers.0.mlp.down_proj"],
            "use_rslora": True,
            "rank_pattern": {"v_proj": 5, r"1\.self_attn\.(q|v)_proj": 1, "proj": 7},
            "alpha_pattern": {r"^model\.layers\.0\..*": 1.5, "gate_proj": 11},
            "bias": "all",
        },
    ),
    "one_layer": Case(
        "models/mistral",
        {
            "target_modules": ["k_proj", "o_proj", "up_proj"],
            "layers_to_transform": 0,
            "layers_pattern": "layers",
        },
    ),
    "gpt2": Case(
        "models/gpt2",
        {
            "target_modules": ["c_attn", "c_proj", "wpe"],
            "fan_in_fan_out": True,
            "modules_to_save": ["c_fc", "ln_f"],
        },
    ),
    "saved_head": Case("models/qwen3", V | {"modules_to_save": ["lm_head", "q_norm"]}),
    "saved_embedding": Case("models/llama", V | {"modules_to_save": ["embed_tokens"]}, added_tokens=2),
    "saved_tied": Case(
        "models/qwen3", V | {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}
    ),
    "embedding": Case("models/qwen3", {"target_modules": ["embed_tokens", "lm_head"]}, added_tokens=3),
    "embedding_tied": Case("models/qwen3", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    "gguf_llama": Case(
        "gguf/models/llama_v2/model.gguf", ALL | {"modules_to_save": ["layers.1.self_attn.k_proj", "norm"]}
    ),
    "gguf_gpt2": Case("gguf/models/gpt2/model.gguf", ALL | {"modules_to_save": ["h.1.attn"]}),
    "gguf_qwen3": Case(
        "gguf/models/qwen3/model.gguf", V | {"modules_to_save": ["q_norm", "input_layernorm"]}
    ),
}


def load_gguf(path: Path) -> Any:
    """The model whose weights are the file's, dequantised."""
    case = GGUF_CASES[path.parent.name]
    model: Any = AutoModelForCausalLM.from_config(AutoConfig.for_model(case.family, **case.config))
    config = model.config
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[case.family.upper()], config.num_hidden_layers)
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    rotated = (
        {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"} if case.family == "llama" else {}
    )
    for name, weight in model.named_parameters():
        tensor = stored[names.get_name(name, try_suffixes=(".weight", ".bias")) or name]
        values = gguf.quants.dequantize(tensor.data, tensor.tensor_type)
        if heads := rotated.get(name.split(".")[-2]):
            values = values[
                interleave_halves(torch.arange(len(values)).numpy(), getattr(config, heads)).argsort()
            ]
        weight.copy_(torch.tensor(values.T if ".c_" in name else values))
    return model.eval()


def load_base(case: Case) -> Any:
    path = FIXTURES / case.base
    model = (
        load_gguf(path) if path.is_file() else AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32)
    )
    if case.added_tokens:
        model.resize_token_embeddings(model.config.vocab_size + case.added_tokens, mean_resizing=False)
    return model


def save_adapter(base: Any, settings: dict[str, Any], folder: Path, base_name: str | None) -> None:
    model = get_peft_model(base, LoraConfig(**{"r": 2, "lora_alpha": 5, "task_type": "CAUSAL_LM"} | settings))
    for weight in model.parameters():
        if weight.requires_grad:
            weight.add_(0.1 * torch.randn_like(weight))
    model.save_pretrained(str(folder))
    (folder / "README.md").unlink()
    path = folder / "adapter_config.json"
    config = json.loads(path.read_text()) | {"base_model_name_or_path": base_name}
    if isinstance(config["target_modules"], list):
        config["target_modules"].sort()
    path.write_text(json.dumps(config, indent=2) + "\n")


def write_expected(model: Any, base: Any, folder: Path) -> None:
    prompt = torch.randint(base.config.vocab_size, (1, PROMPT_TOKENS))
    prompt[0, 1] = base.config.vocab_size - 1
    logits = model.eval()(prompt).logits[0]
    change = float((logits - base(prompt).logits[0]).norm() / logits.norm())
    print(f"{folder.name}: the adapter changes the logits by {change:.2f}")
    assert change > MIN_CHANGE
    save_file({"prompt": prompt[0].to(torch.int32), "logits": logits}, folder / "expected.safetensors")


def write_beside(folder: Path) -> None:
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model("llama", vocab_size=37, **sizes))
    randomise(model)
    with tempfile.TemporaryDirectory() as plain:
        model.save_pretrained(plain)
        base = AutoModelForCausalLM.from_pretrained(plain)
        shutil.copytree(plain, folder, ignore=shutil.ignore_patterns("generation_config.json"))
    save_adapter(model, {"target_modules": ["v_proj", "down_proj"], "lora_alpha": 16}, folder, None)
    write_expected(AutoModelForCausalLM.from_pretrained(folder), base, folder)


def main() -> None:
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    shutil.rmtree(OUT, ignore_errors=True)
    for name, case in CASES.items():
        torch.manual_seed(0)
        save_adapter(load_base(case), case.settings, OUT / name, case.base)
        write_expected(PeftModel.from_pretrained(load_base(case), OUT / name), load_base(case), OUT / name)
    write_beside(OUT / "beside")


if __name__ == "__main__":
    main()
