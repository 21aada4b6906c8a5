import contextlib
import gc
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import warnings

import numpy as np
import pytest
from helpers import ENCODERS, ENDLESS, FIXTURES, LLAMA, assert_close, read_tensors

import ckernel_llm
from ckernel_llm import Buffer, InputError, Model

TOKENS, WIDTH, TWICE = {"dim": "tokens"}, {"dim": "width"}, {"dim": "width", "mult": 2}
BINDINGS = [
    {"arg": arg, "buffer": buffer} for arg, buffer in {"input": "x", "weight": "w", "out": "y"}.items()
]
PROJECTION = {
    "version": 2,
    "revision": 2,
    "dimensions": [{"name": "tokens", "value": 1}, {"name": "width", "value": 5}],
    "buffers": [
        {"name": "x", "role": "input", "dtype": "fp32", "shape": [TOKENS, WIDTH]},
        {"name": "w", "role": "weight", "dtype": "fp32", "shape": [TWICE, WIDTH]},
        {"name": "y", "role": "output", "dtype": "fp32", "shape": [TOKENS, TWICE]},
    ],
    "nodes": [{"name": "project", "op": "linear", "bindings": BINDINGS}],
}
WEIGHT = np.random.default_rng(1).normal(size=(10, 5))
ROWS = np.arange(30.0).reshape(6, 5)


@pytest.fixture
def projection(tmp_path):
    (tmp_path / "graph.json").write_text(json.dumps(PROJECTION))
    return Model(tmp_path / "graph.json", weights={"w": WEIGHT})


