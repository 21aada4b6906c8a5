"""Writes tests/fixtures/training: what PyTorch and PEFT compute when they train the tiny models.

batches.safetensors holds tokens, positions and labels, each int32 [batches, tokens]. A label of -1 is none.
Each run has a file, named MODEL.safetensors, MODEL-bf16.safetensors or MODEL-lora.safetensors:
  losses, norms  fp32 [steps], the mean loss and the gradients' norm before each update
  d/NAME         the first step's gradient of the checkpoint's tensor NAME, or of PEFT's
  final/NAME     for one model, the tensor after the last step
  NAME           for LoRA, the adapter at the start
tests/train/reference_test.cpp repeats the settings.
"""

import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from torch.nn.utils import parametrize
from transformers import AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
VOCABULARY = 101
# For each batch, the lengths of its sequences.
LENGTHS = [(23, 1, 37, 9), (66, 4), (2, 33, 35), (17, 18, 1, 1, 33)]
STEPS = 20
ADAMW: dict[str, Any] = {"betas": (0.9, 0.95), "eps": 1e-8}
WEIGHT_DECAY = 0.1
MAX_NORM = 4.0
RATE = 3e-3
# Too small to change a bf16 weight of the usual size in one step.
BF16_RATE = 5e-5

BF16_MODELS = ["gpt2_prefixed", "llama", "qwen3"]
LORA_TARGETS: dict[str, str | list[str]] = {
    "gpt2": "all-linear",
    "llama": "all-linear",
    "qwen3": ["q_proj", "self_attn.v_proj", "layers.1.mlp.down_proj"],
}

Tensors = dict[str, Any]


def make_batches() -> Tensors:
    torch.manual_seed(0)
    positions = torch.stack([torch.cat([torch.arange(n) for n in lengths]) for lengths in LENGTHS])
    tokens = torch.randint(VOCABULARY, positions.shape)
    # A prompt of a few tokens has no labels, nor have some others.
    masked = ((positions > 0) & (positions < 6)) | (torch.rand(positions.shape) < 0.1)
    return {"tokens": tokens, "positions": positions, "labels": tokens.roll(-1, 1).masked_fill(masked, -1)}


def mean_loss(model: Any, batches: Tensors, index: int) -> Any:
    """Each sequence goes through the model by itself."""
    sequences = batches["tokens"][index].split(LENGTHS[index])
    logits = torch.cat([model(tokens[None], use_cache=False).logits[0] for tokens in sequences])
    return torch.nn.functional.cross_entropy(logits, batches["labels"][index], ignore_index=-1)


def train(model: Any, batches: Tensors, rate: float) -> Tensors:
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    groups = [
        {"params": [w for w in trained.values() if w.ndim == 2], "weight_decay": WEIGHT_DECAY},
        {"params": [w for w in trained.values() if w.ndim != 2], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=rate, **ADAMW)
    results: Tensors = {"losses": torch.zeros(STEPS), "norms": torch.zeros(STEPS)}
    for step in range(STEPS):
        loss = mean_loss(model, batches, step % len(LENGTHS))
        loss.backward()
        if step == 0:
            results |= {f"d/{name}": weight.grad.clone() for name, weight in trained.items()}
        results["losses"][step] = loss.detach()
        results["norms"][step] = torch.nn.utils.clip_grad_norm_(trained.values(), MAX_NORM)
        optimizer.step()
        optimizer.zero_grad()
    return results


def load(name: str) -> Any:
    """In evaluation mode, so without dropout."""
    folder = FIXTURES / "models" / name
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


class Rounded(torch.nn.Module):  # type: ignore[misc]
    """To bf16, with the gradient passed straight through."""

    def forward(self, x: Any) -> Any:
        return x.detach().bfloat16().float() + (x - x.detach())


def in_mixed_precision(model: Any) -> Any:
    """Matrices are rounded copies of their masters, and each product rounds its input."""
    for module in list(model.modules()):
        if isinstance(module, torch.nn.Linear | Conv1D):
            module.register_forward_pre_hook(lambda _, args: Rounded()(args[0]))
        if isinstance(module, torch.nn.Linear | Conv1D | torch.nn.Embedding):
            parametrize.register_parametrization(module, "weight", Rounded())
    return model


def full_run(name: str, batches: Tensors) -> Tensors:
    model = load(name)
    results = train(model, batches, RATE)
    if name == "qwen3":
        results |= {f"final/{key}": weight.detach() for key, weight in model.named_parameters()}
    # That checkpoint has the names of the first release.
    return {k.replace("transformer.", ""): v for k, v in results.items()} if name == "gpt2" else results


def bf16_run(name: str, batches: Tensors) -> Tensors:
    results = train(in_mixed_precision(load(name)), batches, BF16_RATE)
    return {key.replace("parametrizations.weight.original", "weight"): v for key, v in results.items()}


def lora_run(name: str, batches: Tensors) -> Tensors:
    torch.manual_seed(0)
    # B starts at random, or A would have no gradient.
    config = LoraConfig(
        r=3,
        lora_alpha=5,
        target_modules=LORA_TARGETS[name],
        fan_in_fan_out=name == "gpt2",
        init_lora_weights=False,
    )
    model = get_peft_model(load(name), config).eval()
    start = {key: w.detach().clone() for key, w in model.named_parameters() if w.requires_grad}
    return {key.replace(".default", ""): v for key, v in (start | train(model, batches, RATE)).items()}


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    folder = FIXTURES / "training"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    batches = make_batches()
    save_file({name: values.int() for name, values in batches.items()}, folder / "batches.safetensors")
    runs = {path.name: full_run(path.name, batches) for path in sorted((FIXTURES / "models").iterdir())}
    runs |= {f"{name}-bf16": bf16_run(name, batches) for name in BF16_MODELS}
    runs |= {f"{name}-lora": lora_run(name, batches) for name in LORA_TARGETS}
    for name, results in runs.items():
        save_file({key: value.contiguous() for key, value in results.items()}, folder / f"{name}.safetensors")
        losses, clipped = results["losses"], int((results["norms"] > MAX_NORM).sum())
        print(f"{name}: loss {losses[0]:.4f} to {losses[-len(LENGTHS)]:.4f}, {clipped} steps clipped")


if __name__ == "__main__":
    main()
