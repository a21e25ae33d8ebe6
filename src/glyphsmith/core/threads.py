"""Working through a stream on several threads, in constant memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Given = TypeVar("_Given")
_Made = TypeVar("_Made")


def in_order(
    work: Callable[[_Given], _Made], items: Iterable[_Given], threads: int, stop: Callable[[], None] = lambda: None
) -> Generator[_Made, None, None]:
    """Items are taken only a little ahead of the results. `stop` tells work under way that nobody waits for it."""
    pool, pending = ThreadPoolExecutor(threads), deque[Future[_Made]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        stop()
        pool.shutdown(cancel_futures=True)
