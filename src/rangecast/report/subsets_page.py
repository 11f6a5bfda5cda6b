"""What the report of the best-subsets procedure says, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from rangecast.data.sites import Sites
from rangecast.mapping.geotiff import read_map
from rangecast.report.answer import MODEL, SCORE
from rangecast.report.map_parts import NOVELTY, TRUST, Reach, presences
from rangecast.report.methods import Study
from rangecast.report.page import Answer, Page, Picture, Sections, Sheet
from rangecast.selection.best_subsets import BestSubsets
from rangecast.selection.optimal_region import REASONS, Choice

_CELLS_ACROSS = 600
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


@dataclass(frozen=True)
class SubsetsPage(Page):
    """The parts of a best-subsets run. `maps` are GeoTIFF files by name."""

    title = "Best subsets"

    sites: Sites
    runs: pd.DataFrame
    composites: pd.DataFrame
    model: str
    procedure: BestSubsets
    choice: Choice
    shortfall: str
    maps: Mapping[str, Path]

    def answer(self) -> Answer:
        selected = self.runs[self.runs["selected"]]
        if selected.empty:
            return {MODEL: [self.shortfall, "With no run selected there is no vote map."]}
        records = (
            "the records that it did not see"
            if self.procedure.resampled
            else "its training records"
        )
        chosen = [
            f"{len(selected):,} of {len(self.runs):,} {self.model} runs were selected: "
            f"{self.choice.passed.sum():,} passed with at most {self.choice.omission_limit:.1%} "
            f"{self._omission} omission, and their {self.procedure.centre} commission is "
            f"{self.choice.centre:.3f}.",
            self.shortfall,
        ]
        typical = (
            f"A selected run predicts presence in {selected['area'].mean():.1%} of the study "
            f"area on average, and omits {selected['omission'].mean():.1%} of {records}. Over "
            f"all runs the figures are {self.runs['area'].mean():.1%} and "
            f"{self.runs['omission'].mean():.1%}."
        )
        return {
            MODEL: [*filter(None, chosen)],
            SCORE: [typical, *self._test_findings(selected)],
            TRUST: self._reach.sentences(),
        }

    def cautions(self) -> list[str]:
        failed = int((self.runs["note"] != "").sum())
        return [f"{failed:,} runs failed; the column 'note' of runs.csv says why."] * bool(failed)

    @property
    def _omission(self) -> str:
        """The kind of omission that was limited."""
        if self.procedure.extrinsic:
            return "extrinsic"
        return "held-out" if self.procedure.resampled else "intrinsic"

    @cached_property
    def _reach(self) -> Reach:
        return Reach(self.sites, self.model, list(self.sites.predictors))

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

    def plan_pictures(self) -> dict[str, Picture]:
        from rangecast.report import subsets_figures as draw
        from rangecast.report.place_figures import vote_maps

        runs = self.runs[self.runs["note"] == ""]
        if runs.empty:
            return {}
        kept = runs["commission"][runs["selected"]]
        band = self.procedure.band or (kept.min(), kept.max())
        pictures = {
            "region": Picture(
                partial(
                    draw.region_figure,
                    runs,
                    self.procedure.limited,
                    self.choice.omission_limit,
                    band,
                ),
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
                partial(draw.measures_figure, runs, correlations),
                "Intrinsic against extrinsic measures, with Pearson's r. "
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
            pictures["votes"] = Picture(
                partial(vote_maps, shares, self.sites.layers.grid, presences(self.sites)),
                "The votes of the selected runs, beside those of all runs with equal weight."
                if len(kept)
                else "The votes of all runs with equal weight. None of these runs passed.",
            )
        return pictures | self._reach.pictures()

    def sections(self) -> Sections:
        pictures, (steps, *composites) = self.pictures, self.sheets()
        meaning = _COMMISSION if self.sites.background else _ABSENCES
        return {
            "Selection": [steps, *self.cautions(), pictures.get("region"), meaning],
            "Intrinsic and extrinsic measures": [pictures.get("measures")],
            "The votes": [pictures.get("votes"), *composites, pictures.get("outside")],
        }

    def study(self) -> Study:
        procedure, selected = self.procedure, self.runs[self.runs["selected"]]
        band = " and a commission of {:g} to {:g}".format(*procedure.band) if procedure.band else ""
        selection = (
            f"Of {len(self.runs):,} runs, {self.choice.passed.sum():,} had at most "
            f"{self.choice.omission_limit:.1%} {self._omission} omission{band}, and the "
            f"{len(selected):,} nearest to their {procedure.centre} commission were kept "
            "(Anderson et al. 2003)."
        )
        voting = (
            "The prediction is the share of the kept runs that predict presence, with cells that a "
            "run leaves undecided counted as absent."
        )
        fields = {
            "Model selection": selection,
            "Novel environments": NOVELTY * ("outside" in self.pictures),
        }
        steps = []
        if procedure.resampled:
            fields["Training data"] = fields["Threshold selection"] = resampling = (
                "Each run was fitted to a random part of the rows, cut at the threshold that omits "
                f"{procedure.omission:.1%} of its training presences, and measured on the rest."
            )
            steps.append(resampling)
        if procedure.test_share:
            fields["Validation data"] = holding = (
                f"Each run held out a random {procedure.test_share:.0%} of the records."
            )
            steps.append(holding)
        steps.append(selection)
        if len(selected):
            means = selected[["omission", "commission", "test_omission"]].mean()
            measured = "validation" if procedure.resampled else "training"
            tested = "test" if (self.sites.sources == "test").any() else "validation"
            fields |= {
                "Model ensembles": voting,
                "Prediction unit": "The number of kept runs that predict presence, in votes.tif"
                * ("votes" in self.maps),
                f"Performance on {measured} data": f"Mean omission {means['omission']:.3f} and "
                f"commission {means['commission']:.3f} of the kept runs",
            }
            if np.isfinite(means["test_omission"]):
                fields[f"Performance on {tested} data"] = (
                    f"Mean omission of held-out records {means['test_omission']:.3f}"
                )
            steps += [
                voting,
                "Shares of the area weigh each cell by its true size." * bool(self.maps),
            ]
        return Study({self.model: procedure.estimator}, [*filter(None, steps)], fields)


def _share_text(value: float) -> str:
    return f"{value:.3f}" if np.isfinite(value) else "–"
