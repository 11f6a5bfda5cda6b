"""The test on independent records."""

import numpy as np

from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.folds.base import Design, Fold


class Independent(Design):
    """Train on all the records and score the sites of the test file."""

    imitates = "wherever and whenever the test records are from"

    def folds(self, sites: Sites, rng: np.random.Generator) -> list[Fold]:
        """One fold, of the test sites."""
        test = np.flatnonzero(sites.sources == "test")
        if not len(test):
            raise InputError("The design 'test' needs independent records. Give them with --test.")
        if sites.background and sites.response[test].all():
            # Presences alone cannot be scored, so they meet the background that the model saw.
            test = np.flatnonzero(sites.sources != "records")
        return [Fold("1", test, np.arange(0))]
