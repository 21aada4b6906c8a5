"""An answer as it comes."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from ._batch import Order
from ._calls import run
from ._replies import Delta

T = TypeVar("T")


class Stream(Generic[T]):
    """Iterates over the deltas of one or several answers. They end if it is closed or dropped."""

    def __init__(self, order: Order, read_results: Callable[[list[dict[str, Any]]], T]) -> None:
        self._order = order
        self._read_results = read_results

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Delta:
        order = self._order
        while not order.is_closed:
            # Asked first, as another thread's step may add the last delta at any time.
            is_complete = order.is_complete
            if order.deltas:
                return order.deltas.popleft()
            if is_complete:
                break
            self._wait(order.wait_for_delta)
        raise StopIteration

    def result(self) -> T:
        """What generate() gives without `stream`. It waits for the rest, if there is any."""
        return self._read_results(self._wait(self._order.wait_for_results))

    def close(self) -> None:
        self._order.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _wait(self, wait: Callable[[], Any]) -> Any:
        try:
            return run(wait)
        except BaseException:
            self.close()
            raise
