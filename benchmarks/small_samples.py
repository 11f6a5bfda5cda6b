"""The NCEAS benchmark thinned to rare species and to small target groups."""

import harness
import nceas

from rangecast.selection import Ensemble
from rangecast.selection.default_members import BACKGROUND_MEMBERS


def main():
    harness.use_one_core()
    usual = Ensemble(list(BACKGROUND_MEMBERS))
    models = {"ensemble": "ensemble", "usual members": usual, "maxent": "maxent"}
    for title, arguments in {
        "5 presences": ["--presences=5"],
        "10 presences": ["--presences=10"],
        "A target group of 50 places": ["--places=50", "--background=target-group"],
    }.items():
        print(f"\n== {title}")
        nceas.run(nceas.read_options(arguments), models)


if __name__ == "__main__":
    main()
