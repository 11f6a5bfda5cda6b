"""Choosing a model by validation, as a procedure that can itself be validated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from rangecast.arrays import Floats
from rangecast.data.sites import Sites
from rangecast.errors import InputError, listed
from rangecast.evaluation.comparison import Comparison, Protocol
from rangecast.evaluation.fitting import Procedure, fit_sites, predict_response, unwrapped
from rangecast.evaluation.loop import Advance
from rangecast.evaluation.procedures import OnPredictors
from rangecast.evaluation.ranking import format_score
from rangecast.folds import Bands, Design
from rangecast.folds.independent import Independent
from rangecast.folds.names import make_design
from rangecast.metrics.names import Metric, choose_metrics
from rangecast.parallel import Workers, derive_seed, seed_from
from rangecast.selection.ensemble import Ensemble, EnsembleRegressor
from rangecast.settings import check_choice, check_number

RULES = ("best", "simplest", "average", "omission-aicc")
DEFAULT_RULE = "average"
CHOSEN = "chosen"


@dataclass(frozen=True)
class Decision:
    """The unfitted model that was chosen, and a row for each candidate with its `reason`."""

    label: str
    estimator: Any
    table: pd.DataFrame
    comparison: Comparison


class Selected(Procedure):
    """Validate the candidates on the training sites alone, choose by a rule, and fit the choice.

    Scoring this estimator is nested validation: the honest score of the whole procedure, which
    the winner's own score overstates.

    Parameters
    ----------
    candidates : mapping from label to estimator
    design : Design, optional
        Five bands of latitude by default.
    metric : str, optional
        By default the one that `assess` ranks by.
    rule : {"best", "simplest", "average", "omission-aicc"}, optional
        The candidate with the best score; the one with fewest parameters among those that cannot
        be told from it; the mean of those; or the least AICc among candidates whose held-out
        omission at the 10th percentile is at most `omission`. The default is "average", but "best"
        for amounts, counts and `forward`.
    forward : bool
        First choose each candidate's predictors, adding one at a time while the score improves.
    repeats : int

    Attributes
    ----------
    decision_ : Decision
    """

    def __init__(
        self,
        candidates: Mapping[str, Any],
        design: Design | None = None,
        *,
        metric: str | None = None,
        rule: str | None = None,
        omission: float = 0.1,
        forward: bool = False,
        repeats: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.candidates = candidates
        self.design = design
        self.metric = metric
        self.rule = rule
        self.omission = omission
        self.forward = forward
        self.repeats = repeats
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, *, background: bool = False) -> Self:
        """Choose and fit. `groups` holds the places, as for the design's `split`."""
        sites = self._design._as_sites(pd.DataFrame(X).rename(columns=str), y, groups)
        if sites.family != "binomial":
            sites = replace(sites, response=np.asarray(y, dtype=np.float64))
        self.fit_sites(replace(sites, background=background), seed_from(self.random_state))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X: Any) -> Any:
        """The more probable label, or the expected amount."""
        expected = self._expected(X)
        return (
            self.classes_[(expected > 0.5) * 1] if self.training_.family == "binomial" else expected
        )

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of absence and presence, in two columns."""
        presence = self._expected(X)
        return np.column_stack([1 - presence, presence])

    def prepare(self, sites: Sites, seed: int) -> tuple[Any, Sites]:
        """Choose a model on these sites."""
        if isinstance(self._design.unbuffered, Independent):
            raise InputError(
                "The test records made the choice, so none are left to score it. Choose by "
                "another design, with --rank-by."
            )
        protocol = Protocol.draw(
            sites, dict([make_design(self._design)]), self.metrics(sites), None, self.repeats, seed
        )
        self.decision_ = self.decide(protocol)
        return self.decision_.estimator, sites

    def rule_for(self, sites: Sites) -> str:
        """The rule that was asked for, or else the default."""
        # An amount has no upper bound, so one member that extrapolates wildly would ruin a mean.
        alone = self.forward or sites.family != "binomial"
        return ("best" if alone else DEFAULT_RULE) if self.rule is None else self.rule

    def metrics(self, sites: Sites, more: Sequence[str] = ()) -> list[Metric]:
        """What the candidates are scored on. Refuses bad settings."""
        check_choice("The rule", self.rule_for(sites), RULES)
        check_number("omission", self.omission, 0, 1)
        if self.forward and self.rule == "average":
            raise InputError(
                "Models on different predictors are not averaged. Choose another --rule."
            )
        first = choose_metrics([self.metric] if self.metric else None, sites.kind)[0].name
        return choose_metrics(
            [first, *more, *["or_10"] * (self.rule == "omission-aicc")], sites.kind
        )

    def count_subsets(self, n_predictors: int) -> int:
        """The most sets of predictors that each candidate is tried on."""
        return n_predictors * (n_predictors + 1) // 2 if self.forward else 1

    def count_fits(self, n_folds: int, n_predictors: int) -> int:
        """The most fits that one choice and its final fit can take."""
        subsets = self.count_subsets(n_predictors)
        return 1 + len(self.candidates) * (
            subsets * n_folds * self.repeats + (self.rule == "omission-aicc")
        )

    def decide(
        self, protocol: Protocol, jobs: Workers = 1, progress: Advance | None = None
    ) -> Decision:
        """Try the candidates under a protocol, and apply the rule."""
        if protocol.design is None:
            raise InputError(
                "In-sample scores cannot choose a model. Give a --design that holds sites out."
            )
        reasons: dict[str, str] = {}
        if self.forward:
            comparison = _forward(protocol, self.candidates, reasons, jobs, progress)
        else:
            comparison = protocol.run(self.candidates, jobs=jobs, progress=progress)
        finalists = comparison.only([label for label in comparison.models if label not in reasons])
        table = self._evidence(comparison)
        table["best_set"] = (
            finalists.rankings[0].column(protocol.design, "best_set")
            if self.forward
            else table["best_set"]
        )
        for label in table.index[table["score"].isna()]:
            reasons[label] = f"no score: {table['note'][label]}"
        if (running := table.drop(list(reasons))).empty:
            raise InputError(
                f"No candidate can be chosen. {table.index[0]} has {reasons[table.index[0]]}."
            )
        if self.rule == "omission-aicc":
            table["aicc"] = _aicc(comparison, running.index)
            reasons |= _by_omission_and_aicc(table.loc[running.index], self.omission)
        else:
            reasons |= _by_score(running, self.rule_for(protocol.sites), protocol.metrics[0])
        table = (
            table.drop(columns="note").assign(reason=pd.Series(reasons)).fillna({"reason": CHOSEN})
        )
        chosen = {
            label: comparison.models[label] for label in table.index[table["reason"] == CHOSEN]
        }
        label, estimator = next(iter(chosen.items()))
        if len(chosen) > 1:
            label, family = f"the mean of {listed(chosen)}", protocol.sites.family
            regression = family != "binomial"
            estimator = EnsembleRegressor(chosen, family=family) if regression else Ensemble(chosen)
        return Decision(label, estimator, table.rename_axis("candidate").reset_index(), comparison)

    @property
    def _design(self) -> Design:
        return Bands() if self.design is None else self.design

    def _expected(self, X: Any) -> Floats:
        model, training = unwrapped(self, self.training_)
        return predict_response(
            model, pd.DataFrame(X).rename(columns=str)[list(training.predictors)]
        )

    def _evidence(self, comparison: Comparison) -> pd.DataFrame:
        rankings, design = comparison.rankings, str(comparison.protocol.design)
        values = {
            "score": "headline",
            "low": "low",
            "high": "high",
            "best_set": "best_set",
            "note": "note",
        }
        table = pd.DataFrame(
            {name: rankings[0].column(design, value) for name, value in values.items()}
        )
        fits = comparison.fold_scores.reindex(columns=["model", "parameters"])
        table["parameters"] = fits.groupby("model")["parameters"].mean()
        for ranking in rankings:
            if ranking.metric.name == "or_10":
                table["or_10"] = ranking.column(design)
        return table


def _forward(
    protocol: Protocol, candidates: Mapping[str, Any], reasons: dict[str, str], jobs: Workers,
    progress: Advance | None,
) -> Comparison:  # fmt: skip
    """Try ever larger sets of predictors. Each set that is not a model's last gets a reason."""
    sign, names = 1 if protocol.metrics[0].higher_is_better else -1, list(protocol.sites.predictors)
    steps: list[Comparison] = []
    for label, estimator in candidates.items():
        kept: list[str] = []
        leader, record = "", -np.inf
        while rest := [name for name in names if name not in kept]:
            trying = {
                f"{label} on {' + '.join([*kept, name])}": OnPredictors(estimator, [*kept, name])
                for name in rest
            }
            steps.append(protocol.run(trying, jobs=jobs, progress=progress))
            scores = (sign * steps[-1].headlines()).fillna(-np.inf)
            if scores.max() <= record:
                reasons |= dict.fromkeys(trying, "its last predictor did not improve the score")
                break
            reasons |= dict.fromkeys(
                scores.index.drop(scores.idxmax()), "another predictor improved the score more"
            )
            reasons |= {leader: "one more predictor improved the score"} if leader else {}
            leader, record = scores.idxmax(), scores.max()
            kept = list(trying[leader].names)
    comparison = steps[0]
    for step in steps[1:]:
        comparison = comparison.joined(step)
    return comparison


