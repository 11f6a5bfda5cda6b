"""Accuracy on the NCEAS benchmark (Elith et al. 2020): 102 species of three regions.

Each model is fitted to a species' presence-only records and scored by AUC on independent surveys.
The predictors are those of Valavi et al. (2022). Survey outcomes and coordinates enter no fit.

    python benchmarks/nceas.py                      every model, with both kinds of background
    python benchmarks/nceas.py --model ensemble --members
    python benchmarks/nceas.py --model maxent --presences 20

Best subsets takes more time than all the other models together.
"""

import argparse
import time

import harness
import numpy as np
import pandas as pd

import rangecast as rc
from rangecast.evaluation.fitting import predict_response
from rangecast.metrics import auc
from rangecast.parallel import derive_seed
from rangecast.settings import DEFAULT_SEED

PREDICTORS = {
    "CAN": "alt,asp2,ontprec,ontslp,onttemp,ontveg,watdist",
    "NZ": "age,deficit,hillshade,mas,mat,r2pet,slope,sseas,toxicats,tseas,vpd",
    "SWI": "bcc,calc,ccc,ddeg,nutri,pday,precyy,sfroyy,slope,sradyy,swb,topo",
}
CATEGORICAL = {"CAN": "ontveg", "NZ": "age,toxicats", "SWI": "calc"}
BACKGROUNDS = ["random", "target-group"]
MODELS = [
    "ensemble", "maxent", "rf", "brt", "gam", "lasso", "glm", "ann", "bioclim", "garp",
    "best-subsets",
]  # fmt: skip


def read_options(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", action="append", help="a spec; repeatable")
    parser.add_argument("--background", action="append", choices=BACKGROUNDS)
    parser.add_argument("--region", action="append", choices=list(PREDICTORS))
    parser.add_argument("--members", action="store_true", help="also score an ensemble's members")
    parser.add_argument("--presences", type=int, help="thin each species to this many records")
    parser.add_argument("--places", type=int, help="thin the background to this many places")
    parser.add_argument("--seed", type=int, default=DEFAULT_SEED)
    parser.add_argument("--out", help="a CSV file for each species' scores")
    return parser.parse_args(arguments)


def thinned(sites, presences, places, seed):
    """At most so many presences and background places, drawn at random."""
    rng = np.random.default_rng(seed)
    kept = [
        rng.permutation(np.flatnonzero(sites.response == label))[:most]
        for label, most in ((1, presences), (0, places))
    ]
    return sites.for_fitting(np.sort(np.concatenate(kept)))


def score(label, model, sites, surveyed, observed, seed, members):
    """Yield the row of one fit, and perhaps those of its members. A failed fit scores 0.5."""
    start = time.process_time()
    try:
        fitted = rc.fit(sites, {label: model}, seed=seed, jobs=1).model.estimator
    except rc.InputError as error:
        yield {"model": label, "auc": 0.5, "seconds": np.nan, "failure": str(error)}
        return
    predicted = predict_response(fitted, surveyed)
    seconds = time.process_time() - start
    yield {"model": label, "auc": auc(observed, predicted), "seconds": seconds, "failure": None}
    if members and hasattr(fitted, "member_predictions"):
        for member, own in fitted.member_predictions(surveyed).items():
            yield {"model": f"{label} > {member}", "auc": auc(observed, own)}


def run_region(region, background, options, models):
    folder = harness.shared() / "data" / "nceas" / region
    species = rc.read_species(
        folder / "po.csv.gz",
        species="spid",
        predictors=PREDICTORS[region],
        categorical=CATEGORICAL[region],
        background=folder / "bg.csv.gz" if background == "random" else background,
    )
    surveyed = pd.read_csv(folder / "env.csv.gz")[PREDICTORS[region].split(",")]
    surveys = pd.read_csv(folder / "pa.csv.gz")
    for name, sites in species.items():
        seed = derive_seed(options.seed, name)
        training = thinned(sites, options.presences, options.places, seed)
        observed = surveys[name]
        for label, model in models.items():
            for row in score(label, model, training, surveyed, observed, seed, options.members):
                yield {"background": background, "region": region, "species": name, **row}


def summarise(scores):
    table = scores.pivot_table("auc", "model", "region", sort=False)
    table["mean of regions"] = table.mean(axis=1)
    by_model = scores.groupby("model")
    table["CPU s a species"] = by_model["seconds"].mean()
    table["failed fits"] = by_model["failure"].count()
    return table.to_string(float_format="{:.4f}".format, na_rep="")


def run(options, models):
    results = []
    for background in options.background or BACKGROUNDS:
        regions = options.region or PREDICTORS
        scores = pd.DataFrame(
            row for region in regions for row in run_region(region, background, options, models)
        )
        print(f"\nMean AUC of {scores['species'].nunique()} species, {background} background")
        print(summarise(scores), flush=True)
        results.append(scores)
    if options.out:
        pd.concat(results).to_csv(options.out, index=False)


if __name__ == "__main__":
    harness.use_one_core()
    asked = read_options()
    run(asked, {spec: spec for spec in asked.model or MODELS})
