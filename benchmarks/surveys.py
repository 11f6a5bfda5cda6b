"""The default ensemble beside its members, a BRT and a GLM, on surveys and on counts."""

import harness
import pandas as pd

import rangecast as rc

EEL_PREDICTORS = (
    "SegSumT,SegTSeas,SegLowFlow,DSDist,DSMaxSlope,USAvgT,USRainDays,USSlope,USNative,DSDam"
)


def show(title, sites, design, metrics, **options):
    result = rc.assess(
        sites, ["ensemble", "brt", "glm:linear"], [design], metrics=metrics, jobs=1, **options
    )
    scores = result.scores.query("design == @design")
    table = scores.pivot_table("fold_mean", "model", "metric", sort=False)[metrics]
    print(f"\n{title}, {design}\n{table.to_string(float_format='{:.3f}'.format)}", flush=True)


def main():
    harness.use_one_core()
    data = harness.shared() / "data"
    trout = rc.read_sites(harness.trout(), response="pres", predictors=harness.TROUT_PREDICTORS)
    show("Brook trout", trout, "bands:5", ["auc", "brier"], repeats=1)

    eels = rc.read_sites(data / "anguilla/train.csv", response="Angaus", predictors=EEL_PREDICTORS)
    test = {"test": data / "anguilla/test.csv", "test_response": "Angaus_obs"}
    show("Short-finned eel", eels, "test", ["auc", "brier"], repeats=1, **test)

    tows = pd.read_csv(data / "pacific-cod/survey.csv")
    tows = tows.assign(catch=tows["density"].round(), east=tows["X"], north=tows["Y"])
    cod = rc.read_sites(
        tows, response="catch", family="poisson", predictors="depth,east,north", x="lon", y="lat"
    )
    show(
        "Pacific cod, density rounded to a count", cod, "group:year", ["deviance", "cor"], repeats=1
    )


if __name__ == "__main__":
    main()
