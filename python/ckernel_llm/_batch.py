"""A ck_batch that threads share. Whichever of them waits takes the next step, for all."""

import json
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ._calls import check_stop, report
from ._errors import ClosedError, Error, InputError
from ._library import Pointer, check, error_of, ffi, items_at, lib, text_at
from ._progress import Progress
from ._replies import Delta, read_delta


class _Claim(weakref.ref[object]):
    """The numbers of an order's requests. Its callback runs no Python, which would swallow a Ctrl-C."""

    numbers: list[int]


@dataclass(eq=False)
class _Inbox:
    """Where the news of one order arrives."""

    size: int
    keeps_deltas: bool
    labels_errors: bool
    claim: _Claim
    deltas: deque[Delta] = field(default_factory=deque)
    results: dict[int, dict[str, Any]] = field(default_factory=dict)
    failure: tuple[int, str] | None = None

    def take(self, update: Pointer, index: int) -> None:
        result = json.loads(ffi.string(update.result)) if update.result else None
        if result and update.status != lib.CK_OK:
            return self.fail(index, update.status, result["error"])
        if self.keeps_deltas:
            self.deltas.append(read_delta(update, index, result))
        if result:
            self.results[index] = result

    def fail(self, index: int, status: int, message: str) -> None:
        self.failure = self.failure or (
            status,
            f"prompt {index}: {message}" if self.labels_errors else message,
        )

    def raise_failure(self, usual: type[Error]) -> None:
        if self.failure:
            raise error_of(*self.failure, usual)


class Batch:
    def __init__(self, handle: Pointer) -> None:
        self._handle: Pointer | None = handle
        self._changed = threading.Condition()
        self._is_busy = False
        self._submitters = 0
        self._routes: dict[int, tuple[_Inbox, int]] = {}
        # An order may be dropped at any point of any thread, so it only appends to this.
        self.abandoned: deque[_Claim] = deque()

    def close(self) -> None:
        self._handle = None

    def submit(self, inbox: _Inbox, requests: list[bytes], is_wanted: Callable[[], bool]) -> None:
        # It goes ahead of those who step, or it would have to wait until they have finished.
        with self._changed:
            self._submitters += 1
            self._changed.wait_for(lambda: not self._is_busy)
            self._submitters -= 1
            self._is_busy = True
        with self._turn() as handle:
            number = ffi.new("uint64_t*")
            for index, request in enumerate(requests):
                if not is_wanted():
                    return
                if status := lib.ck_batch_submit(handle, request, len(request), number):
                    return inbox.fail(index, status, text_at(lib.ck_last_error()))
                inbox.claim.numbers.append(number[0])
                self._routes[number[0]] = inbox, index

    def step_until(self, is_done: Callable[[], object]) -> None:
        while True:
            check_stop()
            with self._changed:
                self._changed.wait_for(lambda: is_done() or not (self._is_busy or self._submitters))
                if is_done():
                    return
                self._is_busy = True
            with self._turn() as handle:
                self._step(handle)

    @contextmanager
    def _turn(self) -> Iterator[Pointer]:
        """For the thread that has set _is_busy."""
        try:
            handle = self._handle
            if handle is None:
                raise ClosedError("the model is closed")
            while self.abandoned:
                for number in self.abandoned.popleft().numbers:
                    if self._routes.pop(number, None):
                        check(lib.ck_batch_cancel(handle, number))
            yield handle
        finally:
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()

    def _step(self, handle: Pointer) -> None:
        updates, count = ffi.new("const ck_update* const**"), ffi.new("size_t*")
        check(lib.ck_batch_poll(handle, updates, count, ffi.NULL), Error)
        for update in items_at(updates[0], count[0]):
            if route := self._routes.get(update.request):
                inbox, index = route
                inbox.take(update, index)
                if update.result:
                    del self._routes[update.request]


class Order:
    """The requests of one call. Once it is closed or dropped, they take no further step."""

    def __init__(self, batch: Batch, size: int, *, streams: bool, is_list: bool) -> None:
        self._batch = batch
        claim = _Claim(self, batch.abandoned.append)
        claim.numbers = []
        self._inbox = _Inbox(size, keeps_deltas=streams, labels_errors=is_list, claim=claim)
        self.is_closed = False
        self.deltas = self._inbox.deltas

    @property
    def is_complete(self) -> bool:
        return len(self._inbox.results) == self._inbox.size

    def close(self) -> None:
        self.is_closed = True
        self._batch.abandoned.append(self._inbox.claim)

    def submit(self, requests: list[bytes]) -> None:
        self._batch.submit(self._inbox, requests, lambda: not self.is_closed)
        self._inbox.raise_failure(InputError)

    def wait_for_delta(self) -> None:
        self._wait(lambda: self.deltas)

    def wait_for_results(self) -> list[dict[str, Any]]:
        results, size = self._inbox.results, self._inbox.size
        try:
            while not self.is_complete:
                if size > 1:
                    report(Progress("Prompts", len(results), size, "items", False))
                self._wait_for_more_than(len(results))
        finally:
            if size > 1:
                report(Progress("Prompts", len(results), size, "items", True))
        return [results[index] for index in range(size)]

    def _wait_for_more_than(self, count: int) -> None:
        self._wait(lambda: len(self._inbox.results) > count)

    def _wait(self, is_enough: Callable[[], object]) -> None:
        self._batch.step_until(
            lambda: is_enough() or self.is_complete or self._inbox.failure or self.is_closed
        )
        self._inbox.raise_failure(Error)
        if self.is_closed and not self.is_complete:
            raise ClosedError("the stream is closed")
