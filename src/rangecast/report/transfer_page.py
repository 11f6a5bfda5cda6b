"""What the report of a transferability assessment says, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.errors import listed
from rangecast.evaluation.comparison import Comparison
from rangecast.evaluation.fitting import fit_statistics
from rangecast.evaluation.listings import site_folds
from rangecast.evaluation.procedures import CoordinatesOnly
from rangecast.evaluation.ranking import Ranking, format_score
from rangecast.folds.audit import Audit
from rangecast.report import transfer_tables as tables
from rangecast.report.audit_parts import audit_parts
from rangecast.report.model_parts import (
    background_sentence,
    curve_pictures,
    diagnostic_pictures,
    terms_sheet,
)
from rangecast.report.page import Picture, Sections, Sheet, facts_sheet, render_page

_MOST_NOTES = 8
_METHOD = (
    "Models were compared by non-random cross-validation, after Wenger & Olden (2012, Methods in "
    "Ecology and Evolution 3: 260-267). Scaling and the choice of terms were redone inside each "
    "training fold, and all models saw the same folds. Each fold stands for one independent data "
    "set, so the headline is the mean of the folds' scores. Mixed models predict from their fixed "
    "effects alone. Intervals come from 1,000 draws of a bootstrap over spatial blocks and folds, "
    "paired across models."
)


@dataclass(frozen=True)
class TransferPage:
    """The parts of an assessment. `curves` and `coefficients` are of the fits to all sites."""

    comparison: Comparison
    audit: Audit
    curves: pd.DataFrame
    coefficients: pd.DataFrame

    @property
    def sites(self) -> Sites:
        """The sites that were scored."""
        return self.comparison.protocol.sites

    @cached_property
    def rankings(self) -> list[Ranking]:
        """The models compared on each metric. The first is the headline."""
        return self.comparison.rankings

    def findings(self) -> list[str]:
        """The answer in plain sentences."""
        return [
            *self.rankings[0].findings(),
            *self._calibration(),
            *self._baselines(),
            *background_sentence(self.sites),
        ]

    def sheets(self) -> list[Sheet]:
        """The tables for the terminal."""
        headline = self.rankings[0]
        sheets = [
            tables.headline_sheet(headline),
            tables.pooled_sheet(headline),
            tables.interval_sheet(headline, self.comparison.differences),
            tables.drop_sheet(headline),
            tables.null_sheet(self.comparison.nulls),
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
        if self.sites.coordinates is not None and (mapped := [d for d in transfer if d != "test"]):
            folds = site_folds(
                self.sites, {d: self.comparison.protocol.draws[d][:1] for d in mapped}
            )
            pictures["folds"] = Picture(
                draw.fold_map(folds, mapped, self.sites.geographic),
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
        return (
            pictures
            | diagnostic_pictures(self.comparison)
            | curve_pictures(self.curves, models, self.sites)
        )

    def html(self) -> str:
        """The whole page."""
        return render_page("Transferability assessment", self.findings(), self.sections())

    def sections(self) -> Sections:
        """The page below its answer."""
        headline, pictures = self.rankings[0], self.pictures()
        transfer = [design for design, kind in headline.kinds.items() if kind == "transfer"]
        return {
            "Scores": [
                tables.headline_sheet(headline),
                pictures.get("scores"),
                tables.interval_sheet(headline, self.comparison.differences),
                tables.drop_sheet(headline),
                tables.null_sheet(self.comparison.nulls),
                pictures.get("complexity"),
                pictures.get("by_distance"),
                tables.pooled_sheet(headline),
                *map(tables.other_metric_sheet, self.rankings[1:]),
            ],
            "Folds": [
                pictures.get("folds"),
                pictures.get("fold_means"),
                pictures.get("calibration"),
                *self._fold_sheets(transfer or [headline.design]),
            ],
            "Audit of the folds": audit_parts(self.audit),
            "Responses": [
                pictures.get("importance"),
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

    @cached_property
    def _means(self) -> pd.DataFrame:
        return tables.fold_means(self.comparison.fold_scores)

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

    def _baselines(self) -> list[str]:
        """Which models have not shown that they beat chance, or knowing the place alone."""
        headline, nulls, sentences = self.rankings[0], self.comparison.nulls, []
        if len(nulls):
            weak = nulls["model"][nulls["p"] > 0.05]
            claim = f"No better than null models at 5%: {listed(weak)}."
            sentences.append(
                claim if len(weak) else "Every model with a score beats its null models at 5%."
            )
        for label, model in self.comparison.models.items():
            if (
                isinstance(model, CoordinatesOnly)
                and headline.design
                and headline.column(headline.design, "best_set").fillna(False)[label]
            ):
                sentences.append(
                    "No model is clearly better than one that knows only the coordinates."
                )
        return sentences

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
            for model, fitted in self.comparison.results.fitted.items()
            if "formula" in (statistics := fit_statistics(fitted))
        ]

    def _notes_sheet(self) -> Sheet | None:
        if (notes := self.comparison.notes).empty:
            return None
        models = notes.groupby("note", sort=False)
        lines = [
            (note, ", ".join(f"{row.model} ({row.fits} of {row.of})" for row in own.itertuples()))
            for note, own in models
        ]
        rest = len(lines) - _MOST_NOTES
        cells = pd.DataFrame(lines[:_MOST_NOTES], columns=["note", "model (fits)"])
        footnotes = [f"{rest} more notes are in notes.csv."] if rest > 0 else []
        return Sheet("Notes from the fits", cells, footnotes, text_columns=2)
