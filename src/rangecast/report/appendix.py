"""How every report ends: the data, what was dropped, the methods, and the command."""

from pathlib import Path

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.errors import listed
from rangecast.report.methods import methods_paragraph, sample_size
from rangecast.report.odmap import odmap_sheet
from rangecast.report.page import Listing, Page, Part, Sections, Sheet, facts_sheet, render_page
from rangecast.report.references import cited_in
from rangecast.storage.run_folder import Run

_ROWS_NAMED = 6


def whole_page(page: Page, sites: Sites, run: Run) -> str:
    """A procedure's page under the name of its species, with the appendix."""
    study = page.study()
    paragraph, odmap = methods_paragraph(sites, run, study), odmap_sheet(sites, run, study)
    appendix: Sections = {
        "Data": [facts_sheet("What was read", sites.summary()), _ranges_sheet(sites)],
        "What was dropped": [_dropped(sites)],
        "Methods": [paragraph, Listing("references", cited_in(paragraph + odmap.title))],
        "ODMAP": [odmap],
        "Repeating the run": _repeat(run),
    }
    request = sites.request
    subject = sites.understood.get("Species") or (request and request.response) or ""
    about = f"{sample_size(sites)}; {len(sites.predictors.columns)} predictor"
    about = about[0].upper() + about[1:] + "s" * (len(sites.predictors.columns) != 1)
    if request and isinstance(request.records, str | Path):
        about += f"; from {Path(request.records).name}"
    return render_page(page, str(subject), about + ".", appendix)


def _ranges_sheet(sites: Sites) -> Sheet | None:
    ranges = {
        str(name): f"categories {listed(column.cat.remove_unused_categories().cat.categories, 20)}"
        if column.dtype == "category"
        else f"{column.min():.6g} to {column.max():.6g}"
        for name, column in sites.predictors[sites.sources != "test"].items()
    }
    title = "The predictors in training, in the units of the input"
    return facts_sheet(title, ranges, ("predictor", "range")) if ranges else None


def _dropped(sites: Sites) -> Part:
    if sites.dropped.empty:
        return "Every row was used."
    groups = sites.dropped.groupby(["reason", "source"], sort=False)["row"]
    rows = [
        (reason, source, ", ".join(map(str, own[:_ROWS_NAMED])) + ", …" * (len(own) > _ROWS_NAMED),
         f"{len(own):,}")
        for (reason, source), own in sorted(groups, key=lambda group: -len(group[1]))
    ]  # fmt: skip
    cells = pd.DataFrame(rows, columns=["reason", "input", "data rows", "count"])
    return Sheet("Rows that were not used", cells, ["dropped.csv lists them all."], text_columns=3)


def _repeat(run: Run) -> list[Part]:
    if not run.repeat:
        return []
    return [
        "From the folder in which the run was made:",
        Listing("command", [run.repeat["command"]]),
        *run.repeat["notes"],
        "run.json holds this command, every setting, and a checksum of each input.",
    ]
