"""Accuracy on the NCEAS benchmark (Elith et al. 2020): 102 species of three regions.

Each model is fitted to a species' presence-only records and scored by AUC on independent surveys.
The predictors are those of Valavi et al. (2022). Survey outcomes and coordinates enter no fit.

    python benchmarks/nceas.py                      every model, with both kinds of background
    python benchmarks/nceas.py --model ensemble --members
    python benchmarks/nceas.py --model ensemble --presences 5
    python benchmarks/nceas.py --model ensemble --background target-group --places 50
"""

import argparse
import time

import harness
import numpy as np
import pandas as pd

import rangecast as rc
from rangecast.evaluation.fitting import fit_sites, predict_response
from rangecast.metrics import auc
from rangecast.parallel import derive_seed
from rangecast.selection.names import make_model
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


def read_options():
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
    return parser.parse_args()


def thinned(sites, presences, places, seed):
    """At most so many presences and background places, drawn at random."""
    rng = np.random.default_rng(seed)
    kept = [
        rng.permutation(np.flatnonzero(sites.response == label))[:most]
        for label, most in ((1, presences), (0, places))
    ]
    return sites.for_fitting(np.sort(np.concatenate(kept)))


def score(spec, sites, surveyed, observed, seed, members):
    """Yield the row of one fit, and perhaps those of its members. A failed fit scores 0.5."""
    model = make_model(spec, "binomial", False, {})
    start = time.process_time()
    try:
        fitted = fit_sites(model, sites, seed)
    except (RuntimeError, rc.InputError) as error:
        yield {"model": spec, "auc": 0.5, "seconds": np.nan, "failure": str(error)}
        return
    predicted = predict_response(fitted, surveyed)
    seconds = time.process_time() - start
    yield {"model": spec, "auc": auc(observed, predicted), "seconds": seconds, "failure": None}
    if members and hasattr(fitted, "member_predictions"):
        for label, own in fitted.member_predictions(surveyed).items():
            yield {"model": f"{spec} > {label}", "auc": auc(observed, own)}


def run_region(region, background, options):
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
        for spec in options.model or MODELS:
            for row in score(spec, training, surveyed, surveys[name], seed, options.members):
                yield {"background": background, "region": region, "species": name, **row}


def summarise(scores):
    table = scores.pivot_table("auc", "model", "region", sort=False)
    table["mean of regions"] = table.mean(axis=1)
    by_model = scores.groupby("model")
    table["CPU s a species"] = by_model["seconds"].mean()
    table["failed fits"] = by_model["failure"].count()
    return table.to_string(float_format="{:.4f}".format, na_rep="")


def main():
    options = read_options()
    harness.use_one_core()
    results = []
    for background in options.background or BACKGROUNDS:
        regions = options.region or PREDICTORS
        scores = pd.DataFrame(
            row for region in regions for row in run_region(region, background, options)
        )
        print(f"\nMean AUC of {scores['species'].nunique()} species, {background} background")
        print(summarise(scores), flush=True)
        results.append(scores)
    if options.out:
        pd.concat(results).to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
