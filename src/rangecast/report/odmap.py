"""The elements of the ODMAP protocol (Zurell et al. 2020), and those that a run can fill."""

import numpy as np
import pandas as pd

from rangecast.data.coordinates import crs_name
from rangecast.data.sites import Sites
from rangecast.report import methods
from rangecast.report.methods import Study
from rangecast.report.page import Sheet
from rangecast.storage.run_folder import Run, versions

ELEMENTS = {
    "Overview": (
        "Authorship", "Model objective", "Target output", "Focal taxon", "Location",
        "Spatial extent", "Spatial resolution", "Temporal extent", "Boundary", "Observation type",
        "Response data type", "Predictor types", "Hypotheses", "Model assumptions",
        "Modelling techniques", "Model complexity", "Model workflow", "Software",
        "Code availability", "Data availability",
    ),
    "Data": (
        "Taxonomic reference system", "Ecological level", "Data sources", "Sampling design",
        "Sample size", "Clipping", "Scaling", "Cleaning", "Absence data", "Background data",
        "Errors and biases", "Training data", "Validation data", "Test data",
        "Predictor variables", "Coordinate reference system", "Data processing", "Transfer data",
    ),
    "Model": (
        "Variable pre-selection", "Multicollinearity", "Model settings", "Coefficients",
        "Variable importance", "Model selection", "Model ensembles", "Spatial autocorrelation",
        "Temporal autocorrelation", "Nested data", "Threshold selection",
    ),
    "Assessment": (
        "Performance on training data", "Performance on validation data",
        "Performance on test data", "Response shapes", "Expert judgement",
    ),
    "Prediction": (
        "Prediction unit", "Post-processing", "Uncertainty quantification", "Novel environments",
    ),
}  # fmt: skip
_MOST_MODELS = 8


def odmap_sheet(sites: Sites, run: Run, study: Study) -> Sheet:
    """The elements that the run fills, with those that it leaves to the author named below."""
    fields = {**_of_sites(sites), **_of_run(run, study), **study.fields}
    rows, left = [], []
    for section, elements in ELEMENTS.items():
        rows += [(f"{section}: {name}", fields[name]) for name in elements if fields.get(name)]
        if empty := [name.lower() for name in elements if not fields.get(name)]:
            left.append(f"{section}: {', '.join(empty)}.")
    return Sheet(
        "The elements of ODMAP (Zurell et al. 2020) that this run can fill",
        pd.DataFrame(rows, columns=["element", "this run"]),
        [f"Left to the author, where they apply. {' '.join(left)}"],
        text_columns=2,
    )


def _of_sites(sites: Sites) -> dict[str, str]:
    understood, layers, request = sites.understood, sites.layers, sites.request
    fields = {
        "Focal taxon": understood.get("Species", ""),
        "Response data type": methods.DATA_TYPES[sites.kind],
        "Sample size": methods.sample_size(sites),
        "Cleaning": methods.cleaning(sites) or "No row was dropped.",
        "Background data": understood.get("Background", ""),
        "Predictor variables": sites.summary()["Predictors"] * bool(len(sites.predictors.columns)),
        "Coordinate reference system": crs_name(sites.crs) if sites.crs else "",
        "Multicollinearity": understood.get("Collinearity", ""),
    }
    if sites.family == "binomial" and sites.response.all():
        fields["Response data type"] = "presence-only"
    if tested := int((sites.sources == "test").sum()):
        fields["Test data"] = f"{tested:,} sites that took no part in any fit"
    if sites.coordinates is not None and np.isfinite(sites.coordinates).any():
        (west, south), (east, north) = np.nanquantile(sites.coordinates, [0, 1], axis=0)
        x, y = ("longitude", "latitude") if sites.geographic else ("x", "y")
        fields["Spatial extent"] = (
            f"The sites span {x} {west:.7g} to {east:.7g} and {y} {south:.7g} to {north:.7g}."
        )
    if layers is not None:
        unit = "degrees" if layers.grid.geographic else "map units"
        fields["Spatial resolution"] = f"{abs(layers.grid.transform.a):.6g} {unit}"
        fields["Clipping"] = layers.area_name or ""
        fields["Data processing"] = "; ".join(layers.notes)
    if request is not None and request.thin is not None:
        fields["Scaling"] = f"Records were thinned to {request.thin} apart."
    return fields


def _of_run(run: Run, study: Study) -> dict[str, str]:
    settings = [
        f"{label}: "
        + ", ".join(
            f"{name}={value!r}"
            for name, value in model.get_params(deep=False).items()
            if value is not None and not name.endswith(("jobs", "state"))
        )
        for label, model in list(study.models.items())[:_MOST_MODELS]
    ]
    rest = ["run.json has the settings of all the models"] * (len(study.models) > _MOST_MODELS)
    return {
        "Modelling techniques": methods.techniques(study.models),
        "Model settings": ". ".join(settings + rest),
        "Validation data": methods.divisions(run.settings.get("designs", {})),
        "Software": ", ".join(f"{name} {number}" for name, number in versions().items()),
    }
