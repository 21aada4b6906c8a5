"""The package's exceptions and warnings."""

import sys
import warnings


class Error(Exception):
    """Any failure that ckernel reports."""


class InputError(Error, ValueError):
    """A prompt, a setting or an array that cannot be used."""


class ContextError(InputError):
    """A prompt that is longer than the context."""


class ClosedError(InputError):
    """The model or the stream has been closed."""


class LoadError(Error, OSError, ValueError):
    """A model that cannot be downloaded or read, or that is not supported."""


class NotFoundError(LoadError, FileNotFoundError):
    """There is nothing at the path of a model, an adapter or weights."""


class BackendError(Error, RuntimeError):
    """The backend is missing, or cannot run on this CPU."""


class OutOfMemoryError(Error, MemoryError):
    """The work does not fit the memory."""


class ModelWarning(UserWarning):
    """Something that does not stop the work, such as a setting of the model's that is not applied."""


class CutWarning(ModelWarning):
    """Texts were longer than an encoder takes, and only their starts were used."""


def warn(message: str, category: type[ModelWarning] = ModelWarning) -> None:
    """Blames the first caller outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
