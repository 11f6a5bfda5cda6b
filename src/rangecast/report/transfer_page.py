"""What the report of a transferability assessment says, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.errors import listed
from rangecast.evaluation.comparison import Comparison
from rangecast.evaluation.fitting import fit_statistics, predict_response, unwrapped
from rangecast.evaluation.procedures import CoordinatesOnly
from rangecast.evaluation.ranking import Ranking, format_score
from rangecast.folds.audit import Audit
from rangecast.models.base import Model
from rangecast.report import transfer_tables as tables
from rangecast.report.answer import MODEL, beyond_the_sites, expectation
from rangecast.report.audit_parts import audit_parts, audit_pictures
from rangecast.report.map_parts import TRUST, Reach
from rangecast.report.methods import Study
from rangecast.report.model_parts import background_sentence, curve_pictures, terms_sheet
from rangecast.report.page import Answer, Page, Part, Picture, Sections, Sheet
from rangecast.report.transfer_pictures import comparison_pictures, models_drawn
from rangecast.report.transfer_study import comparison_study

_MOST_NOTES = 8


@dataclass(frozen=True)
class TransferPage(Page):
    """The parts of an assessment. `curves` and `coefficients` are of the fits to all sites."""

    title = "Transferability assessment"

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

    def answer(self) -> Answer:
        headline = self.rankings[0]
        if (best := headline.best) is None:
            return {MODEL: headline.choice()}
        return {
            MODEL: [*headline.choice(self._unusable()), *self._baselines()],
            **expectation(headline, self.comparison.fold_scores, self.audit, best),
            TRUST: [*self._reach.sentences(), *beyond_the_sites(self.audit)],
        }

    def cautions(self) -> list[str]:
        best = self.rankings[0].best
        return [
            *self.rankings[0].cautions(),
            *(self.calibration(best) if best else []),
            *background_sentence(self.sites),
        ]

    def calibration(self, model: str) -> list[str]:
        """A warning, if a model's probabilities are worse than none."""
        skills = [
            ranking.column(str(ranking.design))[model]
            for ranking in self.rankings
            if ranking.metric.name == "brier_skill"
        ]
        if not skills or not skills[0] <= -5e-4:
            return []
        return [
            f"The Brier skill of {model} is {format_score(skills[0])}: in a held-out fold its "
            "probabilities are worse than the training prevalence, so do not rely on them."
        ]

    def sheets(self) -> list[Sheet]:
        main, pooled, intervals, drops, nulls, *others = self._score_sheets
        folds = self._fold_sheets([self.rankings[0].design])
        return [
            *filter(None, [main, pooled, intervals, drops, nulls, *others, *folds, self._notes])
        ]

    def plan_pictures(self) -> dict[str, Picture]:
        curves = curve_pictures(self.curves, *models_drawn(self.rankings[0]), self.sites)
        return self.validation_pictures | curves | self._reach.pictures()

    @cached_property
    def validation_pictures(self) -> dict[str, Picture]:
        """The figures of the scores and the folds."""
        scores = comparison_pictures(self.comparison, self.rankings[0], self._means)
        return scores | audit_pictures(self.audit)

    def sections(self) -> Sections:
        pictures = self.pictures
        responses: list[Part] = [*map(pictures.get, ("response_curves", "partial_dependence"))]
        return self.validation_sections(
            self.cautions(),
            [*responses, pictures.get("importance"), *self._coefficient_sheets()],
            pictures.get("map"),
        )

    def validation_sections(
        self, cautions: Sequence[str], responses: list[Part], overview: Picture | None
    ) -> Sections:
        """The scores and folds, around what a page shows of the fits to all sites."""
        headline, pictures = self.rankings[0], self.validation_pictures
        main, pooled, intervals, drops, nulls, *others = self._score_sheets
        transfer = [design for design, kind in headline.kinds.items() if kind == "transfer"]
        return {
            "Scores": [main, *cautions, intervals, nulls],
            "From random to non-random folds" if drops else "Designs compared": [
                pictures.get("scores"),
                drops,
                *map(pictures.get, ("complexity", "by_distance")),
            ],
            "Folds": [pictures.get("folds"), *audit_parts(self.audit, pictures)],
            "Responses": responses,
            "Calibration": [
                *map(pictures.get, ("calibration", "fold_means")),
                *self._fold_sheets(transfer or [headline.design]),
            ],
            "Map": [overview],
            "Other scores and notes": [pooled, *others, self._notes],
        }

    def study(self) -> Study:
        first = self.rankings[0].order()[0]
        return comparison_study(self.comparison, self.rankings, self.pictures, first)

    @cached_property
    def _score_sheets(self) -> list[Sheet | None]:
        headline = self.rankings[0]
        return [
            tables.headline_sheet(headline),
            tables.pooled_sheet(headline),
            tables.interval_sheet(headline, self.comparison.differences),
            tables.drop_sheet(headline),
            tables.null_sheet(self.comparison.nulls),
            *map(tables.other_metric_sheet, self.rankings[1:]),
        ]

    @cached_property
    def _reach(self) -> Reach:
        """The reach of the best model that has predictors."""
        headline, fitted = self.rankings[0], self.comparison.results.fitted
        for label in headline.order():
            if label in fitted and not isinstance(fitted[label], CoordinatesOnly):
                estimator, seen = unwrapped(fitted[label], self.sites)
                predict = partial(_predict_cells, estimator, seen.predictors)
                return Reach(self.sites, label, list(seen.predictors), predict)
        return Reach(self.sites, "", list(self.sites.predictors))

    @cached_property
    def _means(self) -> pd.DataFrame:
        return tables.fold_means(self.comparison.fold_scores)

    def _unusable(self) -> list[str]:
        """The baseline, and the models that do no better than their nulls."""
        models, nulls = self.comparison.models, self.comparison.nulls
        weak = list(nulls["model"][nulls["p"] > 0.05]) if len(nulls) else []
        return weak + [label for label in models if isinstance(models[label], CoordinatesOnly)]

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
        models = models_drawn(self.rankings[0])[0]
        return [
            tables.fold_means_sheet(self._means, design, tables.mean_name(self.sites), models)
            for design in designs
            if design is not None and "pooled" not in set(self.rankings[0].column(design, "basis"))
        ]

    def _coefficient_sheets(self) -> list[Sheet]:
        drawn = models_drawn(self.rankings[0])[0]
        return [
            terms_sheet(model, self.coefficients.set_index("model").loc[[model]], statistics)
            for model, fitted in self.comparison.results.fitted.items()
            if model in drawn and "formula" in (statistics := fit_statistics(fitted))
        ]

    @cached_property
    def _notes(self) -> Sheet | None:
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


def _predict_cells(estimator: Any, training: pd.DataFrame, cells: pd.DataFrame) -> Any:
    if not isinstance(estimator, Model):
        # Another library's estimator must get the same indicator columns as in training.
        for name, column in training.select_dtypes("category").items():
            cells = cells.assign(**{name: cells[name].cat.set_categories(column.cat.categories)})
    return predict_response(estimator, cells)
