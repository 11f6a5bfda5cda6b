"""The methods paragraph, made from what a run did."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rangecast.data.sites import Sites
from rangecast.errors import listed
from rangecast.evaluation.procedures import CoordinatesOnly
from rangecast.metrics.names import Metric
from rangecast.selection.names import MODELS, label_of
from rangecast.storage.run_folder import Run
from rangecast.version import __version__

TECHNIQUES = {
    "glm": "generalised linear model (McCullagh & Nelder 1989)",
    "glmm": "generalised linear mixed model (Bolker et al. 2009), predicting from fixed effects",
    "gam": "generalised additive model (Wood 2011)",
    "ann": "neural network with one hidden layer (Venables & Ripley 2002)",
    "rf": "random forest (Breiman 2001)",
    "brt": "boosted regression trees (Elith et al. 2008)",
    "bioclim": "BIOCLIM envelope (Nix 1986)",
    "maxent": "Maxent (Phillips et al. 2017)",
    "lasso": "lasso regression (Tibshirani 1996)",
    "garp": "GARP (Stockwell & Peters 1999)",
    "ensemble": "ensemble (Araújo & New 2007)",
    "best-subsets": "best subset of many runs (Anderson et al. 2003)",
}
DIVISIONS = {
    "InSample": "the training sites themselves",
    "RandomFolds": "random folds",
    "LeaveOneOut": "leave-one-out",
    "Bands": "contiguous geographic bands (Wenger & Olden 2012)",
    "Blocks": "spatial blocks (Roberts et al. 2017)",
    "Quadrants": "geographic quadrants (Muscarella et al. 2014)",
    "Checkerboard": "a checkerboard (Muscarella et al. 2014)",
    "Clusters": "spatial clusters (Roberts et al. 2017)",
    "EnvironmentalClusters": "environmental clusters (Roberts et al. 2017)",
    "BufferedLeaveOneOut": "buffered leave-one-out (Roberts et al. 2017)",
    "Knndm": "nearest-neighbour distance matching (Linnenbrink et al. 2024)",
    "Groups": "whole groups held out (Roberts et al. 2017)",
    "Forward": "each period predicted from earlier ones (Roberts et al. 2017)",
    "Independent": "independent test records",
    "Buffered": "a buffer withheld around the test sites",
}
_METRIC_SOURCES = {
    **dict.fromkeys(("auc", "kappa", "sensitivity", "specificity"), "Fielding & Bell 1997"),
    **dict.fromkeys(("brier", "brier_skill"), "Brier 1950"),
    **dict.fromkeys(("or_mtp", "or_10"), "Muscarella et al. 2014"),
    "tss": "Allouche et al. 2006",
    "boyce": "Hirzel et al. 2006",
    "partial_roc": "Peterson et al. 2008",
}
DATA_TYPES = {
    "background": "presence-only, with background",
    "binomial": "presence/absence",
    "poisson": "counts",
    "gaussian": "a continuous amount",
}


@dataclass(frozen=True)
class Study:
    """What one procedure did, beyond reading its sites.

    `models` are by label, fitted where that is at hand. `steps` are its sentences of the methods
    paragraph, and `fields` its answers to ODMAP, by element.
    """

    models: Mapping[str, Any]
    steps: Sequence[str]
    fields: Mapping[str, str] = field(default_factory=dict)


def methods_paragraph(sites: Sites, run: Run, study: Study) -> str:
    """The data, the models, the designs and the procedure, with their sources."""
    sentences = [f"The data were {sample_size(sites)}."]
    if sites.background and (background := sites.understood.get("Background")):
        sentences.append(f"The background was {background}.")
    if dropped := cleaning(sites):
        sentences.append(f"Rows of the input were left out as follows: {dropped}.")
    if len(sites.predictors.columns):
        sentences.append(f"The predictors were {sites.summary()['Predictors']}.")
    if study.models:
        verb = "models were" if len(study.models) > 1 else "model was"
        sentences.append(f"The {verb}: {techniques(study.models)}.")
    if designs := divisions(run.settings.get("designs", {})):
        sentences.append(f"Validation used {designs}.")
    software = (
        f"The analysis used rangecast {__version__} with the random seed {run.settings['seed']}."
    )
    return " ".join([*sentences, *study.steps, software])


def sample_size(sites: Sites) -> str:
    """How many sites there are, and of what kind."""
    tested = int((sites.sources == "test").sum())
    response = sites.response[sites.sources != "test"]
    if sites.family != "binomial":
        kind = "counts" if sites.family == "poisson" else "amounts"
        text = f"{kind} at {len(response):,} sites (mean {response.mean():.3g})"
    elif sites.background or response.all():
        text = sites.summary()["Sites"].replace(", ", " and ")
    else:
        text = (
            f"{sites.summary()['Sites'].replace(', ', ' and ')} (prevalence {response.mean():.2g})"
        )
    return text + f", with {tested:,} independent test sites" * bool(tested)


def cleaning(sites: Sites) -> str:
    """How many rows were dropped for each reason."""
    reasons = sites.dropped["reason"].value_counts()
    return "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())


def techniques(models: Mapping[str, Any]) -> str:
    """Each kind of model once, with its source and the labels that it goes by."""
    return _grouped((label, _technique(model)) for label, model in models.items())


def divisions(designs: Mapping[str, str]) -> str:
    """Each kind of design once, given each one's text in the record of the run."""

    def described(text: str) -> str:
        known = [DIVISIONS[name] for name in re.findall(r"(\w+)\(", text) if name in DIVISIONS]
        return " with ".join(reversed(known)) or "the analyst's own splitter"

    return _grouped((label, described(text)) for label, text in designs.items())


def metric_names(metrics: Sequence[Metric]) -> str:
    """The metrics, each with its variant and its source."""
    notes = (filter(None, [one.variant, _METRIC_SOURCES.get(one.name)]) for one in metrics)
    return ", ".join(
        f"{metric.title} ({note})" if note else metric.title
        for metric, note in zip(metrics, map("; ".join, notes), strict=True)
    )


def _technique(model: Any) -> str:
    if isinstance(model, CoordinatesOnly):
        return f"a baseline {TECHNIQUES['rf']} of the coordinates alone"
    names = (n for n, entry in MODELS.items() if type(model) in (entry.classifier, entry.regressor))
    text = TECHNIQUES.get(next(names, "")) or f"the estimator {label_of(model)}"
    members = ", ".join(dict.fromkeys(map(_technique, _members(model))))
    return f"{text} of {members}" if members else text


def _members(model: Any) -> Iterator[Any]:
    members = getattr(model, "members_", ())
    yield from members.values() if isinstance(members, dict) else members


def _grouped(described: Iterable[tuple[str, str]]) -> str:
    labels: dict[str, list[str]] = {}
    for label, text in described:
        labels.setdefault(text, []).append(label)
    return "; ".join(f"{text} [{listed(own, 8)}]" for text, own in labels.items())
