"""What the report on a set of folds says, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from rangecast.folds.audit import Audit
from rangecast.report.audit_parts import audit_pictures, counts_sheet, designs_sheet, fold_picture
from rangecast.report.methods import Study
from rangecast.report.page import Answer, Page, Picture, Sections, Sheet, facts_sheet

_METHOD = (
    "Folds were audited by two principles (Wenger & Olden 2012): training sites should cover most "
    "of each predictor's range, and folds "
    "should differ about as much as the sites differ from the target. Steps were measured from a "
    "sample of up to 500 test sites. As a rule of thumb, mean steps count as alike within a factor "
    "of 2 over the ground and of 1.25 among the standardised continuous predictors."
)


@dataclass(frozen=True)
class AuditPage(Page):
    """An audit, the table of each site's `folds`, and why some designs were `left_out`."""

    title = "Audit of folds"

    audit: Audit
    folds: pd.DataFrame
    left_out: Mapping[str, str]

    def answer(self) -> Answer:
        advice, *steps = self.audit.on_target() or [
            "No design holds sites out, so none was audited."
        ]
        designs: dict[str, list[str]] = {}
        for design, reason in self.left_out.items():
            designs.setdefault(reason, []).append(design)
        left = [f"Left out: {'; '.join(own)}. {why}" for why, own in designs.items()]
        return {"Which design": [advice], "Why": steps, "Not audited": left}

    def cautions(self) -> list[str]:
        return self.audit.on_folds()

    def sheets(self) -> list[Sheet]:
        return list(filter(None, [counts_sheet(self.audit), designs_sheet(self.audit)]))

    def plan_pictures(self) -> dict[str, Picture]:
        audit = self.audit
        return audit_pictures(audit) | fold_picture(audit.sites, self.folds, list(audit.kinds))

    def sections(self) -> Sections:
        audit, pictures = self.audit, self.pictures
        return {
            "Designs": [
                designs_sheet(audit),
                pictures.get("distances"),
                facts_sheet("The target", audit.target.understood) if audit.target else None,
            ],
            "Folds": [
                pictures.get("folds"),
                " ".join(self.cautions()),
                pictures.get("coverage"),
                counts_sheet(audit),
            ],
        }

    def study(self) -> Study:
        return Study({}, [_METHOD])
