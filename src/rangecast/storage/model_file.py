"""The fitted model that a user keeps, and its file."""

import json
import os
import zipfile
import zlib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Array, Floats
from rangecast.data.formats import Source, read_table
from rangecast.data.records import predictor_values
from rangecast.data.sites import Sites
from rangecast.data.tables import Table, matching_names
from rangecast.errors import InputError, listed
from rangecast.evaluation.fitting import encoded_rows, predict_response
from rangecast.models.predictors import UNSEEN, Predictors
from rangecast.storage.encoding import decode, encode
from rangecast.storage.files import whole_file
from rangecast.version import __version__

FORMAT = 1
MOST_BYTES = 32 * 2**30
_INDEX = "model.json"


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """A fitted estimator with what is needed to use it elsewhere. `fit` and `load` return one.

    Attributes
    ----------
    label : str
    estimator : estimator
    family : str
    background : bool
        Whether it was fitted against background, so that it predicts suitability, not probability.
    schema : Predictors
        The predictors' names and categories.
    X, y : ndarray
        The training rows, with categories as positions, but without their coordinates.
    """

    label: str
    estimator: Any
    family: str
    background: bool
    schema: Predictors
    X: Floats
    y: Floats
    validation: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, label: str, estimator: Any, sites: Sites) -> "FittedModel":
        """Wrap an estimator that was fitted to these sites."""
        schema, rows = encoded_rows(sites)
        return cls(label, estimator, sites.family, sites.background, schema, rows.X, rows.y)

    def __repr__(self) -> str:
        return f"{self.label}, fitted to {len(self.y):,} sites\n{self.predictors}"

    @property
    def quantity(self) -> str:
        """What a prediction is."""
        if self.family != "binomial":
            return "expected response"
        return "suitability" if self.background else "probability of presence"

    @property
    def predictors(self) -> pd.DataFrame:
        """Each predictor's type, and its range or categories in training."""
        rows = [
            ("categorical", np.nan, np.nan, known) if known else ("continuous", min(v), max(v), ())
            for known, v in zip(
                self.schema.categories, np.quantile(self.X, [0, 1], axis=0).T, strict=True
            )
        ]
        return pd.DataFrame(rows, self.schema.names, ["type", "min", "max", "categories"])

    def predict(self, table: Source) -> Floats:
        """A prediction for each row, with columns matched by name. A row with a gap gets NaN."""
        if isinstance(table, pd.DataFrame) and table.empty:
            return np.empty(0)
        return self.predict_rows(read_table(table, self.schema.names))[0]

    def predict_rows(self, table: Table) -> tuple[Floats, pd.Series]:
        """Each row's prediction, and a note if it has a gap or lies outside the training data."""
        if missing := [name for name in self.schema.names if not matching_names(name, table.names)]:
            raise InputError(
                f"The model needs the predictors {listed(missing, 40)}, but {table.origin} has "
                f"only: {listed(table.all_names, 40)}. Add or rename those columns."
            )
        columns = {
            name: predictor_values(table.column(name, "a predictor"), known is not None)
            for name, known in zip(self.schema.names, self.schema.categories, strict=True)
        }
        predictors = pd.DataFrame(columns)
        gaps = predictors.isna()
        complete = ~gaps.any(axis=1).to_numpy()
        predicted, faults = np.full(len(predictors), np.nan), gaps.add_prefix("missing ")
        if complete.any():
            predicted[complete] = predict_response(self.estimator, predictors[complete])
            encoded = self.schema.encode(predictors[complete], self.label)
            for (name, row), values in zip(self.predictors.iterrows(), encoded.T, strict=True):
                novel = np.zeros(len(complete), dtype=bool)
                novel[complete] = (
                    values == UNSEEN
                    if row["categories"]
                    else (values < row["min"]) | (values > row["max"])
                )
                faults[
                    f"new category of {name}"
                    if row["categories"]
                    else f"{name} outside the training range"
                ] = novel
        return predicted, _joined(faults)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the model file: a zip of JSON and NumPy arrays, with no pickle."""
        arrays: list[Array] = []
        index = {
            "format": FORMAT,
            "rangecast": __version__,
            "model": {part.name: encode(getattr(self, part.name), arrays) for part in fields(self)},
            "arrays": len(arrays),
        }
        with (
            whole_file(Path(path)) as partial,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            with archive.open(_INDEX, "w") as file:
                file.write(json.dumps(index, allow_nan=False).encode())
            for position, array in enumerate(arrays):
                with archive.open(f"arrays/{position}.npy", "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, array, allow_pickle=False)
        return Path(path)


def load(path: str | os.PathLike[str]) -> FittedModel:
    """Open a model file, or the one in a run's folder. Opening runs no code of the file's."""
    path = Path(path, "model.rangecast") if Path(path).is_dir() else Path(path)
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise InputError(_foreign(path))
        with zipfile.ZipFile(path) as archive:
            index = _read_index(archive, path)
            arrays = [
                np.lib.format.read_array(archive.open(f"arrays/{position}.npy"), allow_pickle=False)
                for position in range(index["arrays"])
            ]
        return FittedModel(**{name: decode(part, arrays) for name, part in index["model"].items()})
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{path} is cut off or damaged ({error}). Copy it again, or fit the model again."
        ) from error


def _read_index(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    if _INDEX not in archive.namelist():
        raise InputError(_foreign(path))
    if (size := sum(member.file_size for member in archive.infolist())) > MOST_BYTES:
        raise InputError(
            f"{path} unpacks to {size / 2**30:,.0f} GB; a model file holds at most 32."
        )
    index = dict(json.loads(archive.read(_INDEX)))
    if "rangecast" not in index:
        raise InputError(_foreign(path))
    if index["format"] > FORMAT:
        raise InputError(
            f"{path} has format {index['format']}, from rangecast {index['rangecast']}, but this "
            f"is rangecast {__version__}, which reads format {FORMAT}. Upgrade rangecast."
        )
    return index


def _foreign(path: Path) -> str:
    return f"{path} is not a rangecast model. Give the model.rangecast that `rangecast fit` wrote."


def _joined(faults: pd.DataFrame) -> pd.Series:
    """For each row, the names of its true columns. Rows with the same ones share the work."""
    faults = faults.loc[:, faults.any()]
    if faults.empty:
        return pd.Series("", faults.index)
    kinds = faults.groupby(list(faults), sort=False).ngroup()
    texts = ["; ".join(faults.columns[row]) for row in faults[~kinds.duplicated()].to_numpy()]
    return pd.Series(pd.array(texts, dtype="str").take(kinds.to_numpy()))
