import dataclasses
import inspect
import re

from helpers import ENCODERS, FIXTURES, ROOT

import ckernel_llm

PAGE = (ROOT / "docs/python.md").read_text()


def test_the_examples_run(chat_folder):
    stand_ins = {
        "hf:HuggingFaceTB/SmolLM2-135M-Instruct": chat_folder,
        "hf:ibm-granite/granite-4.0-350m": chat_folder,
        "hf:sentence-transformers/all-MiniLM-L6-v2": ENCODERS / "bert",
        "hf:cross-encoder/ms-marco-MiniLM-L6-v2": ENCODERS / "bert_reranker",
        "my-classifier": ENCODERS / "bert_classifier",
        "my-adapter": FIXTURES / "adapters/all_linear",
    }
    examples = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    assert len(examples) > 5
    names = {}
    for example in examples:
        for name, folder in stand_ins.items():
            example = example.replace(f'"{name}"', repr(str(folder)))
        exec(example, names)


def test_every_public_name_is_described():
    public = [getattr(ckernel_llm, name) for name in ckernel_llm.__all__]
    classes = [
        each for each in public if inspect.isclass(each) and not issubclass(each, BaseException | dict)
    ]
    names = {*ckernel_llm.__all__, *ckernel_llm.Settings.__annotations__}
    for each in classes:
        names |= set(vars(each))
        if dataclasses.is_dataclass(each):
            names |= {field.name for field in dataclasses.fields(each)}
    for _, method in inspect.getmembers(ckernel_llm.Model, inspect.isfunction):
        if method.__name__ == "__init__" or not method.__name__.startswith("_"):
            names |= set(inspect.signature(method).parameters)
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))
    assert {name for name in names - words - {"self"} if not name.startswith("_")} == set()
