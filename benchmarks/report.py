"""The CPU time of a report, beside that of importing the libraries."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import TROUT_PREDICTORS, shared, trout, use_one_core


def report_seconds(run, path):
    """Of a new result each time, since a result keeps its page. The first is a warm-up."""
    times = []
    for _ in range(6):
        result = run()
        result.headline()  # The scores are the run's work, not the report's.
        start = time.process_time()
        result.report(path)
        times.append(time.process_time() - start)
    return median(times[1:]), len(result.figures())


def main():
    use_one_core()
    import matplotlib.figure  # noqa: F401

    from rangecast import assess, assign_folds, best_subsets, fit, read_sites

    imports = time.process_time()
    print(f"Starting Python and importing rangecast with its libraries: {imports:.2f} s\n")
    few = read_sites(
        trout().sample(50, random_state=1), response="pres", predictors=TROUT_PREDICTORS
    )
    america = shared() / "data" / "south-america"
    mapped = read_sites(
        america / "heteromys_anomalus.csv", layers=america / "layers", categorical="ecoreg",
        background=2000,
    )  # fmt: skip
    runs = {
        "assess, 50 sites": lambda: assess(few, jobs=1),
        "fit, 50 sites": lambda: fit(few, jobs=1),
        "folds, 50 sites": lambda: assign_folds(few),
        "fit, 14 layers": lambda: fit(mapped, jobs=1),
        "best-subsets, 14 layers": lambda: best_subsets(mapped, runs=20, jobs=1),
    }
    print("| Report of | Figures | CPU (s) | Over imports |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for name, run in runs.items():
            seconds, figures = report_seconds(run, Path(folder, "report.html"))
            print(f"| {name} | {figures} | {seconds:.2f} | {seconds / imports:.2f} |")


if __name__ == "__main__":
    main()
