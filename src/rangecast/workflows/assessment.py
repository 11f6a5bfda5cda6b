"""The result of `assess`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.evaluation.comparison import Comparison
from rangecast.evaluation.listings import site_folds, site_predictions
from rangecast.folds.audit import Audit
from rangecast.report import transfer_tables
from rangecast.report.transfer_page import TransferPage
from rangecast.settings import check_choice
from rangecast.storage.run_folder import Run
from rangecast.workflows.result import Result, stacked

_TABLES = (
    "scores",
    "fold_scores",
    "differences",
    "importance",
    "calibration",
    "by_distance",
    "complexity",
    "nulls",
    "notes",
)


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result):
    """How each model did under each design. Each table is also a CSV file of the same name.

    Attributes
    ----------
    sites : Sites
        The sites that were used. `sites.dropped` lists the other rows.
    audit : Audit
        What the folds hold and cover, and which design suits the target.
    scores : DataFrame
        A row for each model, design and metric.
    fold_scores : DataFrame
        A row for each model, design, repeat and fold.
    differences : DataFrame
        The difference between each pair of models, with its 95% interval.
    importance, calibration : DataFrame
        The loss of score when a predictor is shuffled, and predicted against observed, in the
        folds of the deciding design.
    by_distance, complexity : DataFrame
        The score against distance from the training sites, and against a setting that varies.
    nulls, notes : DataFrame
        Each model against its null models, and what the fits had to say.
    """

    sites: Sites
    audit: Audit
    _comparison: Comparison
    _run: Run

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in _TABLES:
            raise AttributeError(f"Assessment has no attribute {name!r}")
        return getattr(self._comparison, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_TABLES]

    def __repr__(self) -> str:
        return "\n".join([self.table().to_string(float_format="{:.3f}".format), *self.findings])

    def table(self, metric: str | None = None, *, pooled: bool = False) -> pd.DataFrame:
        """Table 1 of the paper: a row a model, a column a design.

        Cells are means of folds, or pooled scores where folds are too small to be scored alone.
        A forest's in-sample cell is its out-of-bag score.
        """
        rankings = {ranking.metric.name: ranking for ranking in self._comparison.rankings}
        metric = metric or next(iter(rankings))
        check_choice("metric", metric, rankings)
        return transfer_tables.wide_scores(rankings[metric], "pooled" if pooled else "headline")

    @property
    def best(self) -> str | None:
        """The model that ranks first under the deciding design, if any has a score."""
        return self._comparison.rankings[0].best

    @property
    def succeeded(self) -> bool:
        """Whether any model could be fitted."""
        return bool(self.models)

    def headline(self) -> dict[str, Any]:
        """The best model with its score, and what that was measured on."""
        ranking = self._comparison.rankings[0]
        if self.best is None or ranking.design is None:
            return {"message": self.findings[0]}
        score = ranking.column(ranking.design)[self.best]
        return {
            "best": self.best,
            "design": ranking.design,
            "metric": ranking.metric.name,
            "score": score,
        }

    @property
    def drops(self) -> pd.DataFrame:
        """Each model's loss from random to non-random validation, and its change of rank."""
        return self._comparison.rankings[0].drops()

    @property
    def folds(self) -> pd.DataFrame:
        """The fold of each site in each design."""
        return site_folds(self.sites, self._comparison.protocol.draws)

    @property
    def predictions(self) -> pd.DataFrame:
        """Every held-out prediction."""
        return pd.concat(
            site_predictions(self.sites, self._comparison.results.trials), ignore_index=True
        )

    @property
    def models(self) -> dict[str, Any]:
        """Each model, fitted to all the sites."""
        return self._comparison.results.fitted

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Response curves and partial dependence of the models fitted to all the sites."""
        return stacked(self._comparison.results.curves, "model")

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The coefficients of the linear models fitted to all the sites."""
        linear = {
            label: model for label, model in self.models.items() if hasattr(model, "formula_")
        }
        return stacked(
            {label: model.summary().reset_index(names="term") for label, model in linear.items()},
            "model",
        )

    def _tables(self) -> dict[str, pd.DataFrame | Iterable[pd.DataFrame]]:
        tables = {
            f"{name}.csv": getattr(self, name)
            for name in (*_TABLES, "folds", "coefficients", "curves")
        }
        filled = {name: table for name, table in tables.items() if len(table)}
        return (
            filled
            | self.audit.tables()
            | {"predictions.csv": site_predictions(self.sites, self._comparison.results.trials)}
        )

    def _make_page(self) -> TransferPage:
        return TransferPage(self._comparison, self.audit, self.curves, self.coefficients)
