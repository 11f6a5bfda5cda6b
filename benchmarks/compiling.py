"""What the first run costs: CPU time with an empty cache of kernels, and then with a full one.

Name models, or `demo`, to run only those: python benchmarks/compiling.py GARP demo
"""

import os
import subprocess
import sys
import tempfile

import harness
import pandas as pd

MODELS = ["GLM", "GLMM", "GAM", "Lasso", "Maxent", "NeuralNetwork", "RandomForest", "GARP"]
TIMER = "import atexit, time; atexit.register(lambda: print(time.process_time()))\n"
DEMO = """
import sys, tempfile, rangecast
with tempfile.TemporaryDirectory() as folder:
    rangecast.demo(folder + "/demo", jobs=1)
"""
MODEL = """
import sys, numpy as np, rangecast.models
random = np.random.default_rng(0)
X = random.normal(size=(300, 4))
y = random.logistic(size=300) < X[:, 0]
model = getattr(rangecast.models, sys.argv[1])()
model.fit(X, y, groups=random.integers(9, size=300)).predict_proba(X)
"""


def run(case, cache):
    """The CPU seconds of a new process, imports included, and whether it said that it compiled."""
    done = subprocess.run(
        [sys.executable, "-c", TIMER + (DEMO if case == "demo" else MODEL), case],
        env=os.environ | harness.ONE_THREAD | {"NUMBA_CACHE_DIR": cache},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout.split()[-1]), "Compiling for this machine" in done.stderr


def main():
    rows = []
    for case in sys.argv[1:] or ["demo", *MODELS]:
        with tempfile.TemporaryDirectory() as cache:
            (cold, said), (warm, said_again) = run(case, cache), run(case, cache)
        rows.append((case, cold, warm, cold - warm, (cold - warm) / warm, said, said_again))
    names = ["case", "first", "second", "compiling", "ratio", "first compiled", "second compiled"]
    print(pd.DataFrame(rows, columns=names).to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
