"""Where finished windows wait until their maps are put together.

Each window is one file, written by whichever worker drew it. So any number of models can share
one reading of the layers, and a run that is cut off goes on from the windows that it has.
"""

import json
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rangecast.arrays import Array
from rangecast.storage.files import scratch_prefix, whole_file
from rangecast.storage.run_folder import read_json

_SCHEMA = pa.schema([("bytes", pa.uint8())])
_PLAN = "plan.json"


@dataclass(frozen=True)
class Spool:
    """A folder of windows, each with the same list of arrays for the maps in `plan`."""

    folder: Path
    plan: tuple[str, ...]

    @classmethod
    def open(cls, beside: Path, wanted: Sequence[str], known: Sequence[str]) -> "Spool":
        """An earlier spool that holds the wanted maps and only known ones, or else a new one."""
        prefix = scratch_prefix(beside)
        for path in sorted(beside.parent.glob(f"{prefix}*/{_PLAN}")):
            plan = read_json(path).get("maps", [])
            if set(wanted) <= set(plan) <= set(known):
                return cls(path.parent, tuple(plan))
            shutil.rmtree(path.parent)
        folder = beside.with_name(prefix + secrets.token_hex(4))
        with whole_file(folder / _PLAN) as partial:
            partial.write_text(json.dumps({"maps": list(wanted)}))
        return cls(folder, tuple(wanted))

    def has(self, window: int) -> bool:
        """Whether a window is finished. A machine that crashes can leave a file without its end."""
        try:
            with self._opened(window):
                return True
        except (FileNotFoundError, pa.ArrowInvalid):
            return False

    def write(self, window: int, arrays: Iterable[Array]) -> None:
        """Store a window's arrays one by one, so that they are never all in memory."""
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with (
            whole_file(self._path(window)) as partial,
            pa.OSFile(str(partial), "wb") as file,
            pa.ipc.new_file(file, _SCHEMA, options=options) as writer,
        ):
            for array in arrays:
                writer.write(pa.record_batch([array.ravel().view(np.uint8)], schema=_SCHEMA))

    def read(self, window: int, position: int, dtype: type) -> Array:
        """One of a window's arrays, flat."""
        with self._opened(window) as reader:
            return _flat(reader.get_batch(position), dtype)

    def read_from(self, window: int, start: int, dtype: type) -> list[Array]:
        """All of a window's arrays from one on."""
        with self._opened(window) as reader:
            positions = range(start, reader.num_record_batches)
            return [_flat(reader.get_batch(position), dtype) for position in positions]

    @contextmanager
    def _opened(self, window: int) -> Iterator[Any]:
        with pa.OSFile(str(self._path(window))) as file:
            yield pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))

    def _path(self, window: int) -> Path:
        return self.folder / f"{window}.arrow"


def _flat(batch: pa.RecordBatch, dtype: type) -> Array:
    return np.asarray(batch.column(0).to_numpy().view(dtype))
