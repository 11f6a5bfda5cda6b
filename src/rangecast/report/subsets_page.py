"""What the report of the best-subsets procedure says, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rangecast.data.sites import Sites
from rangecast.evaluation.ranking import format_score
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
        sentences = [
            f"{len(selected):,} of {len(self.runs):,} {self.model} runs were selected: "
            f"{self.choice.passed.sum():,} passed with at most {self.choice.omission_limit:.1%} "
            f"{kind} omission, and their {self.procedure.centre} commission is "
            f"{self.choice.centre:.3f}.",
            self.shortfall,
            f"A selected run predicts presence in {selected['area'].mean():.1%} of the study "
            f"area on average, and omits {selected['omission'].mean():.1%} of the records. Over "
            f"all runs the figures are {self.runs['area'].mean():.1%} and "
            f"{self.runs['omission'].mean():.1%}.",
        ]
        if selected["test_omission"].notna().any():
            sentences.append(
                f"The selected runs omit {selected['test_omission'].mean():.1%} of their test "
                f"records, and {(selected['p'] < 0.05).mean():.0%} of them beat chance at p < 0.05."
                + (
                    " Those records also chose the runs, so this flatters them."
                    * self.procedure.extrinsic
                )
            )
        else:
            sentences.append(
                "No records were held out, so this is not a test: for one, give --test, "
                "--test-share or --design."
            )
        if failed := int((self.runs["note"] != "").sum()):
            sentences.append(f"{failed:,} runs failed; the column 'note' of runs.csv says why.")
        return [sentence for sentence in sentences if sentence]

    def sheets(self) -> list[Sheet]:
        """The tables for the terminal."""
        groups = self.runs.groupby("reason")
        shown = [name for name in _SHOWN if self.runs[name].notna().any()]
        steps = groups[shown].mean().map(format_score)
        steps.insert(0, "runs", groups.size().map("{:,}".format))
        steps = steps.loc[[reason for reason in REASONS if reason in steps.index]]
        sheets = [Sheet("Where the runs fell out, with their mean measures", steps.reset_index())]
        if len(self.composites):
            title = "Composites, with presence where at least half of the runs agree"
            sheets.append(Sheet(title, self.composites.map(format_score).reset_index()))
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
                "Where they agree, runs can be chosen without holding any records out.",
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
                "The votes of the selected runs, beside those of all runs with equal weight.",
            )
        return pictures

    def html(self) -> str:
        """The whole page."""
        pictures, (steps, *composites) = self.pictures(), self.sheets()
        meaning = _COMMISSION if self.sites.background else None
        sections: Sections = {
            "Maps": [pictures.get("maps"), *composites],
            "Selection": [pictures.get("region"), steps, meaning],
            "Intrinsic and extrinsic measures": [pictures.get("measures")],
            "Data and method": [facts_sheet("What was read", self.sites.summary()), _METHOD],
        }
        return render_page("Best subsets", self.findings(), sections)
