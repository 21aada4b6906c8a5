"""Runs the library's work so that Ctrl-C ends it, and hands on its warnings and its progress.

Python raises KeyboardInterrupt on the main thread alone, between any two instructions, and never within a C
function. So the main thread gives its work to a helper and only waits. It can then leave at once, and no
lock or list of ours is ever left half changed.
"""

import atexit
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ._errors import warn
from ._library import Pointer, check, ffi, lib, new_struct, text_at
from ._progress import Progress, ProgressHandler, ProgressLine

T = TypeVar("T")

WAKE_SECONDS = 0.1
"""Not every interruption wakes a thread that waits for a lock."""

_log = logging.getLogger(__package__)


class _Stopped(Exception):
    """Ends work whose caller has left."""


class _Call(Generic[T]):
    def __init__(self, work: Callable[[], T], progress: bool | ProgressHandler) -> None:
        self._work = work
        self._on_progress = progress if callable(progress) else ProgressLine() if progress else None
        self._results: list[T] = []
        self._errors: list[BaseException] = []
        self.warnings: list[str] = []
        self.stop = ffi.new("int*")
        self.running = threading.Lock()
        self.running.acquire()

    def execute(self) -> None:
        _thread.call = self
        try:
            monitor = new_struct("ck_monitor", on_notice=_on_notice, on_progress=_on_progress, stop=self.stop)
            check(lib.ck_set_thread_monitor(monitor))
            check_stop()
            self._results.append(self._work())
        except BaseException as error:
            self._errors.append(error)
        finally:
            lib.ck_set_thread_monitor(ffi.NULL)
            _thread.call = None
            del self._work
            self.running.release()
            if self.stop[0] == _LEFT:
                self._errors.clear()

    def report(self, progress: Progress) -> None:
        if self._on_progress and not self.stop[0]:
            try:
                self._on_progress(progress)
            except BaseException as error:
                self._errors.append(error)
                self.stop[0] = _FAILED

    def outcome(self) -> T:
        # The lists are emptied, as an error's traceback leads back here and would keep the model in memory.
        try:
            for message in self.warnings:
                warn(message)
            if self._errors:
                raise self._errors[0]
            return self._results.pop()
        finally:
            self._errors.clear()


# Why a call is to stop: its progress handler has raised an exception, or nobody waits for it any more.
_FAILED, _LEFT = 1, 2


class _ThreadState(threading.local):
    call: _Call[Any] | None = None


_thread = _ThreadState()


def _take_notice(line: Pointer, _context: Pointer) -> None:
    text = text_at(line)
    if text.startswith("warning: ") and _thread.call:
        _thread.call.warnings.append(text.removeprefix("warning: "))
    else:
        _log.warning("%s", text)


def _take_progress(given: Pointer, _context: Pointer) -> None:
    in_bytes = given.unit == lib.CK_UNIT_BYTES
    label = text_at(given.label)
    report(Progress(label, given.done, given.total, "bytes" if in_bytes else "items", bool(given.ended)))


_on_notice = ffi.callback("void(const char*, void*)", _take_notice)
_on_progress = ffi.callback("void(const ck_progress*, void*)", _take_progress)


class _Helper:
    """The thread that works for the main one. It starts when it is first needed."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[_Call[Any]] | None = None

    def execute(self, call: _Call[Any]) -> None:
        if self._calls is None:
            calls: queue.SimpleQueue[_Call[Any]] = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=[calls], name=__package__, daemon=True).start()
            self._calls = calls
        try:
            self._calls.put(call)
            while not call.running.acquire(timeout=WAKE_SECONDS):
                pass
        except BaseException:
            call.stop[0] = _LEFT
            raise

    def wait_until_idle(self) -> None:
        if self._calls is not None:
            self.execute(_Call(lambda: None, False))

    def forget_thread(self) -> None:
        self._calls = None

    @staticmethod
    def _serve(calls: queue.SimpleQueue[_Call[Any]]) -> None:
        while True:
            calls.get().execute()


_helper = _Helper()
# Interrupted work may still be finishing its step, and must not see the library's globals destroyed.
atexit.register(_helper.wait_until_idle)
os.register_at_fork(after_in_child=_helper.forget_thread)


def run(work: Callable[[], T], progress: bool | ProgressHandler = False) -> T:
    """Gives the work's result, or raises its exception. Its warnings are issued on the calling thread."""
    if _thread.call:
        return work()
    call = _Call(work, progress)
    if threading.current_thread() is threading.main_thread() and not sys.is_finalizing():
        _helper.execute(call)
    else:
        call.execute()
    return call.outcome()


def check_stop() -> None:
    """For work within run() to call between its steps."""
    if _thread.call and _thread.call.stop[0]:
        raise _Stopped


def report(progress: Progress) -> None:
    if _thread.call:
        _thread.call.report(progress)
