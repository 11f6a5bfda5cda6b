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
from rangecast.report.answer import SCORE
from rangecast.report.fit_page import SELECTED, FitPage
from rangecast.report.transfer_page import TransferPage
from rangecast.storage.fitted_model import FittedModel
from rangecast.storage.run_folder import MODEL, Run
from rangecast.workflows.assessment import Assessment
from rangecast.workflows.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A model fitted to all the sites.

    Attributes
    ----------
    sites : Sites
    model : FittedModel
        What `load` gives back from the model file. Its `estimator` is the fitted estimator.
    assessment : Assessment or None
        The scores of the candidates and, as the model "selected", of the choice among them.
    selection : DataFrame
        Why each candidate fell out. Empty if there was no choice to make.
    """

    sites: Sites
    model: FittedModel
    assessment: Assessment | None
    selection: pd.DataFrame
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
        """The model that was fitted, and any score to expect of it or why that is missing."""
        row = {"model": self.model.label, **self.model.validation}
        if pd.isna(row.get("score", 0)):
            row["message"] = " ".join(self._page.answer()[SCORE])
        return row

    @property
    def scores(self) -> pd.DataFrame:
        """The scores of any validation."""
        return self.assessment.scores if self.assessment else pd.DataFrame()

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
        scores = self.assessment._tables() if self.assessment else {}
        return scores | {
            "curves.csv": self.curves,
            "coefficients.csv": self.terms,
            "selection.csv": self.selection,
        }

    def _write_files(self, folder: Path) -> None:
        self.model.save(folder / MODEL)

    def _make_page(self) -> FitPage:
        validation = None
        if self.assessment:
            comparison = self.assessment._comparison
            # Forward selection tries far more sets of predictors than a figure can show.
            shown = (
                list(self.selection["candidate"][self.selection["best_set"].notna()])
                if len(self.selection)
                else []
            )
            if shown and len(shown) + 1 < len(comparison.models):
                comparison = comparison.only([*shown, SELECTED])
            validation = TransferPage(
                comparison, self.assessment.audit, pd.DataFrame(), pd.DataFrame()
            )
        statistics = fit_statistics(self.model.estimator)
        return FitPage(
            self.sites, self.model, self.curves, self.terms, statistics, validation, self.selection,
            self._run.settings,
        )  # fmt: skip
