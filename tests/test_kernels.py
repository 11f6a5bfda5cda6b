import subprocess
import sys

CALLER = """
from callee import answer
from rangecast.kernels import kernel

@kernel()
def ask():
    return answer()

print(ask(), len(ask.stats.cache_hits))
"""
CALLEE = "from rangecast.kernels import kernel\n\n@kernel()\ndef answer():\n    return {}\n"


def test_a_cached_kernel_is_reused_until_one_that_it_calls_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    printed = []
    for value in (1, None, 200):
        if value:
            (tmp_path / "callee.py").write_text(CALLEE.format(value))
        printed.append(subprocess.check_output([sys.executable, tmp_path / "caller.py"], text=True))
    assert [line.split() for line in printed] == [["1", "0"], ["1", "1"], ["200", "0"]]
