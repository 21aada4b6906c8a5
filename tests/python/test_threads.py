"""Several threads, Ctrl-C, fork and exit. A request that should have ended and has not hangs its test."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import ENCODERS, ENDLESS, PATIENCE, press_ctrl_c

import ckernel_llm
from ckernel_llm import Model

SHORT = {"max_tokens": 8, "temperature": 2, "seed": 3}


@pytest.fixture
def single(chat_folder):
    """It has one place, so a request that is left behind holds up all others."""
    return Model(chat_folder, dtype="fp32", parallel=1, threads=1, context=200_000)


def test_threads_get_what_they_would_get_alone(model):
    def work(number):
        text = f"Say {number}"
        streamed = "".join(delta.text for delta in model.generate(text, stream=True, **SHORT))
        logits = model.run({"tokens": model.tokenize(text)})["logits"].tolist()
        return streamed, model.generate([text, text * 2], **SHORT), model.score(text), logits

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == list(map(work, range(16)))


def test_threads_embed_what_they_would_embed_alone():
    embedder = Model(ENCODERS / "bert", threads=1)
    texts = [["the cat " * (number % 5)] * (number + 1) for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        assert all(map(np.array_equal, pool.map(embedder.embed, texts), map(embedder.embed, texts)))


def test_a_short_answer_does_not_wait_for_another_threads_and_closing_ends_that(chat_folder):
    model = Model(chat_folder, threads=1, context=200_000)
    stream = model.generate("a", stream=True, **ENDLESS)
    with ThreadPoolExecutor() as pool, model:
        endless = pool.submit(stream.result)
        for _ in range(5):
            assert model.generate([1], **SHORT).tokens
    assert isinstance(endless.exception(PATIENCE), ckernel_llm.ClosedError)


def test_an_abandoned_stream_frees_its_place(single, model):
    for _ in single.generate("a", stream=True, **ENDLESS):
        break
    single.generate(["b", "c"], stream=True, **ENDLESS)
    with pytest.raises(ckernel_llm.InputError):
        single.generate([[1], [101]], **ENDLESS)
    assert single.generate("d", **SHORT) == model.generate("d", **SHORT)


def test_ctrl_c_does_not_wait_for_the_loading(chat_folder):
    left = threading.Event()
    waited = []

    def on_progress(_progress):
        press_ctrl_c()
        waited.append(left.wait(PATIENCE))

    with pytest.raises(KeyboardInterrupt):
        Model(chat_folder, progress=on_progress)
    left.set()
    assert Model(chat_folder).generate([1], **SHORT).tokens
    assert waited == [True]


@pytest.mark.parametrize("prompt", ["a", "a long prompt " * 14_000], ids=["answer", "prompt"])
@pytest.mark.parametrize("stream", [False, True])
def test_ctrl_c_ends_a_request(single, model, prompt, stream):
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, press_ctrl_c).start()
        answer = single.generate(prompt, stream=stream, **ENDLESS)
        answer.result()
    assert single.generate("d", **SHORT) == model.generate("d", **SHORT)


def test_ctrl_c_ends_a_long_list_of_texts():
    reports = []

    def on_progress(progress):
        if progress.total == 50_000:
            reports.append(progress)
            if len(reports) == 1:
                press_ctrl_c()

    embedder = Model(ENCODERS / "bert", progress=on_progress)
    before = embedder.embed("a cat")
    with pytest.raises(KeyboardInterrupt):
        embedder.embed(["a cat sat on the mat"] * 50_000)
    assert np.array_equal(embedder.embed("a cat"), before)
    assert not reports[-1].ended


def test_ctrl_c_at_any_moment_leaves_the_model_as_it_was(single):
    right = single.generate(["a", "b"], **SHORT)
    delays = random.Random(1)
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(100):
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 10 ** delays.uniform(-5, -2))
                single.generate(["a", "b"], max_tokens=2)
                list(single.generate("c", max_tokens=2, stream=True))
                signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, usual)
    assert single.generate(["a", "b"], **SHORT) == right


def test_what_a_progress_handler_raises_ends_the_call(chat_folder):
    with pytest.raises(ZeroDivisionError):
        Model(chat_folder, progress=lambda _progress: 1 / 0)


def test_a_forked_child_goes_on_with_the_model(chat_folder):
    model = Model(chat_folder, threads=2)
    right = model.generate("a", **SHORT)
    if (child := os.fork()) == 0:
        try:
            os._exit(int(model.generate("a", **SHORT) != right))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_a_program_may_end_with_work_under_way(chat_folder):
    code = f"""if True:
        import atexit, threading, ckernel_llm
        atexit.register(lambda: print(len(model.generate([1], max_tokens=3).tokens)))
        model = ckernel_llm.Model({str(chat_folder)!r}, threads=2, context=200_000)
        kept = model.generate("a", stream=True, **{ENDLESS})
        threading.Thread(target=kept.result, daemon=True).start()
        late = lambda: threading.main_thread().join() or print(len(model.generate([1], max_tokens=2).tokens))
        threading.Thread(target=late).start()"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout, done.stderr) == (0, "2\n3\n", "")


def test_a_program_may_end_while_the_library_reports_to_a_daemon_thread():
    code = f"""if True:
        import threading, ckernel_llm
        busy = threading.Event()
        on_progress = lambda progress: progress.unit == "items" and busy.set()
        model = ckernel_llm.Model({str(ENCODERS / "bert")!r}, threads=1, progress=on_progress)
        def work():
            while True:
                model.embed(["a cat"] * 50_000)
        threading.Thread(target=work, daemon=True).start()
        busy.wait()"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
