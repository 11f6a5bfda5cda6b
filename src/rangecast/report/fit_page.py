"""What the report of a fitted model says, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.report.model_parts import background_sentence, curve_pictures, terms_sheet
from rangecast.report.page import Picture, Sections, Sheet, facts_sheet, render_page
from rangecast.storage.model_file import FittedModel


@dataclass(frozen=True)
class FitPage:
    """The parts of a final model."""

    sites: Sites
    model: FittedModel
    curves: pd.DataFrame
    terms: pd.DataFrame
    statistics: Mapping[str, Any]

    def findings(self) -> list[str]:
        """The answer in plain sentences."""
        sentences = [
            f"{self.model.label} was fitted to all {len(self.sites):,} sites, and predicts "
            f"{self.model.quantity}.",
            "It has not been tested here. Use `rangecast assess` to learn how it does elsewhere.",
            *(f"Note: {note}." for note in getattr(self.model.estimator, "notes_", ())),
        ]
        return sentences + background_sentence(self.sites)

    def sheets(self) -> list[Sheet]:
        """The tables for the terminal."""
        return (
            [terms_sheet(self.model.label, self.terms, self.statistics)] if len(self.terms) else []
        )

    def pictures(self) -> dict[str, Picture]:
        """The response curves."""
        return curve_pictures(self.curves, [self.model.label], self.sites)

    def html(self) -> str:
        """The whole page."""
        ranges = {
            name: ", ".join(row["categories"]) or f"{row['min']:.6g} to {row['max']:.6g}"
            for name, row in self.model.predictors.iterrows()
        }
        sections: Sections = {
            "Responses": [*self.pictures().values(), *self.sheets()],
            "Data": [
                facts_sheet("What was read", self.sites.summary()),
                facts_sheet("The predictors in training", ranges),
            ],
        }
        return render_page("Fitted model", self.findings(), sections)
