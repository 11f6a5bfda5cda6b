"""The one place where work is spread over cores, and where each piece gets its seed."""

import hashlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from typing import Any, TypeAlias, TypeVar

from joblib import cpu_count
from joblib.externals import loky
from sklearn.utils import check_random_state
from threadpoolctl import ThreadpoolController

from rangecast.cluster import KILLED, Cluster, in_order
from rangecast.errors import InputError

_AHEAD = 8
Task = TypeVar("Task")
Result = TypeVar("Result")


Progress = Callable[[int, int], None]
"""Called with the number of fits done and the number in all."""

Workers: TypeAlias = "int | Cluster | None"
"""A number of cores here, None for all of them, or a cluster."""


class _OneThread:
    """Keeps the linear algebra libraries to one thread for as long as any caller is inside."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limits = _libraries(len(sys.modules)).limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limits.restore_original_limits()


@lru_cache(maxsize=1)
def _libraries(_modules_imported: int) -> ThreadpoolController:
    """Finding them takes longer than a small fit, and only an import can add one."""
    return ThreadpoolController()


_ONE_THREAD = _OneThread()


def one_thread() -> AbstractContextManager[None]:
    """Sums then keep one order, so that results do not depend on the number of cores."""
    return _ONE_THREAD


def counting(progress: Progress | None, total: int) -> Callable[[int], None] | None:
    """Turn reports of finished fits into reports of how far the whole has come."""
    if progress is None:
        return None
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done = min(total, done + count)
        progress(done, total)

    advance(0)
    return advance


def derive_seed(*identity: object) -> int:
    """A seed that depends on what a piece of work is, and not on when it runs."""
    text = "\x1f".join(map(str, identity))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest(), "little")


def seed_from(random_state: Any) -> int:
    """A seed from a `random_state` as scikit-learn understands it."""
    return int(check_random_state(random_state).randint(2**31))


def choose_workers(jobs: int | None, scheduler: str | None) -> "int | Cluster":
    """The cluster at an address if there is one, and else a number of cores."""
    return count_workers(jobs) if scheduler is None else Cluster.at(scheduler)


def count_workers(jobs: int | None) -> int:
    """The number of workers for `jobs`: None and -1 are all cores, -2 all but one."""
    if jobs == 0:
        raise InputError("The number of jobs is 0. Give 1 or more, or -1 for all cores.")
    jobs = -1 if jobs is None else jobs
    return jobs if jobs > 0 else max(1, int(cpu_count()) + 1 + jobs)


def spread(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: Workers, *, apart: bool = False
) -> Generator[Result]:
    """Yield `work(task)` for each task, in order.

    Kernels release the GIL, so threads serve, and the data is never copied. Work that is mostly
    Python runs `apart`, in processes.
    """
    if isinstance(jobs, Cluster):
        return jobs.spread(partial(_on_one_thread, work), tasks)
    if (workers := count_workers(jobs)) == 1:
        return (work(task) for task in tasks)
    return _in_processes(work, tasks, workers) if apart else _in_threads(work, tasks, workers)


def _in_threads(
    work: Callable[[Task], Result], tasks: Iterable[Task], workers: int
) -> Generator[Result]:
    with ThreadPoolExecutor(workers) as pool:
        yield from in_order(lambda task: pool.submit(work, task), tasks, _AHEAD * workers)


def _in_processes(
    work: Callable[[Task], Result], tasks: Iterable[Task], workers: int
) -> Generator[Result]:
    pool = loky.ProcessPoolExecutor(workers, initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield from in_order(partial(pool.submit, _on_one_thread, work), tasks, _AHEAD * workers)
    except loky.BrokenProcessPool as error:
        raise OSError(KILLED) from error
    finally:
        pool.shutdown(kill_workers=True)


def _on_one_thread(work: Callable[[Task], Result], task: Task) -> Result:
    with one_thread():
        return work(task)


def _end_with(parent: int) -> None:
    """A worker must not outlive a run that was killed, and write beside the one that resumes it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
