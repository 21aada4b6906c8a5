"""Writes tests/fixtures/compat: what PyTorch computes for the bf16 functions of libckernel_compat.

Each file holds one case's arguments and results, under the names that tests/compat/bf16_test.cpp reads.
Results are computed in float64 from the rounded arguments, and stored as fp32.
"""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch.nn import functional

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "compat"
EPS = 1e-3

Tensors = dict[str, Any]


def random(*shape: int, scale: float = 1.0, dtype: Any = torch.bfloat16) -> Any:
    return (torch.randn(shape) * scale).to(dtype)


def differentiable(arguments: Tensors) -> Tensors:
    return {name: value.double().requires_grad_() for name, value in arguments.items()}


def gemm(m: int, n: int, k: int) -> Tensors:
    a, b, bias = random(m, k), random(n, k), random(n, dtype=torch.float32)
    product = functional.linear(a.double(), b.double())
    return {"a": a, "b": b, "bias": bias, "product": product, "biased": product + bias}


def layernorm(tokens: int, width: int) -> Tensors:
    arguments = {
        # Some rows have a mean that dwarfs their deviation.
        "input": (torch.randn(tokens, width) + torch.randn(tokens, 1) ** 3 * 8).bfloat16(),
        "gamma": 1 + random(width, scale=0.3, dtype=torch.float32),
        "beta": random(width, dtype=torch.float32),
    }
    d_output = random(tokens, width)
    x, gamma, beta = differentiable(arguments).values()
    output, mean, rstd = torch.native_layer_norm(x, (width,), gamma, beta, EPS)
    results = {"output": output, "mean": mean[:, 0], "rstd": rstd[:, 0], "d_output": d_output}
    results["plain"] = functional.layer_norm(x, (width,), eps=EPS)

    # The second set of statistics is not that of the input, which shows whether the given ones are used.
    results |= {"other_mean": mean[:, 0] + 0.5, "other_rstd": rstd[:, 0] * 1.25}
    for prefix in ("", "other_"):
        statistics = (results[prefix + name][:, None].contiguous() for name in ("mean", "rstd"))
        gradients = torch.ops.aten.native_layer_norm_backward(
            d_output.double(), x, (width,), *statistics, gamma, beta, (True, True, True)
        )
        results |= {f"{prefix}d_{name}": value for name, value in zip(arguments, gradients, strict=True)}
    return arguments | results


def mlp(tokens: int, width: int) -> Tensors:
    arguments = {
        "input": random(tokens, width),
        "w1": random(4 * width, width, scale=width**-0.5),
        "b1": random(4 * width),
        "w2": random(width, 4 * width, scale=width**-0.5),
        "b2": random(width),
    }
    d_output = random(tokens, width)
    leaves = differentiable(arguments)
    before = functional.linear(leaves["input"], leaves["w1"], leaves["b1"])
    before.retain_grad()
    after = functional.gelu(before, approximate="tanh")
    rounded = after.detach().bfloat16()
    output = functional.linear(rounded.double() + (after - after.detach()), leaves["w2"], leaves["b2"])
    output.backward(d_output.double())
    results = {"before": before, "after": after, "rounded": rounded, "output": output}
    gradients = {f"d_{name}": leaf.grad for name, leaf in leaves.items()}
    return arguments | results | gradients | {"d_output": d_output, "d_before": before.grad}


def is_clear_of_ties(case: Tensors) -> bool:
    """Whether each activation rounds the same way despite an fp32 error, or is too small to matter."""
    after = case["after"].detach()
    lower, upper = ((after * factor).bfloat16() for factor in (1 - 4e-6, 1 + 4e-6))
    return bool(((lower == upper) | (after.abs() < 1e-3)).all())


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cases = {"gemm": gemm(19, 37, 71), "layernorm": layernorm(11, 45), "mlp": mlp(7, 19)}
    while not is_clear_of_ties(cases["mlp"]):
        cases["mlp"] = mlp(7, 19)
    FOLDER.mkdir(exist_ok=True)
    for name, case in cases.items():
        stored = {k: v.detach().float() if v.dtype == torch.float64 else v for k, v in case.items()}
        save_file({k: v.contiguous() for k, v in stored.items()}, FOLDER / f"{name}.safetensors")


if __name__ == "__main__":
    main()
