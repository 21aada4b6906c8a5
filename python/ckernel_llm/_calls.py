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
            handlers = {"on_notice": _on_notice, "on_progress": _on_progress} if _exit.enter(self) else {}
            monitor = new_struct("ck_monitor", stop=self.stop, **handlers)
            check(lib.ck_set_thread_monitor(monitor))
            check_stop()
            self._results.append(self._work())
        except BaseException as error:
            self._errors.append(error)
        finally:
            lib.ck_set_thread_monitor(ffi.NULL)
            _exit.leave(self)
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
            if self.stop[0] == _EXITING:
                raise SystemExit  # It ends a thread without a word.
            if self._errors:
                raise self._errors[0]
            return self._results.pop()
        finally:
            self._errors.clear()


# Why a call is to stop: its progress handler has raised an exception, nobody waits for it any more, or the
# program ends.
_FAILED, _LEFT, _EXITING = 1, 2, 3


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

    def forget_thread(self) -> None:
        self._calls = None

    @staticmethod
    def _serve(calls: queue.SimpleQueue[_Call[Any]]) -> None:
        while True:
            calls.get().execute()


class _Exit:
    """Ends the calls that are under way when the program does: a daemon thread's, or an interrupted one.

    Python kills a thread that calls back into it while it finalises. Within the library, that would abort the
    process. Nor may a step see the library's globals destroyed.
    """

    def __init__(self) -> None:
        self.forget_calls()

    def forget_calls(self) -> None:
        self._changed = threading.Condition()
        self._calls: set[_Call[Any]] = set()
        self._has_begun = False

    def enter(self, call: _Call[Any]) -> bool:
        """Says whether the library may call back."""
        with self._changed:
            if not self._has_begun:
                self._calls.add(call)
            return not self._has_begun

    def leave(self, call: _Call[Any]) -> None:
        with self._changed:
            self._calls.discard(call)
            self._changed.notify_all()

    def begin(self) -> None:
        with self._changed:
            self._has_begun = True
            for call in self._calls:
                call.stop[0] = _EXITING
            self._changed.wait_for(lambda: not self._calls)


_helper, _exit = _Helper(), _Exit()
atexit.register(_exit.begin)
os.register_at_fork(after_in_child=_helper.forget_thread)
os.register_at_fork(after_in_child=_exit.forget_calls)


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
