"""What the benchmarks share: the data, one core, side-by-side timing and a call to R."""

import json
import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

SWISS_PREDICTORS = ["ddeg", "precyy", "swb", "sradyy", "slope", "topo"]
TROUT_PREDICTORS = ["meanJulyTemp", "prcp", "area", "slope_pcnt", "forest", "allonnet"]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(done.returncode, time.perf_counter() - start, used.ru_utime + used.ru_stime, megabytes)
"""


def shared():
    """The folder that holds data/ and reference/."""
    if "RANGECAST_SHARED" not in os.environ:
        sys.exit("Set RANGECAST_SHARED to the folder that holds data/ and reference/.")
    return Path(os.environ["RANGECAST_SHARED"])


def swiss():
    return pd.read_csv(shared() / "reference" / "swiss_trees.csv")


def trout():
    return pd.read_csv(shared() / "data" / "brook-trout" / "sites.csv.gz", dtype={"huc10": str})


def use_one_core():
    """Start this script again with one thread for each library, unless that is so already."""
    if any(os.environ.get(name) != value for name, value in ONE_THREAD.items()):
        again = subprocess.run([sys.executable, *sys.argv], env=os.environ | ONE_THREAD)
        sys.exit(again.returncode)


def cpu_seconds(work, repeats=5):
    """The least CPU time of `work()` over some runs after a warm-up, and its last result."""
    result = work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def command_cost(*arguments, status=0):
    """The wall seconds, CPU seconds and peak megabytes of `python` with these arguments."""
    # An installation keeps Python's bytecode, even if this environment does not.
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
    ended, *costs = subprocess.check_output(command, env=settings).split()
    if int(ended) != status:
        sys.exit(f"Status {int(ended)} from: {arguments}")
    return dict(zip(("seconds", "cpu", "MB"), map(float, costs), strict=True))


def found(peer):
    """Whether a Python module or a program is installed. Names the peer if it is not."""
    present = bool(shutil.which(peer) or find_spec(peer))
    if not present:
        print(f"Peer not found: {peer}")
    return present


def run_r(script, *arguments):
    """Run an R script of this folder and return the JSON that it prints last, or None."""
    if not found("Rscript"):
        return None
    command = ["Rscript", Path(__file__).parent / script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD)
    if done.returncode:
        print(f"Peer not found or failed in {script}: {done.stderr.strip()}")
        return None
    return json.loads(done.stdout.strip().splitlines()[-1])


def show(title, rows):
    """Print rows with `program` and `seconds`, and each one's time as a multiple of the first."""
    table = pd.DataFrame(rows)
    table.insert(2, "ratio", table["seconds"] / table["seconds"].iloc[0])
    print(f"\n{title}\n{table.to_string(index=False, float_format='{:.4g}'.format)}")
