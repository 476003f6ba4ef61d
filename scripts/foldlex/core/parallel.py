"""Threads and progress bars for work that releases the GIL."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from threadpoolctl import threadpool_limits

if TYPE_CHECKING:
    from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """How many threads to use: `threads`, or one for each core that this process may use."""
    if threads:
        return threads
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """`items`, with a progress bar when stderr is a terminal and the work takes a while."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=0.5, leave=False)


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None
) -> Iterator[Result]:
    """`function` of each item, in order, with only a few results held at a time.

    BLAS gets one thread in each worker, so results do not depend on the number of threads.
    """
    workers = thread_count(threads)
    with threadpool_limits(1), ThreadPoolExecutor(workers) as pool:
        yield from pool_map(function, items, pool, workers)


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None
) -> Iterator[Result]:
    """`function` of each item, made while the caller uses those before, unless `threads` is 1.

    One worker keeps up with the caller, and more would only fill memory.
    """
    return map(function, items) if threads == 1 else thread_map(function, items, 1)


def pool_map(
    function: Callable[[Item], Result], items: Iterable[Item], pool: Executor, workers: int
) -> Iterator[Result]:
    """`function` of each item, in order. Unlike `pool.map`, it takes in the items gradually."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > 4 * workers:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def batches_of(
    items: Iterable[Item], size: Callable[[Item], int], full: int
) -> Iterator[list[Item]]:
    """Group consecutive items into batches, each ending once its sizes add up to `full`.

    >>> list(batches_of(["ab", "cd", "e"], len, 3))
    [['ab', 'cd'], ['e']]
    """
    batch, total = [], 0
    for item in items:
        batch.append(item)
        if (total := total + size(item)) >= full:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def in_runs(rows: "NDArray[Any]", size: int) -> "list[NDArray[Any]]":
    """Split `rows` into batches of `size`. No rows make one empty batch."""
    return [rows[first : first + size] for first in range(0, max(len(rows), 1), size)]