def test_a_graph_says_what_it_takes_and_gives(projection):
    assert projection.kind == "graph"
    assert projection.inputs == {"x": Buffer("fp32", ("tokens", 5))}
    assert projection.outputs == {"y": Buffer("fp32", ("tokens", 10))}


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        ROWS.tolist(),
        ROWS.astype(np.float16),
        ROWS.astype(np.int64),
        ROWS.astype(">f4"),
        ROWS.astype(np.float32)[::-2],
        np.asfortranarray(ROWS, np.float32),
        np.broadcast_to(np.float32(2), (3, 5)),
        np.frombuffer(b"\0" + ROWS.astype(np.float32).tobytes(), np.float32, offset=1).reshape(6, 5),
    ],
)
def test_an_array_counts_by_its_values_whatever_its_layout(projection, rows):
    first = projection.run({"x": rows})["y"]
    projection.run({"x": np.zeros((6, 5))})
    projection.close()
    assert first.dtype == np.float32
    assert_close(first, np.asarray(rows, np.float64) @ WEIGHT.T)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({}, "input 'x': it is missing"),
        ({"z": ROWS}, "no input 'z'; it has x"),
        ({"x": ROWS.T}, r"its shape is \[5, 6\]"),
        ({"x": ROWS[0]}, "it has 1 axes"),
        ({"x": ROWS[:0]}, "is empty"),
        ({"x": ROWS * 1j}, "real numbers, not complex128"),
        ({"x": ROWS.astype(str)}, "real numbers"),
        ({"x": ROWS * 1e300}, "range of float32"),
        ({"x": [[1], [1, 2]]}, "input 'x'"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(projection, inputs, words):
    with pytest.raises(InputError, match=words):
        projection.run(inputs)


@pytest.mark.parametrize(
    ("tokens", "words"), [([1.0], "whole"), ([2**32 + 1], "32 bits"), ([101], "holds 101")]
)
def test_ids_are_never_rounded_or_wrapped(model, tokens, words):
    with pytest.raises(InputError, match=words):
        model.run({"tokens": tokens})


@pytest.mark.parametrize("folder", [LLAMA, FIXTURES / "families/granite4h"])
def test_runs_give_the_logits_of_transformers_and_keep_state_only_if_asked(folder):
    expected = read_tensors(folder / "expected.safetensors")
    tokens, logits = expected["prompt"], expected["logits"]
    model = Model(folder, dtype="fp32")
    for _ in range(2):
        assert_close(model.run({"tokens": tokens[:-1]})["logits"][-1], logits[-2])
    last = model.run({"tokens": tokens[-1:], "positions": [len(tokens) - 1]}, keep_state=True)
    assert_close(last["logits"], logits[-1:])
    model.run({"tokens": tokens[:-2]})
    for index in (-2, -1):
        assert_close(model.run({"tokens": [tokens[index]]}, keep_state=True)["logits"][0], logits[index])


def test_each_usable_backend_can_be_chosen(expected):
    found = {backend.name: backend for backend in ckernel_llm.backends()}
    assert found["scalar"].usable and found["scalar"].file.is_file() and not found["hlir"].usable
    assert Model(LLAMA, backend="scalar", strict=True).backends == ["scalar"]
    for backend in found.values():
        if backend.usable and backend.automatic:
            model = Model(LLAMA, backend=backend.file, dtype="fp32")
            assert model.backends[0] == backend.name
            assert model.generate(expected["prompt"], max_tokens=12).tokens == expected["greedy"].tolist()


def test_a_backend_that_does_not_load_is_listed_with_the_reason(tmp_path, monkeypatch):
    (tmp_path / "broken.so").write_text("no library")
    monkeypatch.setenv("CKERNEL_BACKEND_PATH", str(tmp_path))
    with pytest.warns(ckernel_llm.ModelWarning, match="broken.so"):
        last = ckernel_llm.backends()[-1]
    assert (last.name, last.usable) == ("broken", False)


def test_a_name_may_be_any_path(tmp_path, monkeypatch):
    name = os.fsdecode(b"mod\xe8le \xe6\x97\xa5")
    shutil.copytree(LLAMA, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    model = Model(name)
    monkeypatch.chdir(FIXTURES)
    assert model.score([1, 2], adapter="adapters/all_linear") != model.score([1, 2])
    assert Model(FIXTURES / "families/gpt_oss/model.gguf").kind == "generator"


@pytest.mark.parametrize(
    ("name", "options", "kinds", "words"),
    [
        ("absent", {}, (ckernel_llm.NotFoundError, FileNotFoundError), "absent: there is no such"),
        ("", {}, (FileNotFoundError,), "no such"),
        (FIXTURES, {}, (ckernel_llm.LoadError, OSError, ValueError), "config.json"),
        ("hf:a\0b", {}, (InputError, ValueError), "null character"),
        (LLAMA, {"backend": "absent"}, (ckernel_llm.BackendError, RuntimeError), "absent"),
        (LLAMA, {"dtype": "int32"}, (InputError,), "must be one of fp32"),
        (LLAMA, {"kv_dtype": "bf16"}, (InputError,), "must be one of fp32"),
        (LLAMA, {"threads": 0}, (InputError,), "threads is 0"),
        (LLAMA, {"context": 10**30}, (InputError,), "context is"),
        (LLAMA, {"context": 132}, (ValueError,), "131"),
        (LLAMA, {"weights": {"w": [1]}}, (InputError,), "no weight 'w'"),
    ],
)
def test_a_failure_to_open_is_also_the_builtin_exception(name, options, kinds, words):
    with pytest.raises(ckernel_llm.Error, match=words) as raised:
        Model(name, **options)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert all(isinstance(copy, kind) for kind in kinds)


def test_a_model_beyond_the_memory_is_a_memory_error(tmp_path):
    huge = {"intermediate_size": 1 << 24, "hidden_size": 1 << 16}
    (tmp_path / "config.json").write_text(json.dumps(json.loads((LLAMA / "config.json").read_text()) | huge))
    with pytest.raises(MemoryError, match="weights"):
        Model(tmp_path, random_weights=1)


def test_a_warning_is_pythons_and_blames_the_caller(tmp_path):
    shutil.copytree(LLAMA, tmp_path, dirs_exist_ok=True)
    (tmp_path / "generation_config.json").write_text('{"num_beams": 4}')
    with pytest.warns(ckernel_llm.ModelWarning, match="num_beams") as caught:
        Model(tmp_path)
    assert [each.filename for each in caught] == [__file__]
    with warnings.catch_warnings(), pytest.raises(ckernel_llm.ModelWarning):
        warnings.simplefilter("error")
        Model(tmp_path)


def test_a_model_of_another_kind_says_what_it_does(model, projection):
    with pytest.raises(InputError, match="it has generate"):
        model.embed("a")
    with pytest.raises(InputError, match="it has run"):
        projection.generate("a")
    with pytest.raises(InputError, match="it has embed"):
        Model(ENCODERS / "bert").rerank("a", ["b"])


def test_nothing_is_used_after_it_is_closed(chat_folder):
    with Model(chat_folder) as model:
        with model.generate("a", stream=True, **ENDLESS) as closed:
            next(closed)
        assert list(closed) == []
        with pytest.raises(ckernel_llm.ClosedError, match="stream"):
            closed.result()
        stream = model.generate("a", stream=True, **ENDLESS)
    model.close()
    for use in (model.generate, model.score, model.embed, model.tokenize, lambda _: next(stream)):
        with pytest.raises(ckernel_llm.ClosedError, match="model is closed"):
            use("a")


def test_a_stream_outlives_a_model_that_is_only_dropped(chat_folder, model):
    stream = Model(chat_folder, dtype="fp32").generate("a", max_tokens=5, stream=True)
    gc.collect()
    assert stream.result() == model.generate("a", max_tokens=5)


def test_a_dropped_model_lets_go_of_its_files_without_the_collector(chat_folder):
    def open_files():
        return len(os.listdir("/proc/self/fd"))

    gc.collect()
    gc.disable()
    try:
        before = open_files()
        model = Model(chat_folder)
        next(model.generate("a", stream=True, **ENDLESS))
        with contextlib.suppress(InputError):
            model.generate([101])
        assert open_files() > before
        del model
        assert open_files() == before
    finally:
        gc.enable()


def test_an_installed_package_can_be_moved(tmp_path):
    for component in ("library", "backend-scalar", "python"):
        install = ["cmake", "--install", os.environ["CKERNEL_BUILD"], "--component", component]
        subprocess.run([*install, "--prefix", tmp_path / "first"], check=True)
    (tmp_path / "first").rename(tmp_path / "moved")
    (package,) = tmp_path.glob("moved/**/ckernel_llm")
    code = f"""if True:
        import importlib.metadata, sys, ckernel_llm
        assert ckernel_llm.__version__ == importlib.metadata.version("ckernel-llm")
        model = ckernel_llm.Model({str(LLAMA)!r})
        assert model.backends == ["scalar"] and model.generate([1], max_tokens=1).tokens
        assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], env={"PYTHONPATH": str(package.parent)}, check=True)
    assert (package / "py.typed").exists()


def test_long_work_shows_on_a_terminal_alone(chat_folder, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("ckernel_llm._progress.ProgressLine.SECONDS_BEFORE", 0)
    terminal, log = Terminal(), io.StringIO()
    for stream in (terminal, log, None, object()):
        with contextlib.redirect_stderr(stream):
            Model(chat_folder)
    assert terminal.getvalue().startswith("\rLoading weights: ") and terminal.getvalue().endswith("  \r")
    assert log.getvalue() == ""
