"""Assigning and auditing folds, without fitting."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rangecast.data.formats import Source
from rangecast.data.sites import Sites
from rangecast.data.target import own_target, read_target
from rangecast.errors import InputError
from rangecast.evaluation.listings import site_folds
from rangecast.evaluation.plan import Draw, draw_folds
from rangecast.folds.audit import Audit, audit_folds
from rangecast.folds.base import Design
from rangecast.folds.names import DEFAULT_DESIGNS, make_design
from rangecast.parallel import Progress
from rangecast.report.audit_page import AuditPage
from rangecast.settings import DEFAULT_SEED, check_number
from rangecast.storage.run_folder import Run, RunFolder
from rangecast.workflows.candidates import labelled
from rangecast.workflows.preparation import Announce, prepare_sites
from rangecast.workflows.repeating import repeatable
from rangecast.workflows.result import Result
from rangecast.workflows.validation import MOST_REPEATS, aimed_run

_FOR_A_TARGET = (
    "random:5", "bands:10", "bands:5", "bands:2", "blocks:5", "environment:5", "knndm:5",
    "knndm:5,space=environment",
)  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Assignment(Result):
    """The folds of some designs, and their audit.

    Attributes
    ----------
    sites : Sites
        The sites that were used. `sites.dropped` lists the other rows.
    audit : Audit
        With the tables `counts`, `coverage` and `distances`.
    left_out : mapping
        Why each default design that does not fit these sites was left out.
    """

    sites: Sites
    audit: Audit
    left_out: Mapping[str, str]
    _draws: Mapping[str, list[Draw]]
    _run: Run

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    @property
    def folds(self) -> pd.DataFrame:
        """The fold of each site in each design."""
        return site_folds(self.sites, self._draws)

    @property
    def succeeded(self) -> bool:
        """Always: a design that was asked for and cannot be drawn is an error."""
        return True

    def headline(self) -> dict[str, Any]:
        """The design most like the target, if there is one, and the advice."""
        return {"design": self.audit.nearest, "message": self.findings[0]}

    def _tables(self) -> dict[str, pd.DataFrame | Iterable[pd.DataFrame]]:
        return {"folds.csv": self.folds, **self.audit.tables()}

    def _make_page(self) -> AuditPage:
        firsts = {design: self._draws[design][:1] for design in self.audit.kinds}
        return AuditPage(self.audit, site_folds(self.sites, firsts), self.left_out)


def assign_folds(
    sites: Sites,
    designs: Any = None,
    *,
    target: Any = None,
    test: Sites | Source | None = None,
    test_response: str | None = None,
    repeats: int = 1,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    figure_format: str = "svg",
    announce: Announce | None = None,
    progress: Progress | None = None,
) -> Assignment:
    """Divide the sites as `assess` would, and say which design suits the target.

    Parameters
    ----------
    sites : Sites
        From `read_sites`.
    designs : list or mapping, optional
        Specs such as "blocks:5", or splitters. By default those of `assess`; with a target, also
        blocks, environmental clusters and kNNDM.
    target : path, DataFrame, Sites or layers, optional
        The places or conditions that the model is meant for. By default the sites' own layers.
    repeats : int
        How often random designs, and those with `vary`, are redrawn.
    jobs, scheduler
        Accepted as by every procedure. One core draws the folds.
    test, test_response, seed, out, overwrite, figure_format, announce, progress
        As for `assess`.
    """
    given = dict(locals())
    check_number("repeats", repeats, 1, MOST_REPEATS, whole=True)
    asked: dict[str, Design] = labelled(designs or [], make_design, "design")
    splitters = dict(asked)
    sites = prepare_sites(sites, splitters, test, test_response)
    aim = own_target(sites) if target is None else read_target(target, sites, seed)
    defaults = () if asked else DEFAULT_DESIGNS[1:] if aim is None else _FOR_A_TARGET
    splitters = dict(map(make_design, defaults)) | splitters
    splitters = {label: design.aimed_at(aim) for label, design in splitters.items()}
    if announce:
        announce(sites.summary())

    settings = {"repeats": repeats, "seed": seed}
    run = repeatable(aimed_run("folds", settings, sites, splitters, aim), given)
    folder = None if out is None else RunFolder(out, run, overwrite, figure_format)
    draws: dict[str, list[Draw]] = {}
    left_out = {}
    for done, (label, design) in enumerate(splitters.items(), 1):
        try:
            draws |= draw_folds(sites, {label: design}, repeats, seed)
        except InputError as error:
            if label not in defaults[1:]:
                raise
            left_out[label] = str(error.__cause__ or error)
        if progress:
            progress(done, len(splitters))
    assignment = Assignment(sites, audit_folds(sites, draws, aim), left_out, draws, run)
    if folder:
        assignment.write(folder)
    return assignment
