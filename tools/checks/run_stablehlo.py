"""Continues token ids greedily on XLA, from a folder that `ckgraph emit --format=stablehlo` wrote."""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import ml_dtypes
import numpy as np
from jax.extend.backend import get_backend, get_compile_options

DTYPES = {"fp32": np.float32, "bf16": ml_dtypes.bfloat16, "fp16": np.float16, "int32": np.int32}

Array = Any


class Emitted:
    """The compiled programs of a folder. The weights and the state stay on the device."""

    def __init__(self, folder: Path, respell: Callable[[str], str] = str) -> None:
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        self.programs = {program["name"]: program for program in manifest["programs"]}
        self.executables = {}
        self.resident: dict[str, Array] = {}
        for name, program in self.programs.items():
            text = respell((folder / program["file"]).read_text())
            options = get_compile_options(num_replicas=1, num_partitions=1)
            self.executables[name] = get_backend().compile_and_load(text, jax.devices()[:1], options)
            for port in program["inputs"]:
                if port["role"] == "input" or port["name"] in self.resident:
                    continue
                value = np.zeros(port["shape"], DTYPES[port["dtype"]])
                if port["role"] == "weight":
                    path = folder / manifest["weights"]
                    value = np.fromfile(path, value.dtype, value.size, offset=port["offset"])
                self.resident[port["name"]] = jax.device_put(value.reshape(port["shape"]))

    def run(self, name: str, inputs: dict[str, Array]) -> dict[str, Array]:
        arguments = []
        for port in self.programs[name]["inputs"]:
            if port["role"] != "input":
                arguments.append(self.resident[port["name"]])
                continue
            value = np.asarray(inputs[port["name"]], DTYPES[port["dtype"]])
            # XLA would clamp an index that is out of range.
            if "limit" in port and not 0 <= value.min() <= value.max() < port["limit"]:
                raise ValueError(f"{port['name']} must be from 0 to {port['limit'] - 1}")
            arguments.append(jax.device_put(value))
        outputs = {}
        results = self.executables[name].execute(arguments)
        for port, value in zip(self.programs[name]["outputs"], results, strict=True):
            if port["role"] == "state":
                self.resident[port["name"]] = value
            else:
                outputs[port["name"]] = np.asarray(value)
        return outputs

    def feed(self, name: str, tokens: Sequence[int], position: int) -> Array:
        """Returns the logits of each token. A short step is filled up with its last token and position."""
        (step,) = next(port["shape"] for port in self.programs[name]["inputs"] if port["name"] == "tokens")
        rows = []
        for first in range(0, len(tokens), step):
            chosen = np.minimum(np.arange(first, first + step), len(tokens) - 1)
            inputs = {"tokens": np.array(tokens)[chosen], "positions": position + chosen}
            rows.append(self.run(name, inputs | {"lengths": np.full(step, position + len(tokens))}))
        return np.concatenate([outputs["logits"] for outputs in rows])[: len(tokens)]

    def generate(self, prompt: Sequence[int], count: int) -> list[int]:
        # LongRoPE turns a text that has outgrown this length by other angles.
        long_from = max(port.get("long_from", 0) for port in self.programs["decode"]["inputs"])
        text = list(prompt)
        while len(text) < len(prompt) + count:
            if len(text) in (len(prompt), long_from + 1):
                logits = self.feed(next(iter(self.programs)), text, 0)
            else:
                logits = self.feed("decode", text[-1:], len(text) - 1)
            text.append(int(logits[-1].argmax()))
        return text[len(prompt) :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokens", required=True, metavar="1,2,3")
    parser.add_argument("--max-tokens", type=int, default=16)
    arguments = parser.parse_args()
    prompt = [int(token) for token in arguments.tokens.split(",")]
    print(*Emitted(arguments.folder).generate(prompt, arguments.max_tokens), sep=",")


if __name__ == "__main__":
    main()
