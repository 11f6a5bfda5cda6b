"""What a comparison of models adds to the methods paragraph and to ODMAP."""

from collections.abc import Collection, Sequence

from rangecast.errors import listed
from rangecast.evaluation.comparison import Comparison
from rangecast.evaluation.ranking import Ranking, format_score
from rangecast.evaluation.uncertainty import DRAWS
from rangecast.report.map_parts import NOVELTY, quantity
from rangecast.report.methods import Study, metric_names
from rangecast.report.model_parts import RESPONSE_SHAPES, nesting


def comparison_study(
    comparison: Comparison, rankings: Sequence[Ranking], pictures: Collection[str], model: str
) -> Study:
    """How the models were scored, and how one `model` did. `pictures` name the page's figures."""
    headline, sites = rankings[0], comparison.protocol.sites
    models = {**comparison.models, **comparison.results.fitted}
    fields = {
        **_performance(headline, model),
        "Model workflow": "Fit in each training fold and score on the sites held out, as under "
        "Methods." * (headline.design is not None),
        "Nested data": nesting(sites, models.values()),
        "Response shapes": RESPONSE_SHAPES * ("response_curves" in pictures),
        "Variable importance": "Permutation in held-out folds" * ("importance" in pictures),
        "Novel environments": NOVELTY * ("map" in pictures),
        "Prediction unit": quantity(sites),
        "Threshold selection": listed(
            f"{ranking.metric.title}: {ranking.metric.threshold}, from the training rows"
            for ranking in rankings
            if ranking.metric.threshold
        ),
    }
    if headline.design is not None:
        fields["Training data"] = "The sites that each fold does not withhold"
        if len(models) > 1:
            fields["Model selection"] = f"By {headline.metric.title} under {headline.design}"
    return Study(models, _steps(comparison, rankings), fields)


def _steps(comparison: Comparison, rankings: Sequence[Ranking]) -> list[str]:
    protocol, headline = comparison.protocol, rankings[0]
    steps = [f"Predictions were scored by {metric_names(protocol.metrics)}."]
    if (design := headline.design) is None:
        return steps
    pooled = "pooled" in set(headline.column(design, "basis"))
    basis = "pooled over folds" if pooled else "as the mean of the folds' scores"
    if len(protocol.draws[design][0].folds) == 1:
        basis = "on the sites held out"
    several = len(comparison.models) > 1
    steps.append(
        "Scaling, tuning and any choice of terms were redone inside each training fold"
        + (", and all models saw the same folds." if several else ".")
    )
    steps.append(
        f"{'Models were ranked by' if several else 'The score reported is'} "
        f"{headline.metric.title} under {design}, {basis}"
        + " (Wenger & Olden 2012)" * (headline.kinds[design] == "transfer")
        + "."
    )
    if (repeats := headline.scores["repeats"].max()) > 1:
        steps.append(f"Random folds and fits were repeated {repeats:,} times, and averaged.")
    if headline.column(design, "low").notna().any():
        steps.append(
            f"The 95% intervals come from {DRAWS:,} draws of a Bayesian bootstrap (Rubin 1981) "
            f"over blocks of sites and folds{', paired across models' * several}."
        )
    if len(nulls := comparison.nulls):
        steps.append(
            f"Each model was compared with up to {nulls['nulls'].max():,} null models, fitted to "
            "random presences and scored on the real ones (Bohl et al. 2019)."
        )
    return steps


def _performance(ranking: Ranking, model: str) -> dict[str, str]:
    """The scores of a model, by the kind of data that they were measured on."""
    scores: dict[str, list[str]] = {}
    for design, kind in ranking.kinds.items():
        data = "training" if kind == "in-sample" else "test" if design == "test" else "validation"
        score = format_score(ranking.column(design)[model])
        scores.setdefault(data, []).append(f"{score} ({design})")
    return {
        f"Performance on {data} data": f"{ranking.metric.title} of {model}: {', '.join(own)}"
        for data, own in scores.items()
    }
