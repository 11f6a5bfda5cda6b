"""One binomial GLMM fit and prediction beside GPBoost, glmmTMB and glmer, on one core.

The model has linear and squared terms and one random intercept. The peers get standardised
predictors, GPBoost a finished design matrix, and neither it nor glmer computes standard errors.
Run with --no-r to leave out R, which takes minutes.
"""

import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from scipy.special import expit

from rangecast.models.linear import GLMM


def simulated(n_rows, n_predictors, n_groups):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_predictors))).add_prefix("x")
    groups = rng.integers(n_groups, size=n_rows)
    eta = X.x0 - 0.5 * X.x0**2 - 0.5 * X.x1 + rng.normal(size=n_groups)[groups]
    return X, (rng.random(n_rows) < expit(eta)).astype(int), groups


def inputs():
    """Each case's title, its data, and the R peers that can finish it in reasonable time."""
    swiss, trout, both = harness.swiss(), harness.trout(), ["glmmTMB", "glmer"]
    yield "Swiss trees", (swiss[harness.SWISS_PREDICTORS], swiss.presence, swiss.group), both
    yield "Brook trout", (trout[harness.TROUT_PREDICTORS], trout.pres, trout.huc10), both
    yield "Simulated, small", simulated(50, 2, 8), both
    yield "Simulated, ten times the rows", simulated(100_000, 6, 4_500), ["glmmTMB"]
    yield "Simulated, wide", simulated(10_000, 30, 450), ["glmmTMB"]


def timed(program, work, repeats):
    seconds, loglik = harness.cpu_seconds(work, repeats)
    return {"program": program, "seconds": seconds, "loglik": f"{loglik:.4f}"}


def ours(terms, X, y, groups):
    model = GLMM(terms).fit(X, y, groups=groups)
    model.predict_proba(X)
    return model.loglik_


def gpboost(design, y, codes):
    from gpboost import GPModel

    model = GPModel(group_data=codes, likelihood="bernoulli_logit", num_parallel_threads=1)
    model.fit(y=y, X=design)
    expit(design @ np.ravel(model.get_coef(std_err=False)))
    return -model.get_current_neg_log_likelihood()


def compare(X, y, groups, r_peers):
    rows = [timed("rangecast", lambda: ours("quadratic", X, y, groups), 10)]
    scaled, codes = (X - X.mean()) / X.std(), pd.factorize(groups)[0]
    if harness.found("gpboost"):
        design = np.column_stack([np.ones(len(X)), scaled, scaled**2])
        rows.append(timed("GPBoost", lambda: gpboost(design, np.asarray(y, float), codes), 5))
    if "--no-r" not in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "sites.csv"
            scaled.assign(y=y, group=codes).to_csv(path, index=False)
            rows += harness.run_r("glmm.R", path, *r_peers) or []
    return [*rows, timed("rangecast, selecting terms", lambda: ours("select", X, y, groups), 3)]


if __name__ == "__main__":
    harness.use_one_core()
    for title, (X, y, groups), r_peers in inputs():
        size = f"{len(X):,} rows, {X.shape[1]} predictors, {len(set(groups)):,} groups"
        harness.show(f"{title}: {size}", compare(X, y, groups, r_peers))
