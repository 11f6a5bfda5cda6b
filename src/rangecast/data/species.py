"""The species of one table, which is read once and placed on the layers once."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from shlex import quote
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rangecast.arrays import Floats, Indices
from rangecast.data import availability, doubts
from rangecast.data.cleaning import cleaned, screened
from rangecast.data.companions import read_background
from rangecast.data.coordinates import stated_crs
from rangecast.data.formats import read_table
from rangecast.data.records import rows_where, sites_of, species_counts, with_response
from rangecast.data.request import Request, split_names
from rangecast.data.sites import Sites
from rangecast.data.tables import Table, find_name, in_one_piece, matching_names
from rangecast.errors import InputError, listed

if TYPE_CHECKING:
    from rangecast.data.layers import Layers

MOST_CATEGORIES = 1000
# So that threads which ask for species at once do not each draw what those share.
_sharing = threading.RLock()


class Species(Mapping[str, Sites]):
    """The sites of each species by name, made when they are asked for. `read_species` makes one.

    Asking for one costs in proportion to its own rows and background, and threads may do it.

    Attributes
    ----------
    everyone : Sites
        The usable rows of all species, before any is cleaned or given background.
    """

    def __init__(self, request: Request) -> None:
        request = replace(request, crs=None if request.crs is None else stated_crs(request.crs))
        table = read_table(request.records, request.columns(), request.sheet)
        self._origin = table.origin
        self._responses = split_names(request.response, table.names)
        self._check(request)
        self.request, layers = _with_predictors(request, table)
        name = request.species or table.layout.species
        if name is None and not self._responses:
            # Numbers under this name may be a survey's count of species, but not a presence's.
            name = next(iter(matching_names("species", table.names)), None)
        self._column = name and table.column(name, "the species").name
        # The target group needs the other species' rows, so they are set aside only later.
        self._later = {
            name: value
            for name, value in (request.where or {}).items()
            if request.target_group and self._column in (None, table.column(name, "--where").name)
        }
        now = {
            name: value for name, value in (request.where or {}).items() if name not in self._later
        }
        everyone = sites_of(table, replace(self.request, where=now), layers, "records")
        self.everyone = self._picked = doubts.doubting(
            everyone,
            "" if self._responses else doubts.unused_outcomes(table, self.request),
            doubts.undeclared_codes(everyone, self.request),
        )
        for name, value in self._later.items():
            picked, reason = rows_where(self._picked.column(name, "--where"), value)
            self._picked = self._picked.drop(~picked, reason)
        self._rows_of: dict[str, Indices] = {}
        if request.species is not None:
            self._rows_of = _rows_by_species(table, str(self._column), request)
            columns, dropped = map(in_one_piece, (self._picked.columns, self._picked.dropped))
            self._picked = replace(self._picked, columns=columns, dropped=dropped)
        self._names = dict.fromkeys(self._responses if request.species is None else self._rows_of)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Sites:
        if name not in self._names:
            raise KeyError(name)
        if self.request.species is None:
            return self._finish(self._picked, name)
        own, dropped = self._rows_of[name], self._picked.dropped
        sites = self._picked.take(_positions(own, self._picked.rows))
        dropped = dropped.take(_positions(own, dropped["row"].to_numpy())).reset_index(drop=True)
        columns = sites.columns.copy(deep=False)
        for at in np.flatnonzero(columns.dtypes == "category"):
            columns.isetitem(at, columns.iloc[:, at].cat.remove_unused_categories())
        understood = {**sites.understood, "Species": name}
        sites = replace(sites, columns=columns, dropped=dropped, understood=understood)
        return self._finish(sites, self._responses[0] if self._responses else None)

    @property
    def several(self) -> bool:
        """Whether the user asked for each of several species."""
        return self.request.species is not None or len(self._responses) > 1

    def only(self) -> Sites:
        """The sites of the one species that the table holds. Several are never pooled unasked."""
        if self.several:
            raise InputError("Several responses are several species. Read them with read_species.")
        response, sites = next(iter(self._responses), None), self._picked
        if self._column is None:
            return self._finish(sites, response)
        asked = matching_names(self._column, replace(self.request, keep_columns=None).columns())
        column = sites.column(self._column, "the species")
        counts = species_counts(
            column, sites.column(response, "the response") if response else None
        )
        if len(counts) > 1 and not asked:
            raise InputError(
                f"{self._origin} holds {len(counts):,} species in {self._column!r}: "
                f"{listed(counts.index, 5)}. Run each with --species {quote(self._column)}, or "
                f"pick one with --where '{self._column}={counts.idxmax()}'."
            )
        if len(counts) == 1:
            sites = replace(sites, understood={**sites.understood, "Species": counts.index[0]})
            # A record that was identified only to its genus may be of another species.
            if not response and not asked and counts.iloc[0] < len(sites):
                sites = sites.drop(column.labels().isna(), f"missing {self._column}")
        return self._finish(sites, response)

    def unclaimed(self) -> pd.DataFrame:
        """The input rows that belong to no species that is run, and why."""
        if self.request.species is None:
            return self._picked.dropped.head(0)
        claimed = np.concatenate([np.arange(0), *self._rows_of.values()])
        dropped = self._picked.drop(
            ~np.isin(self._picked.rows, claimed), f"missing {self._column}"
        ).dropped
        return dropped[~dropped["row"].isin(claimed)]

    def described(self) -> Sites:
        """All usable rows with the request that read them, which tell one batch from another."""
        understood = dict(self.everyone.understood)
        if self._responses:
            understood["Response"] = listed(self._responses)
        return replace(self.everyone, understood=understood, request=self.request.without_tables())

    def _check(self, request: Request) -> None:
        presence_only = {"background": request.background, "bias": request.bias}
        if self._responses and (
            given := [n for n, value in presence_only.items() if value is not None]
        ):
            raise InputError(
                f"--{given[0]} is for presences alone. Leave out either it or --response."
            )
        if len(self._responses) > 1 and request.species:
            raise InputError(
                "Species are either columns or rows. Give --species or several responses."
            )
        drawn = request.draws_background
        if request.layers is None and not self._responses and drawn and not _bare(request):
            raise InputError(
                "Name the observed column with --response or, if every record is a presence, give "
                "--layers to draw background from, or a --background table."
            )
        if request.bias is not None and not drawn:
            raise InputError(
                "--bias weights cells drawn from the layers. Leave out either it or --background."
            )
        if request.area is not None and request.layers is None:
            raise InputError("--area limits the layers, and there are none. Give --layers.")

    def _finish(self, sites: Sites, response: str | None) -> Sites:
        request = self.request
        if response is None:
            doubts.require_presences(sites, request.family)
            if request.target_group and len(sites) == len(self.everyone):
                raise InputError(
                    "A target group needs other species' records too, but there are only these. "
                    "Give a table of the whole group, with --species or --where."
                )
        else:
            sites = with_response(sites, response, request.family)
            sites = doubts.doubting(sites, doubts.leaks(sites))
        if request.area is not None and sites.layers and len(sites):
            assert sites.coordinates is not None
            sites = availability.inside(sites, self._within(sites.layers, sites.coordinates))
        sites = cleaned(sites, request, surveys=response is not None).with_relative_weights()
        if response is None and len(sites) and not _bare(request):
            sites = availability.with_background(sites, self._background(sites))
        if not request.for_folds or not len(sites):
            sites.require_variation()
        for name in sites.categorical:
            if (count := sites.predictors[name].nunique()) > MOST_CATEGORIES:
                raise InputError(
                    f"The predictor {name!r} has {count:,} categories; the limit is "
                    f"{MOST_CATEGORIES:,}. If it is an id, leave it out or use it as the --group."
                )
        sites = doubts.doubting(sites, doubts.few_presences(sites))
        sites = screened(sites, request.max_correlation, request.max_vif)
        return replace(sites, request=replace(request.without_tables(), response=response))

    def _within(self, layers: "Layers", records: Floats) -> "Layers":
        with _sharing:
            fixed = self._fixed_area
        return fixed or layers.within(self.request.area, records)

    def _background(self, presences: Sites) -> Sites:
        with _sharing:
            if self.request.area is None or presences.layers is None or self._fixed_area:
                return self._shared_background
        return self._background_in(presences.layers)

    def _background_in(self, layers: "Layers | None") -> Sites:
        request = self.request
        if request.draws_background:
            if layers is None:
                raise InputError("No predictor is a layer, so give a --background table.")
            return availability.drawn_background(self.everyone, layers, request)
        with _sharing:
            points = self._given_points
        if request.area is None or layers is None:
            return points
        described = f"{points.understood['Background']}, {layers.area_name}"
        return replace(availability.inside(points, layers), understood={"Background": described})

    @cached_property
    def _fixed_area(self) -> "Layers | None":
        """The layers within the study area, if that is the same for all species."""
        if self.request.area is None or self.everyone.layers is None:
            return None
        from rangecast.data.study_area import is_buffer

        area = self.request.area
        return None if is_buffer(area) else self.everyone.layers.within(area, np.empty((0, 2)))

    @cached_property
    def _shared_background(self) -> Sites:
        return self._background_in(self._fixed_area or self.everyone.layers)

    @cached_property
    def _given_points(self) -> Sites:
        if self.request.target_group:
            return availability.target_group(self.everyone)
        return availability.table_background(read_background(self.everyone, self.request))


def _bare(request: Request) -> bool:
    """Whether presences go without background."""
    return request.for_folds and request.layers is request.background is request.bias is None


def _rows_by_species(table: Table, column: str, request: Request) -> dict[str, Indices]:
    """The input rows of each species that --where leaves, usable or not."""
    labels = table.column(column, "the species").labels()
    wanted = np.ones(len(labels), dtype=bool)
    for name, value in (request.where or {}).items():
        wanted &= rows_where(table.column(name, "--where"), value)[0]
    members = table.cells.groupby(labels, observed=True).indices
    return {name: table.rows[rows] for name, rows in members.items() if wanted[rows].any()}


def _positions(wanted: Indices, rows: Indices) -> Indices:
    """Where those of the wanted rows are that occur among ascending rows."""
    first, after = (np.searchsorted(rows, wanted, side) for side in ("left", "right"))
    return np.asarray(first[first < after])


def _with_predictors(request: Request, table: Table) -> "tuple[Request, Layers | None]":
    """The request with its predictors as lists of names, and the layers that are among them."""
    layers = None
    if request.layers is not None:
        from rangecast.data.rasters import open_layers

        layers = open_layers(
            request.layers,
            split_names(request.predictors, ()),
            categorical=split_names(request.categorical, ()),
            align=request.align,
            nodata=request.nodata,
            crs=request.layers_crs,
        )
    available = layers.names if layers else []
    names = (
        list(dict.fromkeys(split_names(request.predictors, [*available, *table.names])))
        or available
    )
    if not names and not request.for_folds:
        raise InputError(
            "No predictors are named, and columns are never taken unasked. "
            f"Give --layers, or choose with --predictors from: {listed(table.all_names, 40)}."
        )
    categorical, continuous = (
        [
            find_name(name, names, "There is no predictor", flag)
            for name in split_names(asked, names)
        ]
        for flag, asked in (
            ("--categorical", request.categorical),
            ("--continuous", request.continuous),
        )
    )
    if both := set(categorical) & set(continuous):
        raise InputError(f"{listed(both)} cannot be both categorical and continuous. Choose one.")
    if layers is not None:
        columns = [
            n for n in names if matching_names(n, table.names) and not matching_names(n, available)
        ]
        layers = layers.select([name for name in names if name not in columns])
        undeclared = [name for name in layers.names if name not in categorical + continuous]
        if codes := layers.few_codes(undeclared):
            found = listed(f"{name} ({count} values)" for name, count in codes.items())
            raise InputError(
                f"These layers hold only a few whole numbers, which may be codes: {found}. Declare "
                f"each, as in --categorical {','.join(codes)} or --continuous {','.join(codes)}."
            )
    named = replace(request, predictors=names, categorical=categorical)
    return named, layers if layers and layers.names else None
