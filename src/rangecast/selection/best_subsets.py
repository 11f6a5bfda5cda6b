"""The best-subsets procedure of Anderson, Lew & Peterson (2003), as an estimator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from rangecast.arrays import Floats, Indices
from rangecast.errors import InputError
from rangecast.evaluation.fitting import count_parameters, unseeded
from rangecast.models.base import Classifier, Training
from rangecast.models.garp import GARP
from rangecast.models.garp.estimator import encoded_votes
from rangecast.models.garp.sample import Pool
from rangecast.models.predictors import Predictors
from rangecast.parallel import seed_from, spread
from rangecast.selection.optimal_region import OUTSIDE_BAND, Choice, choose_runs
from rangecast.selection.resampled import ResampledRun
from rangecast.selection.runs import HoldOut, Run, make_run, measure_runs, random_share
from rangecast.settings import check_choice, check_number

MOST_RUNS = 50_000
_ROUND = 100


@dataclass(frozen=True)
class Search:
    """All the runs that were made, their measures, and the choice among them."""

    runs: list[Run]
    table: pd.DataFrame
    choice: Choice
    shortfall: str
    """Says so if fewer runs passed than were wanted."""


class BestSubsets(Classifier):
    """Make many runs, keep those of low omission and central commission, and let them vote.

    The prediction is the share of the kept runs that predict presence. Undecided counts as
    absent, so that a run cannot pass by deciding little. Runs that fail the limit are never kept.

    Parameters
    ----------
    estimator : estimator, optional
        GARP by default. Any other model is fitted to a random 70% of the rows in each run, cut at
        the threshold that omits `omission` of its training presences, and measured on the rest.
    runs : int, optional
        1,000 for GARP and 100 for other models.
    omission : float
        The hard limit on a run's omission.
    soft : float, optional
        A soft limit instead: this share of the runs pass, those of least omission.
    keep : int, optional
        By default a tenth of the runs, half of `until`, or all that lie in the `band`.
    centre : {"median", "mean"}
        The runs kept are those nearest to this commission of the runs that passed.
    band : (float, float), optional
        Only runs whose commission lies in this band pass.
    until : int, optional
        Stop once this many runs have passed; `runs` is then the most that are made.
    test_share : float
        The share of the records that each run holds out, drawn anew, to measure it on.
    extrinsic : bool
        Limit the omission of test records. By default it is that of the training records.
    n_jobs : int, optional
        The number of cores; one by default.

    Attributes
    ----------
    members_ : list
        The runs that were kept.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        runs: int | None = None,
        omission: float = 0.05,
        soft: float | None = None,
        keep: int | None = None,
        centre: str = "median",
        band: tuple[float, float] | None = None,
        until: int | None = None,
        test_share: float = 0.0,
        extrinsic: bool = False,
        categorical: Sequence[str | int] | None = None,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.runs = runs
        self.omission = omission
        self.soft = soft
        self.keep = keep
        self.centre = centre
        self.band = band
        self.until = until
        self.test_share = test_share
        self.extrinsic = extrinsic
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state

    def search(
        self,
        predictors: Predictors,
        rows: Training,
        hold_out: HoldOut | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Search:
        """Make and measure the runs, and choose. `hold_out` takes the place of `test_share`."""
        self.check_settings(tested=hold_out is not None)
        # Runs must differ, whatever seed the user gave the model.
        template = unseeded(GARP() if self.estimator is None else self.estimator)
        if self.resampled:
            template = ResampledRun(template, omission=self.omission)
        seed = seed_from(self.random_state)
        folds = hold_out or random_share(rows, self.test_share, seed)

        last_used: dict[bytes, Training] = {}

        def training(withheld: Indices) -> Training:
            """Runs that hold out the same rows, or none, share the work of preparing the rest."""
            if (own := last_used.get(withheld.tobytes())) is None:
                own = rows.take(np.delete(np.arange(len(rows.y)), withheld))
                own = own if self.resampled else Pool.of(own)
                last_used.clear()
                last_used[withheld.tobytes()] = own
            return own

        def one(number: int) -> Run:
            fold = folds(number)
            own = training(fold.withheld)
            return make_run(
                template, predictors, own, rows.take(fold.test), fold.name, seed, number
            )

        def work(numbers: range) -> list[Run]:
            return list(map(one, numbers))

        # A GARP run is too short to be worth handing to a worker alone.
        step, total = 1 if self.resampled else 10, self.n_runs
        runs: list[Run] = []
        while len(runs) < total:
            last = min(total, len(runs) + _ROUND) if self.until else total
            numbers = range(len(runs) + 1, last + 1)
            batches = [numbers[start : start + step] for start in range(0, len(numbers), step)]
            for batch in spread(work, batches, self.n_jobs or 1):
                runs += batch
                if progress:
                    progress(len(runs), total)
            table = measure_runs(runs)
            passed = np.flatnonzero(self._choose(table).passed)
            if self.until and len(passed) >= self.until:
                total = int(passed[self.until - 1]) + 1
        runs, table = runs[:total], table.head(total)
        choice = self._choose(table)
        return Search(runs, table, choice, self._shortfall(table, choice))

    def check_state(self) -> None:
        """Refuse loaded runs that could not take this model's encoded rows."""
        if {type(member) for member in self.members_} not in ({GARP}, {ResampledRun}):
            raise ValueError("the best subset has no runs, or runs of a wrong kind")
        if any(member.predictors_ != self.predictors_ for member in self.members_):
            raise ValueError("the runs of the best subset have other predictors")

    def keeping(self, search: Search) -> "BestSubsets":
        """A fitted copy whose members are the runs that a search has selected."""
        members = [search.runs[run].model for run in np.flatnonzero(search.choice.selected)]
        fitted: BestSubsets = clone(self).set_params(n_jobs=None)
        learnt = {"predictors_", "n_features_in_", "feature_names_in_", "classes_"}
        fitted.__dict__.update(
            {name: one for name, one in vars(members[0]).items() if name in learnt}
        )
        fitted.members_, fitted.notes_ = members, []
        return fitted

    def count_parameters(self) -> float:
        """Those of all the runs that were kept."""
        return sum(map(count_parameters, self.members_))

    def _fit(self, training: Training) -> None:
        search = self.search(self.predictors_, training)
        self.members_ = [search.runs[run].model for run in np.flatnonzero(search.choice.selected)]
        if not self.members_:
            raise RuntimeError(search.shortfall)
        if search.shortfall:
            self.notes_.append("fewer runs passed than were to be kept")

    def _predict(self, X: Floats) -> Floats:
        if isinstance(self.members_[0], GARP):
            votes = encoded_votes(self.members_, X)
        else:
            votes = np.zeros(len(X))
            for member in self.members_:
                votes += member.predict_encoded(X)
        return np.asarray(votes / len(self.members_))

    @property
    def resampled(self) -> bool:
        """Whether the model is other than GARP, so that runs are made to differ by their rows."""
        return not (self.estimator is None or isinstance(self.estimator, GARP))

    @property
    def n_runs(self) -> int:
        """The most runs that will be made."""
        return (100 if self.resampled else 1000) if self.runs is None else self.runs

    def _wanted(self, n_runs: int) -> int | None:
        if self.keep is not None or self.band is not None:
            return self.keep
        return max(1, self.until // 2 if self.until else round(n_runs / 10))

    @property
    def limited(self) -> str:
        """The measure that the limit on omission applies to."""
        return "test_omission" if self.extrinsic else "omission"

    def _choose(self, table: pd.DataFrame) -> Choice:
        return choose_runs(
            table[self.limited].to_numpy(),
            table["commission"].to_numpy(),
            limit=self.omission,
            soft=self.soft,
            band=self.band,
            centre=self.centre,
            keep=self._wanted(len(table)) or len(table),
        )

    def _shortfall(self, table: pd.DataFrame, choice: Choice) -> str:
        passed, wanted = (
            int(choice.passed.sum()),
            max(self._wanted(len(table)) or 1, self.until or 1),
        )
        if passed >= wanted:
            return ""
        if (table["note"] != "").all():
            return f"Every run failed: {table['note'][0]}."
        looser = "allow more omission" if self.soft is None else "raise the soft limit"
        if passed:
            band = "widen the band, " if self.band else ""
            return (
                f"Only {passed:,} of {len(table):,} runs passed, fewer than the {wanted:,} wanted. "
                f"No failing run fills the gap; make more runs, {band}or {looser}."
            )
        start = f"None of {len(table):,} runs passed."
        outside = table["commission"][choice.reasons == OUTSIDE_BAND]
        if len(outside):
            return (
                f"{start} The {len(outside):,} of low omission have a commission of "
                f"{outside.min():.3f} to {outside.max():.3f}, and none is in the band. Move it."
            )
        if table[self.limited].isna().all():
            return f"{start} None had a presence among its test records. Give some."
        return (
            f"{start} The least omission was {table[self.limited].min():.1%}, against a limit of "
            f"{self.omission:.1%}. Allow more omission, or use a soft limit."
        )

    def check_settings(self, tested: bool) -> None:
        """Refuse bad settings, given whether test records come from elsewhere."""
        total = self.n_runs
        check_number("runs", total, 1, MOST_RUNS, whole=True)
        check_number("omission (a share, so 5% is 0.05)", self.omission, 0, 1)
        check_number("test_share", self.test_share, 0, 0.9)
        check_choice("centre", self.centre, ("median", "mean"))
        for name in ("keep", "until"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1, total, whole=True)
        if self.soft is not None:
            check_number("soft (a share of the runs)", self.soft, 0.001, 1)
            if self.until is not None:
                raise InputError(
                    "Under a soft limit some runs always pass. Leave out soft or until."
                )
        if self.band is not None:
            if np.shape(self.band) != (2,):
                raise InputError(
                    f"band is {self.band!r}; it must be two shares, such as 0.45 and 0.65."
                )
            check_number("The lower end of band", self.band[0], 0, 1)
            check_number("The upper end of band", self.band[1], self.band[0], 1)
        if self.extrinsic and not (tested or self.test_share):
            raise InputError(
                "Extrinsic omission needs test records. Give --test, --test-share or --design."
            )
