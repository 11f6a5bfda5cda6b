import subprocess
import sys

PROGRAM = """
import signal, sys, time
import rangecast, rangecast.cli

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def work(*arguments, **options):
    Finalised()
    for _ in range(500):
        time.sleep(0.01)
    sys.exit("went on")

rangecast.demo, sys.argv = work, ["rangecast", "demo"]
rangecast.cli.main()
"""


def test_ctrl_c_inside_a_finaliser_still_stops_the_run():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip()) == (130, "")
