"""What the report of the best-subsets procedure says, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rangecast.data.sites import Sites
from rangecast.mapping.geotiff import read_map
from rangecast.report.page import Picture, Sections, Sheet, facts_sheet, render_page
from rangecast.selection.best_subsets import BestSubsets
from rangecast.selection.optimal_region import REASONS, Choice

_CELLS_ACROSS = 900
_PAIRS = (("omission", "test_omission"), ("commission", "area"), ("correct_rate", "chi_square"))
_SHOWN = ("omission", "commission", "area", "undecided", "kappa", "test_omission")
_COMMISSION = (
    "The commission index is the share of the background that a run predicts present. It is not an "
    "error rate. It mixes true commission (unsuitable places predicted present) with apparent "
    "commission (suitable places that nobody has sampled, or that the species has not reached). "
    "It also depends on the study area: add unsuitable land and it falls. So the procedure keeps "
    "runs of central commission, not of least commission."
)
_ABSENCES = (
    "The records have real absences, so the commission index is the share of those that a run "
    "predicts present. It still mixes true commission (unsuitable places) with apparent commission "
    "(suitable places where the species was missed, or which it has not reached), and it depends "
    "on where the surveys were made."
)
_METHOD = (
    "Runs were selected by the best-subsets procedure of Anderson, Lew & Peterson (2003, "
    "Ecological Modelling 162: 211-232): first by omission, then by nearness to the central "
    "commission of those that passed. Cells that a run leaves undecided count as absent. Shares of "
    "the area weigh each cell by its true size."
)


@dataclass(frozen=True)
class SubsetsPage:
    """The parts of a best-subsets run. `maps` are GeoTIFF files by name."""

    sites: Sites
    runs: pd.DataFrame
    composites: pd.DataFrame
    model: str
    procedure: BestSubsets
    choice: Choice
    shortfall: str
    maps: Mapping[str, Path]

    def findings(self) -> list[str]:
        """The answer in plain sentences."""
        selected = self.runs[self.runs["selected"]]
        if selected.empty:
            return [self.shortfall, "With no run selected there is no vote map."]
        kind = "extrinsic" if self.procedure.extrinsic else "intrinsic"
        records = "its training records"
        if self.procedure.resampled:
            kind, records = kind.replace("intrinsic", "held-out"), "the records that it did not see"
        sentences = [
            f"{len(selected):,} of {len(self.runs):,} {self.model} runs were selected: "
            f"{self.choice.passed.sum():,} passed with at most {self.choice.omission_limit:.1%} "
            f"{kind} omission, and their {self.procedure.centre} commission is "
            f"{self.choice.centre:.3f}.",
            self.shortfall,
            f"A selected run predicts presence in {selected['area'].mean():.1%} of the study "
            f"area on average, and omits {selected['omission'].mean():.1%} of {records}. Over "
            f"all runs the figures are {self.runs['area'].mean():.1%} and "
            f"{self.runs['omission'].mean():.1%}.",
        ]
        sentences += self._test_findings(selected)
        if failed := int((self.runs["note"] != "").sum()):
            sentences.append(f"{failed:,} runs failed; the column 'note' of runs.csv says why.")
        return [sentence for sentence in sentences if sentence]

    def _test_findings(self, selected: pd.DataFrame) -> list[str]:
        """What the held-out records say, and how far that can be trusted."""
        if selected["test_omission"].isna().all():
            why = (
                "The rows that each run was measured on also chose the runs"
                if self.procedure.resampled
                else "No records were held out"
            )
            return [
                f"{why}, so this is not a test: for one, give --test, --test-share or --design."
            ]
        sentences = [
            f"The selected runs omit {selected['test_omission'].mean():.1%} of their test "
            f"records, and {(selected['p'] < 0.05).mean():.0%} of them beat chance at p < 0.05."
        ]
        if self.procedure.extrinsic:
            sentences[0] += " Those records also chose the runs, so this flatters them."
        used, folds = selected["fold"].nunique(), self.runs["fold"].nunique()
        if used < min(folds, len(selected)):
            sentences.append(
                f"The selected runs held out only {used:,} of the {folds:,} folds, so that figure "
                "says nothing of the others. Over all runs it is "
                f"{self.runs['test_omission'].mean():.1%}."
            )
        return sentences

    def sheets(self) -> list[Sheet]:
        """The tables for the terminal."""
        groups = self.runs.groupby("reason")
        shown = [name for name in _SHOWN if self.runs[name].notna().any()]
        steps = groups[shown].mean().map(_share_text)
        steps.insert(0, "runs", groups.size().map("{:,}".format))
        steps = steps.loc[[reason for reason in REASONS if reason in steps.index]]
        sheets = [Sheet("Where the runs fell out, with their mean measures", steps.reset_index())]
        if len(self.composites):
            title = "Composites, with presence where at least half of the runs agree"
            sheets.append(Sheet(title, self.composites.map(_share_text).reset_index()))
        return sheets

    def pictures(self) -> dict[str, Picture]:
        """The figures that this run has the data for."""
        from rangecast.report import subsets_figures as draw

        runs = self.runs[self.runs["note"] == ""]
        if runs.empty:
            return {}
        kept = runs["commission"][runs["selected"]]
        band = self.procedure.band or (kept.min(), kept.max())
        pictures = {
            "region": Picture(
                draw.region_figure(runs, self.procedure.limited, self.choice.omission_limit, band),
                "A point for each run. Runs above the line omit too many records. Below it, those "
                "to the left fit the records tightly, and those to the right predict too much.",
            )
        }
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = {
                pair: runs[pair[0]].corr(runs[pair[1]])
                for pair in _PAIRS
                if runs[pair[1]].count() > 1
            }
        if correlations:
            pictures["measures"] = Picture(
                draw.measures_figure(runs, correlations),
                "Intrinsic against extrinsic measures, with Pearson's r; selected runs are blue. "
                "Where they agree, runs can be chosen without holding any records out."
                + (" Omission can be compared only with test records." * (len(correlations) == 1)),
            )
        counts = {"votes": ("Best subset", len(kept)), "all_runs": ("All runs", len(runs))}
        shares = {
            f"{title} ({count:,})": read_map(self.maps[name], _CELLS_ACROSS) / count
            for name, (title, count) in counts.items()
            if name in self.maps
        }
        if shares and self.sites.layers and self.sites.coordinates is not None:
            records = self.sites.coordinates[
                (self.sites.sources == "records") & (self.sites.response > 0)
            ]
            pictures["maps"] = Picture(
                draw.vote_maps(shares, self.sites.layers.grid, records),
                "The votes of the selected runs, beside those of all runs with equal weight."
                if len(kept)
                else "The votes of all runs with equal weight. None of these runs passed.",
            )
        return pictures

    def html(self) -> str:
        """The whole page."""
        pictures, (steps, *composites) = self.pictures(), self.sheets()
        meaning = _COMMISSION if self.sites.background else _ABSENCES
        sections: Sections = {
            "Maps": [pictures.get("maps"), *composites],
            "Selection": [pictures.get("region"), steps, meaning],
            "Intrinsic and extrinsic measures": [pictures.get("measures")],
            "Data and method": [facts_sheet("What was read", self.sites.summary()), _METHOD],
        }
        return render_page("Best subsets", self.findings(), sections)


def _share_text(value: float) -> str:
    return f"{value:.3f}" if np.isfinite(value) else "–"
