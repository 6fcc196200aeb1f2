"""Share work among threads, and among the processes of an `accelerate launch`. Alone, it imports no torch."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from hf_clsp.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# One process may load a model or read a source long after another has finished.
_PATIENCE = timedelta(days=1)
_ITEMS_PER_THREAD_AND_ROUND = 8
# More would mostly wait for the interpreter, and keep it from the caller.
_MOST_THREADS_AHEAD = 8


@dataclass
class Team:
    rank: int = 0
    size: int = 1
    group: Any = None

    def gather(self, value: Result) -> list[Result]:
        """Every process's value, in rank order."""
        if self.size == 1:
            return [value]
        from torch import distributed

        values: list[Any] = [None] * self.size
        try:
            distributed.all_gather_object(values, value, self.group)
        except RuntimeError as error:
            raise ConnectionError("Another process of this launch has ended. Its own output says why.") from error
        return values

    def require_same(self, what: str, value: object) -> None:
        if any(other != value for other in self.gather(value)):
            raise InputError(
                f"The processes of this launch have different {what}. Give each the same command and the same files."
            )


_TEAM: ContextVar[Team | None] = ContextVar("team", default=None)


def team() -> Team:
    return _TEAM.get() or Team()


@contextmanager
def together() -> Iterator[Team]:
    """Within this, the processes of a launch share the work, so all of them must do the same.

    Only commands enter it. A user's own script may call hf_clsp in one process while the others wait.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ:
        yield Team()
        return
    from accelerate import PartialState
    from torch import distributed

    is_ours = not distributed.is_initialized()
    # This picks the process's GPU. Without one, it connects the processes only if ACCELERATE_USE_CPU is set.
    PartialState()
    if not distributed.is_initialized():
        distributed.init_process_group("gloo")
    # What is exchanged is in the CPU's memory, whatever the device.
    processes = Team(distributed.get_rank(), distributed.get_world_size())
    processes.group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
    token = _TEAM.set(processes)
    try:
        yield processes
        # No machine reports success before the first has written the result.
        processes.gather(None)
    finally:
        _TEAM.reset(token)
        distributed.destroy_process_group(None if is_ours else processes.group)
        # A group's threads end only with the last reference to it, and the caller may keep the team.
        processes.group = None


def shared(work: Callable[[Item], Result], items: Sequence[Item], *, threaded: bool = False) -> Iterator[Result]:
    """Every item's result, in order, in every process. Each process works out a share. All must read to the end."""
    with _workers(threaded) as (run, threads):
        yield from shared_stream(lambda own: run(work, own), items, _ITEMS_PER_THREAD_AND_ROUND * threads)


def shared_stream(
    results_of: Callable[[Sequence[Item]], Iterator[Result]],
    items: Sequence[Item],
    per_round: int = _ITEMS_PER_THREAD_AND_ROUND,
) -> Generator[Result, None, None]:
    """As `shared`, for work that sees its process's whole share, and so can prepare the items that come next."""
    processes = team()
    results = results_of(items[processes.rank :: processes.size])
    if processes.size == 1:
        yield from results
        return
    per_round = max(processes.gather(per_round))
    for _ in range(0, len(items), processes.size * per_round):
        own: Any
        try:
            own = list(islice(results, per_round))
        # All must learn of it, or the others would wait.
        except (InputError, OSError) as error:
            own = error
        shares = processes.gather(own)
        if failure := next((share for share in shares if isinstance(share, Exception)), None):
            raise failure
        dealt = range(sum(map(len, shares)))
        yield from (shares[place % processes.size][place // processes.size] for place in dealt)


def ahead(work: Callable[[Item], Result], items: Iterable[Item], lead: int) -> Generator[Result, None, None]:
    """Every item's result, in order. Threads work on up to `lead` more items while the caller is busy with one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pool = ThreadPoolExecutor(min(max(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1), _MOST_THREADS_AHEAD))
    started: deque[Future[Result]] = deque()
    try:
        for item in items:
            started.append(pool.submit(copy_context().run, work, item))
            if len(started) > lead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Every item's result, in order, from this process's threads. For NumPy work, which releases the interpreter."""
    with _workers(len(items) > 1) as (run, _):
        yield from run(work, items)


@contextmanager
def _workers(threaded: bool) -> Iterator[tuple[Callable[..., Iterator[Any]], int]]:
    """As many threads as the matrix library would use, each with one of its own."""
    if not threaded:
        yield map, 1
        return
    libraries = ThreadpoolController().select(user_api="blas")
    threads = max((library["num_threads"] for library in libraries.info()), default=1)
    pool = ThreadPoolExecutor(threads)
    try:
        with libraries.limit(limits=1):
            yield pool.map, threads
    finally:
        pool.shutdown(cancel_futures=True)
