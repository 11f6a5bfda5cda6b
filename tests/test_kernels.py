import gc
import json
import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.codegen import JITCodeLibrary

from rangecast import compiler
from rangecast.kernels import kernel, part

CALLER = """
from callee import answer
from rangecast.kernels import kernel

@kernel()
def ask():
    return answer()

print(ask(), len(ask.stats.cache_hits))
"""
CALLEE = "from rangecast.kernels import step\n\n@step\ndef answer():\n    return {}\n"
DRAW = """
import numpy as np
from rangecast.kernels import random_bits
print(random_bits(np.zeros(1, np.uint64)))
"""
INPUTS = """
import gc, json, numba, numpy as np, pandas as pd, rangecast.models as models

random = np.random.default_rng(0)
X = random.normal(size=(80, 3))
y, groups = random.logistic(size=80) < X[:, 0], random.integers(6, size=80)
frozen = [one.astype(float) for one in (X, y)]
for one in frozen:
    one.flags.writeable = False
cases = [
    (X, y), (np.asfortranarray(X), y), (X.astype(np.float32), y.astype(np.int8)), (X[:, :1], y),
    (X[:, ::2], y), frozen, (pd.DataFrame(X).add_prefix("x"), pd.Series(y)),
    (np.round(3 * X).astype(int), y), (pd.DataFrame({"x": X[:, 0], "kind": ["a", "b"] * 40}), y),
]
for name in "GLM GLMM GAM Lasso Maxent NeuralNetwork RandomForest GARP".split():
    for rows, response in cases:
        for weights in (None, np.broadcast_to(2.0, 80)):
            model = getattr(models, name)().fit(rows, response, weights, groups=groups)
        model.predict_proba(rows), model.predict_proba(rows[:1]), model.predict_proba(rows[::2])
print(json.dumps({
    f"{one.__module__}.{one.__name__}": list(map(str, one.signatures))
    for one in gc.get_objects()
    if isinstance(one, numba.core.dispatcher.Dispatcher) and one.stats.cache_path
}))
"""


def run(*arguments, **environment):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done


def test_a_cached_kernel_is_reused_until_one_that_it_calls_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    printed = []
    for value in (1, None, 200):
        if value:
            (tmp_path / "callee.py").write_text(CALLEE.format(value))
        printed.append(run(tmp_path / "caller.py").stdout.split())
    assert printed == [["1", "0"], ["1", "1"], ["200", "0"]]


def test_only_the_first_run_says_that_it_compiles(tmp_path):
    first, second = (run("-c", DRAW, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    # The first output of the published SplitMix64 from a state of 0.
    assert int(first.stdout) == int(second.stdout) == 0xE220A8397B1DCDAF
    assert (first.stderr.count("Compiling for this machine"), second.stderr) == (1, "")


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")
@pytest.mark.parametrize(("mode", "hits"), [(0o700, "1"), (0o777, "0")])
def test_without_a_writable_install_or_home_only_a_private_folder_is_used(tmp_path, mode, hits):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(7))
    # Not even root can make a folder where a file is.
    (blocked := tmp_path / "__pycache__").touch()
    (folder := tmp_path / f"rangecast-kernels-{os.getuid()}").mkdir()
    folder.chmod(mode)
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    printed = [run(tmp_path / "caller.py", TMPDIR=str(tmp_path), **places) for _ in range(2)]
    assert [done.stdout.split() for done in printed] == [["7", "0"], ["7", hits]]
    assert any(folder.iterdir()) == (hits == "1")


def test_no_shape_layout_or_type_of_input_compiles_a_kernel_again():
    signatures = json.loads(run("-c", INPUTS).stdout)
    assert sum(map(bool, signatures.values())) > 30
    assert {name: found for name, found in signatures.items() if len(found) > 1} == {}


@pytest.mark.skipif(numba.version_info.short > compiler.NEWEST_KNOWN, reason="a later Numba")
def test_a_part_is_compiled_once_and_other_programs_kernels_as_ever():
    @part()
    def total(values, first):
        return values[first] + values[first + 1]

    def both(values):
        return total(values, 0) * total(values, 1)

    ours, theirs = kernel()(both), numba.njit(lambda values: values.sum())
    ours._cache.disable()
    values = np.array([1.0, 2.0, 4.0])
    assert (ours(values), total(values, 1), theirs(values)) == (18, 6, 7)
    (result,) = total.inner.overloads.values()
    assert "define available_externally" in result.library.get_llvm_str()
    assert type(theirs.overloads[theirs.signatures[0]].library) is JITCodeLibrary
    assert gc.isenabled()
