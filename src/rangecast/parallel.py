"""The one place where work is spread over cores, and where each piece gets its seed."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from rangecast.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")


Progress = Callable[[int, int], None]
"""Called with the number of fits done and the number in all."""

_limits = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the linear algebra libraries to one thread. Nested uses leave that to the outermost."""
    if not _limits.acquire(blocking=False):
        yield
        return
    try:
        with threadpool_limits(1):
            yield
    finally:
        _limits.release()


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


def count_workers(jobs: int | None) -> int:
    """The number of workers for `jobs`: None and -1 are all cores, -2 all but one."""
    if jobs == 0:
        raise InputError("The number of jobs is 0. Give 1 or more, or -1 for all cores.")
    jobs = -1 if jobs is None else jobs
    return jobs if jobs > 0 else max(1, int(cpu_count()) + 1 + jobs)


def spread(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int | None
) -> Iterator[Result]:
    """Yield `work(task)` for each task, in order.

    Kernels release the GIL, so threads serve, and the data is never copied.
    """
    workers = count_workers(jobs)
    if workers == 1:
        return map(work, tasks)
    pool = Parallel(workers, prefer="threads", return_as="generator", batch_size=1)
    results: Iterator[Result] = pool(delayed(work)(task) for task in tasks)
    return results
