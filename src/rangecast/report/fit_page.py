"""What the report of a fitted model says, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.evaluation.ranking import UNSCORED, format_score
from rangecast.report.answer import MODEL, SCORE, beyond_the_sites, expectation
from rangecast.report.map_parts import NOVELTY, TRUST, Reach, quantity
from rangecast.report.methods import Study
from rangecast.report.model_parts import (
    RESPONSE_SHAPES,
    background_sentence,
    curve_pictures,
    nesting,
    terms_sheet,
)
from rangecast.report.page import Answer, Page, Part, Picture, Sections, Sheet
from rangecast.report.transfer_page import TransferPage
from rangecast.report.transfer_study import comparison_study
from rangecast.storage.fitted_model import FittedModel

SELECTED = "selected"
_MOST_CANDIDATES = 60
_RULES = {
    "best": "the best score",
    "simplest": "the fewest parameters among those that could not be told from the best",
    "average": "averaging those that could not be told from the best",
    "omission-aicc": "the least AICc among those within the limit on omission",
}


@dataclass(frozen=True)
class FitPage(Page):
    """The parts of a final model, with its `validation` and the table of any `selection`."""

    title = "Fitted model"

    sites: Sites
    model: FittedModel
    curves: pd.DataFrame
    terms: pd.DataFrame
    statistics: Mapping[str, Any]
    validation: TransferPage | None
    selection: pd.DataFrame
    settings: Mapping[str, Any]

    def answer(self) -> Answer:
        model = [
            f"The model is {self.model.label}. It was fitted to all {len(self.model.y):,} sites, "
            f"and predicts the {self.model.quantity}."
        ]
        if self._choice:
            model.append(f"It was chosen {self._choice}.")
        beyond = beyond_the_sites(self.validation.audit) if self.validation else []
        return {MODEL: model, **self._expectation(), TRUST: [*self._reach.sentences(), *beyond]}

    def cautions(self) -> list[str]:
        validation = self.validation
        scored = validation is not None and validation.rankings[0].design is not None
        return [
            *(validation.calibration(self._scored) if validation and scored else []),
            *(f"Note: {note}." for note in getattr(self.model.estimator, "notes_", ())),
            *background_sentence(self.sites),
        ]

    def sheets(self) -> list[Sheet]:
        scores = self.validation.sheets()[:1] if self.validation else []
        return [*self._selection_sheets(), *scores] or self._terms_sheets()

    def plan_pictures(self) -> dict[str, Picture]:
        validation = self.validation.validation_pictures if self.validation else {}
        curves = curve_pictures(self.curves, [self.model.label], "", self.sites)
        return validation | curves | self._reach.pictures()

    def sections(self) -> Sections:
        pictures = self.pictures
        responses: list[Part] = [*map(pictures.get, ("response_curves", "partial_dependence"))]
        responses += self._terms_sheets()
        sections: Sections = {
            "Map" if "map" in pictures else "Cautions": [pictures.get("map"), *self.cautions()],
            "Selection": [*self._selection_sheets()],
        }
        if self.validation is None:
            return sections | {"Responses": responses}
        validation = self.validation.validation_sections([], responses, None)
        return sections | {name: parts for name, parts in validation.items() if any(parts)}

    def study(self) -> Study:
        label, estimator = self.model.label, self.model.estimator
        models = {**self.settings["models"], label: estimator}
        steps, fields = [], {"Training data": "All sites, for the final model"}
        if self.validation:
            validated = comparison_study(
                self.validation.comparison, self.validation.rankings, self.pictures, self._scored
            )
            steps, fields = list(validated.steps), {**validated.fields, **fields}
        else:
            steps.append("The model was not validated.")
        if self._choice:
            forward = ", after forward selection of predictors" * self.settings["forward"]
            fields["Model selection"] = choice = (
                f"The final model was chosen {self._choice}{forward}, by "
                f"{_RULES[self.settings['rule']]}."
            )
            steps += [choice, "The choice was scored by repeating it inside each training fold."]
        if method := getattr(estimator, "method_", None):
            fields["Model ensembles"] = f"Members were combined by the method {method!r}."
        fields |= {
            "Target output": f"A continuous {self.model.quantity}",
            "Prediction unit": quantity(self.sites),
            "Nested data": nesting(self.sites, models.values()),
            "Response shapes": RESPONSE_SHAPES,
            "Coefficients": "In coefficients.csv" * bool(len(self.terms)),
            "Novel environments": NOVELTY * ("map" in self.pictures),
        }
        return Study(
            models, [*steps, f"The final model, {label}, was fitted to all sites."], fields
        )

    @property
    def _scored(self) -> str:
        """The label of the score that is this model's to claim."""
        return self.model.label if self.selection.empty else SELECTED

    @cached_property
    def _choice(self) -> str:
        if self.validation is None or self.selection.empty:
            return ""
        ranking = self.validation.rankings[0]
        return (
            f"among {len(self.selection):,} candidates on {ranking.metric.title} under "
            f"{ranking.design}"
        )

    @cached_property
    def _reach(self) -> Reach:
        return Reach(self.sites, self.model.label, list(self.model.schema.names), self._predict)

    def _predict(self, cells: pd.DataFrame) -> Floats:
        return self.model.expected(self.model.schema.encode(cells, self.model.label))

    def _expectation(self) -> Answer:
        if self.validation is None or (design := self.validation.rankings[0].design) is None:
            untested = (
                "It has not been tested. To learn how it does elsewhere, give --design bands:5."
            )
            return {SCORE: [untested]}
        ranking = self.validation.rankings[0]
        scores = ranking.column(design)
        if pd.isna(scores[self._scored]):
            note = ranking.column(design, "note")[self._scored]
            what = "It could not be validated"
            if self._choice:
                what = "The choice could not be validated, so its score is flattered"
            return {SCORE: [f"{what}: {note}. {UNSCORED}"]}
        answer = expectation(
            ranking, self.validation.comparison.fold_scores, self.validation.audit, self._scored
        )
        if self._choice:
            leader = next(model for model in ranking.order() if model != SELECTED)
            answer[SCORE].insert(
                1,
                "It scores the whole procedure, on folds that took no part in the choice. The best "
                f"candidate's own score, {format_score(scores[leader])}, is flattered by having "
                "won.",
            )
        return answer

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
