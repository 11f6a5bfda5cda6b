"""Running the same work on a Dask cluster."""

import pickle
import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from rangecast.errors import InputError, listed
from rangecast.version import __version__

KILLED = (
    "A worker was killed, perhaps for want of memory. Finished results are kept: run the same "
    "command again, with fewer jobs or more memory."
)
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_WORKERS = 600


def in_order(submit: Callable[[Any], Any], tasks: Iterable[Any], ahead: int) -> Iterator[Any]:
    """The results of futures in order. Few are under way at once, so memory stays flat."""
    tasks = iter(tasks)
    futures = deque(map(submit, islice(tasks, ahead)))
    try:
        while futures:
            result = futures[0].result()
            futures.popleft()
            futures.extend(map(submit, islice(tasks, 1)))
            yield result
    finally:
        for future in futures:
            future.cancel()


@dataclass(frozen=True)
class Cluster:
    """The workers of a Dask scheduler. If one dies, its tasks are run again by the others."""

    address: str

    @classmethod
    def at(cls, address: str) -> "Cluster":
        """Wait for a first worker. Refuse any of another release, whose results may differ."""
        cluster = cls(address)
        with cluster._client() as client:
            try:
                client.wait_for_workers(1, _SECONDS_FOR_WORKERS)
            except TimeoutError as error:
                raise InputError(
                    f"No worker joined {address} in ten minutes. Start some with `dask worker`."
                ) from error
            found = client.run(_release, on_error="return")
        if other := [worker for worker, release in found.items() if release != __version__]:
            raise InputError(
                f"The workers {listed(other, 3)} do not have rangecast {__version__}. Install it "
                "there, and start them again."
            )
        return cluster

    def require_files(self, paths: Iterable[Path]) -> None:
        """Refuse workers that do not see these files or folders."""
        paths = [path.absolute() for path in paths]
        with self._client() as client:
            for worker, unseen in client.run(_unseen, paths).items():
                if unseen:
                    raise InputError(
                        f"The worker {worker} cannot see {listed(unseen, 3)}. Keep layers, models "
                        "and --out on a disk that all workers share under the same path."
                    )

    def spread(self, work: Callable[[Any], Any], tasks: Iterable[Any]) -> Generator[Any]:
        """Yield `work(task)` for each task, in order."""
        import cloudpickle
        from distributed import KilledWorker

        with self._client() as client:
            # Sent once, and as a task, so that the scheduler can make it again if its worker dies.
            shared = client.submit(pickle.loads, cloudpickle.dumps(work), pure=False)

            def submit(task: Any) -> Any:
                # As bytes, since Dask would look inside lists and tuples for tasks of its own.
                key = f"rangecast-{secrets.token_hex(8)}"
                return client.submit(_call, shared, cloudpickle.dumps(task), key=key)

            try:
                yield from in_order(submit, tasks, max(64, 8 * sum(client.nthreads().values())))
            except KilledWorker as error:
                raise OSError(KILLED) from error

    def _client(self) -> Any:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError(
                "--scheduler needs Dask, which is not installed. Run: pip install distributed"
            ) from error
        try:
            return Client(self.address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self.address!r}. Give the address that "
                "`dask scheduler` printed, such as tcp://HOST:8786."
            ) from error


def _call(work: Callable[[Any], Any], task: bytes) -> Any:
    return work(pickle.loads(task))


def _release() -> str:
    return __version__


def _unseen(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not path.exists()]
