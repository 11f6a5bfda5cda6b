"""The result of `fit`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rangecast.arrays import Floats
from rangecast.data.formats import Source
from rangecast.data.sites import Sites
from rangecast.evaluation.curves import response_curves
from rangecast.evaluation.fitting import fit_statistics
from rangecast.report.fit_page import FitPage
from rangecast.storage.model_file import FittedModel
from rangecast.storage.run_folder import Run
from rangecast.workflows.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A model fitted to all the sites.

    Attributes
    ----------
    sites : Sites
    model : FittedModel
        What `load` gives back from the model file. Its `estimator` is the fitted estimator.
    """

    sites: Sites
    model: FittedModel
    _run: Run

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def predict(self, table: Source) -> Floats:
        """A prediction for each row, with columns matched by name. A row with a gap gets NaN."""
        return self.model.predict(table)

    @property
    def succeeded(self) -> bool:
        """Always true: a fit that fails raises its error."""
        return True

    def headline(self) -> dict[str, Any]:
        """The model that was fitted."""
        return {"model": self.model.label}

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Response curves and partial dependence."""
        curves = response_curves(
            self.model.estimator, self.sites.predictors[list(self.model.schema.names)]
        )
        curves.insert(0, "model", self.model.label)
        return curves

    @property
    def terms(self) -> pd.DataFrame:
        """The coefficients, smooths or features of a model that has them."""
        estimator = self.model.estimator
        return (
            estimator.summary().rename_axis("term").reset_index()
            if hasattr(estimator, "summary")
            else pd.DataFrame()
        )

    def _tables(self) -> dict[str, pd.DataFrame | Iterable[pd.DataFrame]]:
        return {"curves.csv": self.curves, "coefficients.csv": self.terms}

    def _write_files(self, folder: Path) -> None:
        self.model.save(folder / "model.rangecast")

    def _page(self) -> FitPage:
        return FitPage(
            self.sites, self.model, self.curves, self.terms, fit_statistics(self.model.estimator)
        )
