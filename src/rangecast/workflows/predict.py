"""Predicting with a fitted model."""

import os
from pathlib import Path

import pandas as pd

from rangecast.data.formats import Source, read_table
from rangecast.errors import InputError
from rangecast.storage.files import whole_file, write_csv
from rangecast.storage.fitted_model import FittedModel, load

NOTE = "prediction_note"


def predict_table(
    model: FittedModel | str | os.PathLike[str],
    table: Source,
    *,
    sheet: str | None = None,
    clamp: bool | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """The same rows in the same order, with a `prediction` column.

    If any row has a gap, a new category or a value outside the training range, the column
    `prediction_note` says so. A different file at `out` is replaced only with `overwrite`.
    """
    fitted = model if isinstance(model, FittedModel) else load(model)
    rows = read_table(table, fitted.schema.names, sheet)
    if taken := {"prediction", NOTE} & set(rows.names):
        raise InputError(f"{rows.origin} has a column {min(taken)!r} already. Rename it.")
    if out is not None and Path(out).is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a .csv file.")
    if out is not None and Path(out).suffix.lower() != ".csv":
        raise InputError(f"Predictions for a table are written as CSV, so end {out} in .csv.")
    predicted, notes = fitted.predict_rows(rows, clamp)
    result = rows.cells.assign(prediction=predicted)
    if (notes != "").any():
        result[NOTE] = notes
    if isinstance(table, pd.DataFrame):
        result.index = table.index
    if out is not None:
        with whole_file(Path(out), overwrite) as partial:
            write_csv(partial, result)
    return result
