"""What the intervals add to the default assessment of the brook trout."""

import time

from harness import TROUT_PREDICTORS, trout, use_one_core

import rangecast as rc


def timed(sites, repeats):
    """CPU seconds of the fits with their scores, and of the bootstrap, which runs when asked."""
    start = time.process_time()
    result = rc.assess(sites, repeats=repeats, jobs=1)
    assert len(result.fold_scores)
    scored = time.process_time()
    assert result.scores["low"].notna().all()
    return scored - start, time.process_time() - scored


if __name__ == "__main__":
    use_one_core()
    options = {"response": "pres", "predictors": TROUT_PREDICTORS, "group": "huc10"}
    timed(rc.read_sites(trout()[::40], **options), repeats=1)  # Compiles the kernels.
    run, draws = timed(rc.read_sites(trout(), **options), repeats=5)
    print(f"Fits and scores {run:.1f} s; 1,000 draws {draws:.2f} s, which adds {draws / run:.1%}")
