"""The result of `assess`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.evaluation.fitting import fit_statistics
from rangecast.evaluation.listings import site_folds, site_predictions
from rangecast.evaluation.loop import Results
from rangecast.evaluation.plan import Draw
from rangecast.evaluation.ranking import Ranking
from rangecast.report import transfer_tables
from rangecast.report.transfer_page import TransferPage
from rangecast.settings import check_choice
from rangecast.storage.run_folder import Run
from rangecast.workflows.result import Result, stacked


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result):
    """How each model did under each design.

    Attributes
    ----------
    sites : Sites
        The sites that were used. `sites.dropped` lists the other rows.
    scores : DataFrame
        A row for each model, design and metric.
    fold_scores : DataFrame
        A row for each model, design, repeat and fold.
    """

    sites: Sites
    scores: pd.DataFrame
    fold_scores: pd.DataFrame
    _rankings: Sequence[Ranking]
    _draws: Mapping[str, Sequence[Draw]]
    _results: Results
    _run: Run

    def __repr__(self) -> str:
        return "\n".join([self.table().to_string(float_format="{:.3f}".format), *self.findings])

    def table(self, metric: str | None = None, *, pooled: bool = False) -> pd.DataFrame:
        """Table 1 of the paper: a row a model, a column a design.

        Cells are means of folds, or pooled scores where folds are too small to be scored alone.
        A forest's in-sample cell is its out-of-bag score.
        """
        rankings = {ranking.metric.name: ranking for ranking in self._rankings}
        check_choice("metric", metric or next(iter(rankings)), rankings)
        ranking = rankings[metric] if metric else self._rankings[0]
        return transfer_tables.wide_scores(ranking, "pooled" if pooled else "headline")

    @property
    def best(self) -> str | None:
        """The model that ranks first under the deciding design, if any has a score."""
        ranking = self._rankings[0]
        return next(iter(ranking.winners(ranking.design)), None) if ranking.design else None

    @property
    def succeeded(self) -> bool:
        """Whether any model could be fitted."""
        return bool(self.models)

    def headline(self) -> dict[str, Any]:
        """The best model with its score, and what that was measured on."""
        ranking = self._rankings[0]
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
        return self._rankings[0].drops()

    @property
    def folds(self) -> pd.DataFrame:
        """The fold of each site in each design."""
        return site_folds(self.sites, self._draws)

    @property
    def predictions(self) -> pd.DataFrame:
        """Every held-out prediction."""
        return pd.concat(site_predictions(self.sites, self._results.trials), ignore_index=True)

    @property
    def models(self) -> dict[str, Any]:
        """Each model, fitted to all the sites."""
        return self._results.fitted

    @property
    def curves(self) -> pd.DataFrame:
        """Response curves and partial dependence of the models fitted to all the sites."""
        return stacked(self._results.curves, "model")

    @property
    def coefficients(self) -> pd.DataFrame:
        """The coefficients of the linear models fitted to all the sites."""
        linear = {label: m for label, m in self.models.items() if hasattr(m, "formula_")}
        tables = {
            label: model.summary().reset_index(names="term") for label, model in linear.items()
        }
        return stacked(tables, "model")

    @property
    def notes(self) -> pd.DataFrame:
        """What the fits had to say, such as perfect separation, and how many said it."""
        rows = [
            (model, note, count, self._results.fits[model])
            for (model, note), count in self._results.notes.items()
        ]
        return pd.DataFrame(rows, columns=["model", "note", "fits", "of"])

    def _tables(self) -> dict[str, pd.DataFrame | Iterable[pd.DataFrame]]:
        return {
            "scores.csv": self.scores,
            "fold_scores.csv": self.fold_scores,
            "folds.csv": self.folds,
            "predictions.csv": site_predictions(self.sites, self._results.trials),
            "coefficients.csv": self.coefficients,
            "curves.csv": self.curves,
            "notes.csv": self.notes,
        }

    def _page(self) -> TransferPage:
        first_draws = {design: drawn[:1] for design, drawn in self._draws.items()}
        return TransferPage(
            self.sites,
            self._rankings,
            self.fold_scores,
            site_folds(self.sites, first_draws),
            self.curves,
            self.coefficients,
            {label: fit_statistics(model) for label, model in self.models.items()},
            self.notes,
        )
