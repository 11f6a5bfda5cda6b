"""The result of `best_subsets`."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.errors import InputError, listed
from rangecast.mapping.geotiff import read_map
from rangecast.metrics import auc
from rangecast.report.subsets_page import SubsetsPage
from rangecast.selection.best_subsets import BestSubsets, Search
from rangecast.selection.runs import count_votes
from rangecast.storage.encoding import storable
from rangecast.storage.fitted_model import FittedModel
from rangecast.storage.run_folder import MODEL, Run
from rangecast.workflows.result import Result, stacked


@dataclass(frozen=True, eq=False, repr=False)
class Subsets(Result):
    """The runs of a model, the best subset of them, and their maps.

    Attributes
    ----------
    sites : Sites
    runs : DataFrame
        A row for each run, with its measures and the step at which it fell out.
    """

    sites: Sites
    runs: pd.DataFrame
    _label: str
    _procedure: BestSubsets
    _search: Search
    _maps: "TemporaryDirectory[str]"
    _run: Run

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    @property
    def succeeded(self) -> bool:
        """Whether any run was selected."""
        return bool(self.runs["selected"].any())

    def headline(self) -> dict[str, Any]:
        """How many runs were selected, and their mean measures."""
        selected = self.runs[self.runs["selected"]]
        means = selected[["omission", "commission", "area", "test_omission"]].mean()
        return {"selected": len(selected), **means, "message": self._search.shortfall}

    @cached_property
    def model(self) -> FittedModel:
        """The best subset, which predicts the share of its runs that vote for presence."""
        if not self.succeeded:
            raise InputError(f"There is no model. {self._search.shortfall}")
        records = self.sites.take(self.sites.sources != "test")
        estimator = self._procedure.keeping(self._search)
        return FittedModel.of(f"best subset of {self._label}", estimator, records)

    @property
    def models(self) -> dict[int, Any]:
        """The fitted runs, by their number in `runs`."""
        numbered = enumerate(self._search.runs, 1)
        return {number: run.model for number, run in numbered if run.model is not None}

    def map(self, name: str = "votes") -> Floats:
        """The map "votes", "all_runs" or "consensus", on the layers' grid, with NaN for no data."""
        if name not in self._map_files():
            raise InputError(
                f"There is no map {name!r}. This run made: {listed(self._map_files()) or 'none'}."
            )
        return read_map(self._map_files()[name])

    def votes(self, predictors: pd.DataFrame) -> pd.DataFrame:
        """For each row, the share of the `best_subset` and of `all_runs` that predict presence."""
        chosen = self.runs.set_index("run")["selected"][list(self.models)].to_numpy()
        weights = np.ones(len(predictors))
        everyone, best = count_votes(list(self.models.values()), predictors, weights, chosen)[:2]
        shares = {
            "best_subset": best / (chosen.sum() or np.nan),
            "all_runs": everyone / len(chosen),
        }
        return pd.DataFrame(shares, index=predictors.index)

    @property
    def composites(self) -> pd.DataFrame:
        """The best subset against all runs, taking at least half of the votes as presence."""
        if not self.models:
            return pd.DataFrame()
        sites, shares = self.sites, self.votes(self.sites.predictors).dropna(axis=1)
        weights = np.ones(len(sites)) if sites.weights is None else sites.weights
        test, present = sites.sources == "test", sites.response > 0
        rates = {
            "omission": (~test & present, shares < 0.5),
            "commission": (~test & ~present, shares >= 0.5),
            "test_omission": (test & present, shares < 0.5),
            "test_commission": (test & ~present, shares >= 0.5),
        }
        table = pd.DataFrame(
            {
                name: np.average(errors[rows], axis=0, weights=weights[rows])
                for name, (rows, errors) in rates.items()
                if rows.any()
            },
            index=shares.columns,
        )
        if "test_commission" in table:
            table["test_auc"] = [auc(present[test], shares[n][test], weights[test]) for n in shares]
        return table.rename_axis("composite")

    @property
    def rules(self) -> pd.DataFrame:
        """The rules of the selected GARP runs, in the order in which they apply."""
        chosen = {run: self.models[run] for run in self.runs["run"][self.runs["selected"]]}
        tables = {run: model.rules() for run, model in chosen.items() if hasattr(model, "rules")}
        return stacked(tables, "run")

    def _map_files(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(Path(self._maps.name).glob("*.tif"))}

    def _tables(self) -> dict[str, pd.DataFrame | Iterable[pd.DataFrame]]:
        return {"runs.csv": self.runs, "rules.csv": self.rules}

    def _write_files(self, folder: Path) -> None:
        for path in self._map_files().values():
            shutil.copyfile(path, folder / path.name)
        if self.succeeded and storable(self._procedure.estimator):
            self.model.save(folder / MODEL)

    def _make_page(self) -> SubsetsPage:
        return SubsetsPage(
            self.sites, self.runs, self.composites, self._label, self._procedure,
            self._search.choice, self._search.shortfall, self._map_files(),
        )  # fmt: skip
