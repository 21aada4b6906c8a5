"""Language models, embedders and rerankers on CPUs.

>>> model = ckernel_llm.Model("hf:HuggingFaceTB/SmolLM2-135M-Instruct")
>>> model.generate("Why is the sky blue?", max_tokens=100).text
"""

from ._arrays import Buffer
from ._backends import Backend, backends
from ._encoding import Classification, Embeddings, Ranked
from ._errors import (
    BackendError,
    ClosedError,
    ContextError,
    CutWarning,
    Error,
    InputError,
    LoadError,
    ModelWarning,
    NotFoundError,
    OutOfMemoryError,
)
from ._library import RELEASE as __version__
from ._model import Model
from ._progress import Progress
from ._replies import Delta, Generation, Score, ToolCall, ToolCallDelta
from ._requests import Message, Prompt, Settings
from ._stream import Stream

__all__ = [
    "Backend",
    "BackendError",
    "Buffer",
    "Classification",
    "ClosedError",
    "ContextError",
    "CutWarning",
    "Delta",
    "Embeddings",
    "Error",
    "Generation",
    "InputError",
    "LoadError",
    "Message",
    "Model",
    "ModelWarning",
    "NotFoundError",
    "OutOfMemoryError",
    "Progress",
    "Prompt",
    "Ranked",
    "Score",
    "Settings",
    "Stream",
    "ToolCall",
    "ToolCallDelta",
    "__version__",
    "backends",
]

# Tracebacks and pickles name a class as its users do.
for _public in map(globals().get, __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__
