"""Reports of long work, and the line that shows them."""

import contextlib
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Progress:
    """How far a download, the loading of weights or a list of inputs has come."""

    label: str
    done: int
    total: int
    unit: Literal["bytes", "items"]
    ended: bool
    """It is the work's last report, whether or not all is done."""


ProgressHandler: TypeAlias = Callable[[Progress], object]


class ProgressLine:
    """Draws one call's work on standard error, if someone is watching and it takes a while."""

    SECONDS_BEFORE = 0.7
    SECONDS_BETWEEN = 0.1

    def __init__(self) -> None:
        self._next = time.monotonic() + self.SECONDS_BEFORE
        self._width = 0

    def __call__(self, progress: Progress) -> None:
        if progress.ended:
            self._draw("")
        elif time.monotonic() >= self._next and _is_watched():
            self._next = time.monotonic() + self.SECONDS_BETWEEN
            scale, unit = (10**6, " MB") if progress.unit == "bytes" else (1, "")
            label = "".join(filter(str.isprintable, progress.label))
            self._draw(f"{label}: {progress.done // scale:,} of {progress.total // scale:,}{unit}")

    def _draw(self, line: str) -> None:
        if line or self._width:
            print(f"\r{line:{self._width}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._width = len(line)


def _is_watched() -> bool:
    # A program may have put anything there.
    with contextlib.suppress(AttributeError, ValueError):
        return sys.stderr.isatty() or "ipykernel" in sys.modules
    return False
