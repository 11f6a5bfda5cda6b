"""What the report on a set of folds says, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from rangecast.folds.audit import Audit
from rangecast.report.audit_parts import audit_pictures, counts_sheet, designs_sheet
from rangecast.report.page import Picture, Sheet, facts_sheet, render_page

_MAPS_ACROSS = 2
_METHOD = (
    "Folds were audited by the two principles of Wenger & Olden (2012, Methods in Ecology and "
    "Evolution 3: 260-267): training sites should cover most of each predictor's range, and folds "
    "should differ about as much as the sites differ from the target. Steps were measured from a "
    "sample of up to 500 test sites. As a rule of thumb, mean steps count as alike within a factor "
    "of 2 over the ground and of 1.25 among the standardised continuous predictors."
)


@dataclass(frozen=True)
class AuditPage:
    """An audit, the table of each site's `folds`, and why some designs were `left_out`."""

    audit: Audit
    folds: pd.DataFrame
    left_out: Mapping[str, str]

    def findings(self) -> list[str]:
        """The answer in plain sentences."""
        return [*self._answer(), *self.audit.on_folds()]

    def _answer(self) -> list[str]:
        found = self.audit.on_target() or ["No design holds sites out, so none was audited."]
        designs: dict[str, list[str]] = {}
        for design, reason in self.left_out.items():
            designs.setdefault(reason, []).append(design)
        return [*found, *(f"Left out: {'; '.join(own)}. {why}" for why, own in designs.items())]

    def sheets(self) -> list[Sheet]:
        """The tables for the terminal."""
        return list(filter(None, [counts_sheet(self.audit), designs_sheet(self.audit)]))

    def pictures(self) -> dict[str, Picture]:
        """The figures that this run has the data for."""
        from rangecast.report.transfer_figures import fold_map

        sites, pictures = self.audit.sites, audit_pictures(self.audit)
        designs = list(self.audit.kinds) if sites.coordinates is not None else []
        for start in range(0, len(designs), _MAPS_ACROSS):
            pictures[f"folds_{start // _MAPS_ACROSS + 1}"] = Picture(
                fold_map(self.folds, designs[start : start + _MAPS_ACROSS], sites.geographic),
                "The sites, coloured by the fold in which they are held out.",
            )
        return pictures

    def html(self) -> str:
        """The whole page."""
        audit, pictures = self.audit, self.pictures()
        read = {**audit.sites.summary(), **(audit.target.understood if audit.target else {})}
        return render_page(
            "Audit of folds",
            self._answer(),
            {
                "Designs": [designs_sheet(audit), pictures.pop("distances", None)],
                "Folds": [*audit.on_folds(), *pictures.values(), counts_sheet(audit)],
                "Data and method": [facts_sheet("What was read", read), _METHOD],
            },
        )