def _by_score(table: pd.DataFrame, rule: str, metric: Metric) -> dict[str, str]:
    """Why each candidate falls out under the rules that go by the score."""
    ranked = table.sort_values("score", ascending=not metric.higher_is_better, kind="stable")
    best = ranked.index[0]
    close = ranked[ranked["best_set"].fillna(False) | (ranked.index == best)]
    reasons = dict.fromkeys(ranked.index.drop(close.index), f"clearly worse than {best}")
    if rule == "best":
        reasons |= dict.fromkeys(close.index[1:], f"scores below {best}, though within chance")
    elif rule == "simplest":
        simplest = close["parameters"].fillna(np.inf).idxmin()
        reasons |= dict.fromkeys(close.index.drop(simplest), f"no simpler than {simplest}")
    return reasons


def _aicc(comparison: Comparison, labels: Sequence[str]) -> pd.Series:
    protocol = comparison.protocol
    records = protocol.sites.take(protocol.sites.sources != "test")
    values = {}
    for label in labels:
        fitted = fit_sites(
            comparison.models[label], records, derive_seed(protocol.seed, label, "final")
        )
        model = unwrapped(fitted, records)[0]
        if not hasattr(model, "aicc_"):
            raise InputError(f"The rule omission-aicc needs Maxent models, and {label} is none.")
        values[label] = model.aicc_
    return pd.Series(values)


def _by_omission_and_aicc(table: pd.DataFrame, limit: float) -> dict[str, str]:
    """If no candidate meets the limit, those of least omission stand in for the ones that do."""
    defined = table.dropna(subset=["aicc", "or_10"])
    reasons = dict.fromkeys(
        table.index.drop(defined.index), "no AICc: too many coefficients for the presences"
    )
    if defined.empty:
        raise InputError(
            "No candidate has an AICc: each has too many coefficients. Regularise more."
        )
    bound = max(limit, float(defined["or_10"].min()))
    low = defined[defined["or_10"] <= bound + 1e-12]
    why = f"omission above {format_score(bound)}" + ", the least of any candidate" * (bound > limit)
    reasons |= dict.fromkeys(defined.index.drop(low.index), why)
    return reasons | dict.fromkeys(
        low.index.drop(low["aicc"].idxmin()), f"AICc above that of {low['aicc'].idxmin()}"
    )
