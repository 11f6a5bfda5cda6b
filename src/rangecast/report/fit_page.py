"""What the report of a fitted model says, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.evaluation.ranking import format_score
from rangecast.report.model_parts import background_sentence, curve_pictures, terms_sheet
from rangecast.report.page import Picture, Sections, Sheet, facts_sheet, render_page
from rangecast.report.transfer_page import TransferPage
from rangecast.report.transfer_tables import headline_sheet
from rangecast.storage.fitted_model import FittedModel

SELECTED = "selected"
_MOST_CANDIDATES = 60


@dataclass(frozen=True)
class FitPage:
    """The parts of a final model, with its `validation` and the table of any `selection`."""

    sites: Sites
    model: FittedModel
    curves: pd.DataFrame
    terms: pd.DataFrame
    statistics: Mapping[str, Any]
    validation: TransferPage | None
    selection: pd.DataFrame

    def findings(self) -> list[str]:
        """The answer in plain sentences."""
        sentences = [
            f"{self.model.label} was fitted to all {len(self.sites):,} sites, and predicts "
            f"{self.model.quantity}.",
            *self._expectation(),
            *(f"Note: {note}." for note in getattr(self.model.estimator, "notes_", ())),
        ]
        return sentences + background_sentence(self.sites)

    def sheets(self) -> list[Sheet]:
        """The tables for the terminal."""
        scores = [headline_sheet(self.validation.rankings[0])] if self.validation else []
        return [*self._selection_sheets(), *scores] or self._terms_sheets()

    def pictures(self) -> dict[str, Picture]:
        """The response curves, and the figures of any validation."""
        return (self.validation.pictures() if self.validation else {}) | self._curve_pictures()

    def html(self) -> str:
        """The whole page."""
        ranges = {
            name: ", ".join(row["categories"]) or f"{row['min']:.6g} to {row['max']:.6g}"
            for name, row in self.model.predictors.iterrows()
        }
        validation = self.validation.sections() if self.validation else {}
        sections: Sections = {"Selection": [*self._selection_sheets()], **validation}
        sections["Responses"] = [*self._curve_pictures().values(), *self._terms_sheets()]
        data = sections.pop("Data and method", [facts_sheet("What was read", self.sites.summary())])
        sections["Data and method"] = [facts_sheet("The predictors in training", ranges), *data]
        return render_page("Fitted model", self.findings(), sections)

    def _expectation(self) -> list[str]:
        if self.validation is None:
            return [
                "It has not been tested. To learn how it does elsewhere, give --design bands:5."
            ]
        ranking = self.validation.rankings[0]
        if ranking.design is None or self.selection.empty:
            return ranking.findings()
        scores, low, high, note = (
            ranking.column(ranking.design, v) for v in ("headline", "low", "high", "note")
        )
        chosen = (
            f"It was chosen among {len(self.selection):,} candidates by {ranking.metric.title} "
            f"under {ranking.design}."
        )
        if pd.isna(scores[SELECTED]):
            return [
                chosen,
                f"The choice could not be validated, so its score is flattered: {note[SELECTED]}.",
            ]
        leader = scores[ranking.ranks(ranking.design).drop(SELECTED).idxmin()]
        return [
            chosen,
            f"Expect {ranking.metric.title} {format_score(scores[SELECTED])} (95% interval "
            f"{format_score(low[SELECTED])} to {format_score(high[SELECTED])}). That is the "
            "score of the whole procedure on folds that took no part in the choice. The best "
            f"candidate's own score, {format_score(leader)}, is flattered by having won.",
        ]

    def _selection_sheets(self) -> list[Sheet]:
        if self.selection.empty:
            return []
        table = (
            self.selection.drop(columns=["best_set"])
            .dropna(axis=1, how="all")
            .head(_MOST_CANDIDATES)
        )
        cells = table[["candidate", "reason"]].join(table.select_dtypes("number").map(format_score))
        if "parameters" in table:
            cells["parameters"] = table["parameters"].map("{:,.0f}".format)
        rest = len(self.selection) - len(table)
        footnotes = [f"{rest:,} more are in selection.csv."] if rest else []
        return [Sheet("Why each candidate fell out", cells, footnotes, text_columns=2)]

    def _terms_sheets(self) -> list[Sheet]:
        return (
            [terms_sheet(self.model.label, self.terms, self.statistics)] if len(self.terms) else []
        )

    def _curve_pictures(self) -> dict[str, Picture]:
        return curve_pictures(self.curves, [self.model.label], self.sites)
