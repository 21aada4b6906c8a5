import signal

import pytest
from helpers import LLAMA, read_tensors, write_chat_model

import ckernel_llm


@pytest.fixture(scope="session")
def chat_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    write_chat_model(folder)
    return folder


@pytest.fixture
def model(chat_folder):
    with ckernel_llm.Model(chat_folder, dtype="fp32", threads=1) as opened:
        yield opened


@pytest.fixture(scope="session")
def expected():
    """transformers' logits for a prompt, and its greedy tokens."""
    return read_tensors(LLAMA / "expected.safetensors")


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c():
    """A job in a shell's background starts with the signal ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
