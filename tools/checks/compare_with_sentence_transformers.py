"""Runs real encoders through ckrun and sentence-transformers, in fp32, and fails unless they agree."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoConfig

CKRUN = Path(__file__).resolve().parents[2] / "build/bin/ckrun"
MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"]
MAX_DIFFERENCE = 1e-4

LONG = " ".join(
    f"On day {day}, the café in Zürich sold {day * 37 % 101} cups of tea." for day in range(1, 60)
)
TEXTS = [
    "A man is playing a guitar.",
    "",
    " ",
    "  Outer white space\t\n",
    "Two\r\nlines, a\u00a0hard space and a\u200bzero-width one",
    "ÅNGSTRÖM's naïve ﬁnale, İstanbul 🙂",
    "Москва — столица. 東京は日本の首都です。 القاهرة मुंबई 서울",
    "It spells [SEP] and </s> out.",
    "x" * 150,
    LONG,
]
QUERY = "How many cups of tea were sold?"
PAIRS = [*([QUERY, text] for text in TEXTS), ["", QUERY], [" tea ", ""], [LONG, QUERY], [LONG, LONG[:1500]]]


def run_ckrun(ckrun: Path, model_id: str, inputs: list[Any]) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "inputs.jsonl"
        file.write_text("".join(json.dumps(each) + "\n" for each in inputs))
        command = [str(ckrun), f"hf:{model_id}", "--dtype=fp32", f"--embed={file}"]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return [json.loads(line) for line in lines]


def numbers_of(result: dict[str, Any]) -> list[float]:
    if "scores" in result:
        return list(result["scores"].values())
    return list(result["embedding"]) if "embedding" in result else [result["score"]]


def agrees(ckrun: Path, model_id: str) -> bool:
    scores = AutoConfig.from_pretrained(model_id).architectures[0].endswith("ForSequenceClassification")
    inputs: list[Any] = PAIRS if scores else TEXTS
    ours = run_ckrun(ckrun, model_id, inputs)

    model = (CrossEncoder if scores else SentenceTransformer)(model_id, model_kwargs={"dtype": torch.float32})
    run = model.predict if scores else model.encode
    theirs = run(inputs, batch_size=1, convert_to_tensor=True).reshape(len(inputs), -1)
    difference = float((torch.tensor([numbers_of(result) for result in ours]) - theirs).abs().max())

    kept = [model.preprocess([each])["input_ids"].shape[1] for each in inputs]
    whole = [len(ids) for ids in model.tokenizer(inputs, verbose=False)["input_ids"]]
    counts = [(count, before - count) for count, before in zip(kept, whole, strict=True)]
    same = [(result["tokens"], result["cut"]) for result in ours] == counts
    print(
        f"{model_id}: largest difference {difference:.1e} over {len(inputs)} inputs, of which "
        f"{sum(cut > 0 for _, cut in counts)} are cut; the counts {'are the same' if same else 'DIFFER'}"
    )
    return difference < MAX_DIFFERENCE and same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, metavar="ORG/NAME")
    parser.add_argument("--ckrun", type=Path, default=CKRUN)
    arguments = parser.parse_args()
    results = [agrees(arguments.ckrun, model_id) for model_id in arguments.models]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
