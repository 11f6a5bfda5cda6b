"""What the report of a transferability assessment says, and in what order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.evaluation.ranking import Ranking, format_score
from rangecast.report import transfer_tables as tables
from rangecast.report.model_parts import background_sentence, curve_pictures, terms_sheet
from rangecast.report.page import Picture, Sections, Sheet, facts_sheet, render_page

_MOST_NOTES = 8
_METHOD = (
    "Models were compared by non-random cross-validation, after Wenger & Olden (2012, Methods in "
    "Ecology and Evolution 3: 260-267). Scaling and the choice of terms were redone inside each "
    "training fold, and all models saw the same folds. Each fold stands for one independent data "
    "set, so the headline is the mean of the folds' scores. Mixed models predict from their fixed "
    "effects alone."
)


@dataclass(frozen=True)
class TransferPage:
    """The parts of an assessment as tables. The first of the `rankings` is the headline."""

    sites: Sites
    rankings: Sequence[Ranking]
    fold_scores: pd.DataFrame
    folds: pd.DataFrame
    curves: pd.DataFrame
    coefficients: pd.DataFrame
    statistics: Mapping[str, Mapping[str, Any]]
    notes: pd.DataFrame

    def findings(self) -> list[str]:
        """The answer in plain sentences."""
        return self.rankings[0].findings() + self._calibration() + background_sentence(self.sites)

    def sheets(self) -> list[Sheet]:
        """The tables for the terminal."""
        headline = self.rankings[0]
        sheets = [
            tables.headline_sheet(headline),
            tables.pooled_sheet(headline),
            tables.drop_sheet(headline),
            *map(tables.other_metric_sheet, self.rankings[1:]),
            *self._fold_sheets([headline.design]),
            self._notes_sheet(),
        ]
        return [sheet for sheet in sheets if sheet is not None]

    def pictures(self) -> dict[str, Picture]:
        """The figures that this run has the data for."""
        from rangecast.report import transfer_figures as draw

        headline = self.rankings[0]
        scores = tables.wide_scores(headline, "headline")
        models = list(scores.index)
        transfer = [design for design, kind in headline.kinds.items() if kind == "transfer"]
        pictures = {}
        if scores.notna().any(axis=None):
            pictures["scores"] = Picture(
                draw.score_figure(scores, headline.metric.title),
                "Each model's score under each design. A model that worsens steeply "
                "fits local detail which does not hold elsewhere.",
            )
        if "x" in self.folds and (mapped := [d for d in transfer if d != "test"]):
            pictures["folds"] = Picture(
                draw.fold_map(self.folds, mapped, self.sites.geographic),
                "The sites, coloured by the fold in which they are held out.",
            )
        means = self._means[self._means["design"].isin(transfer or [str(headline.design)])]
        if means["predicted_mean"].notna().any() and not self.sites.background:
            pictures["fold_means"] = Picture(
                draw.fold_means_figure(means, models, self._mean_name),
                f"Predicted against observed {self._mean_name}, a point for each held-out fold. "
                "Points off the line are errors between regions, which AUC within folds cannot see."
                if self.sites.family == "binomial"
                else "The mean prediction against the observed mean in each held-out fold.",
            )
        return pictures | curve_pictures(self.curves, models, self.sites)

    def html(self) -> str:
        """The whole page."""
        headline, pictures = self.rankings[0], self.pictures()
        transfer = [design for design, kind in headline.kinds.items() if kind == "transfer"]
        parts: Sections = {
            "Scores": [
                tables.headline_sheet(headline),
                pictures.get("scores"),
                tables.drop_sheet(headline),
                tables.pooled_sheet(headline),
                *map(tables.other_metric_sheet, self.rankings[1:]),
            ],
            "Folds": [
                pictures.get("folds"),
                pictures.get("fold_means"),
                *self._fold_sheets(transfer or [headline.design]),
            ],
            "Responses": [
                pictures.get("response_curves"),
                pictures.get("partial_dependence"),
                *self._coefficient_sheets(),
            ],
            "Data and method": [
                facts_sheet("What was read", self.sites.summary()),
                self._notes_sheet(),
                _METHOD,
            ],
        }
        return render_page("Transferability assessment", self.findings(), parts)

    @cached_property
    def _means(self) -> pd.DataFrame:
        return tables.fold_means(self.fold_scores)

    @property
    def _mean_name(self) -> str:
        return "prevalence" if self.sites.family == "binomial" else "mean"

    def _calibration(self) -> list[str]:
        headline = self.rankings[0]
        if headline.design is None or not (winners := headline.winners(headline.design)):
            return []
        skills = [
            ranking.column(headline.design)[winners[0]]
            for ranking in self.rankings
            if ranking.metric.name == "brier_skill"
        ]
        if not skills or not skills[0] <= -5e-4:
            return []
        return [
            f"The Brier skill of {winners[0]} is {format_score(skills[0])}: in a held-out fold its "
            "probabilities are worse than the training prevalence, so do not rely on them."
        ]

    def _fold_sheets(self, designs: Sequence[str | None]) -> list[Sheet]:
        if self.sites.background:
            return []
        return [
            tables.fold_means_sheet(self._means, design, self._mean_name)
            for design in designs
            if design is not None and "pooled" not in set(self.rankings[0].column(design, "basis"))
        ]

    def _coefficient_sheets(self) -> list[Sheet]:
        return [
            terms_sheet(model, self.coefficients.set_index("model").loc[[model]], statistics)
            for model, statistics in self.statistics.items()
            if "formula" in statistics
        ]

    def _notes_sheet(self) -> Sheet | None:
        if self.notes.empty:
            return None
        models = self.notes.groupby("note", sort=False)
        lines = [
            (note, ", ".join(f"{row.model} ({row.fits} of {row.of})" for row in own.itertuples()))
            for note, own in models
        ]
        rest = len(lines) - _MOST_NOTES
        cells = pd.DataFrame(lines[:_MOST_NOTES], columns=["note", "model (fits)"])
        footnotes = [f"{rest} more notes are in notes.csv."] if rest > 0 else []
        return Sheet("Notes from the fits", cells, footnotes, text_columns=2)
