"""The species of one table, which is read once and placed on the layers once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rangecast.arrays import Indices
from rangecast.data import availability
from rangecast.data.cleaning import cleaned, screened
from rangecast.data.coordinates import reprojected, stated_crs
from rangecast.data.formats import Source, read_table
from rangecast.data.records import require_presences, rows_where, sites_of, with_response
from rangecast.data.request import Request, split_names
from rangecast.data.sites import Sites
from rangecast.data.tables import Table, find_name, matching_names
from rangecast.errors import InputError, listed

if TYPE_CHECKING:
    from rangecast.data.layers import Layers

MOST_CATEGORIES = 1000


class Species(Mapping[str, Sites]):
    """The sites of each species by name, made when they are asked for. `read_species` makes one.

    Attributes
    ----------
    everyone : Sites
        The usable rows of all species, before any is cleaned or given background.
    """

    def __init__(self, request: Request) -> None:
        request = replace(request, crs=None if request.crs is None else stated_crs(request.crs))
        self._table = table = read_table(request.records, request.columns(), request.sheet)
        self._responses = split_names(request.response, table.names)
        self._check(request)
        self.request, layers = _with_predictors(request, table)
        name = request.species or table.layout.species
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
        self.everyone = sites_of(table, replace(self.request, where=now), layers, "records")
        self._picked = self.everyone
        for name, value in self._later.items():
            picked, reason = rows_where(self._picked.column(name, "--where"), value)
            self._picked = self._picked.drop(~picked, reason)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> Sites:
        if name not in self._names:
            raise KeyError(name)
        if self.request.species is None:
            return self._finish(self._picked, name)
        own, dropped = self._rows_of[name], self._picked.dropped
        sites = self._picked.take(np.flatnonzero(np.isin(self._picked.rows, own)))
        sites = replace(sites, dropped=dropped[dropped["row"].isin(own)].reset_index(drop=True))
        sites = replace(sites, understood={**sites.understood, "Species": name})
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
        used = replace(self.request, keep_columns=None).columns()
        if self._column and not matching_names(self._column, used):
            labels = sites.column(self._column, "the species").labels()
            absent = sites.column(response, "the response").means_absent() if response else False
            counts = labels[~np.broadcast_to(absent, len(labels))].value_counts()
            if len(names := counts.index[counts > 0]) > 1:
                raise InputError(
                    f"{self._table.origin} holds {len(names):,} species in {self._column!r}: "
                    f"{listed(names, 5)}. Run each with --species {self._column}, or pick one with "
                    f"--where '{self._column}={counts.idxmax()}'."
                )
            if len(names):
                sites = replace(sites, understood={**sites.understood, "Species": names[0]})
                # A record that was identified only to its genus may be of another species.
                sites = sites if response else sites.drop(labels.isna(), f"missing {self._column}")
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
        return replace(self.everyone, request=self.request)

    @cached_property
    def _rows_of(self) -> dict[str, Indices]:
        """The input rows of each species that --where leaves, usable or not."""
        table = self._table
        labels = table.column(str(self._column), "the species").labels()
        wanted = np.ones(len(labels), dtype=bool)
        for name, value in (self.request.where or {}).items():
            wanted &= rows_where(table.column(name, "--where"), value)[0]
        members = table.cells.groupby(labels, observed=True).indices
        return {name: table.rows[rows] for name, rows in members.items() if wanted[rows].any()}

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(self._responses if self.request.species is None else self._rows_of)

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
        if request.layers is None and not self._responses and drawn:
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
            require_presences(sites, request.family)
            if request.target_group and len(sites) == len(self.everyone):
                raise InputError(
                    "A target group needs other species' records too, but there are only these. "
                    "Give a table of the whole group, with --species or --where."
                )
        else:
            sites = with_response(sites, response, request.family)
        if (
            request.area is not None
            and sites.layers
            and sites.coordinates is not None
            and len(sites)
        ):
            sites = availability.inside(sites, sites.layers.within(request.area, sites.coordinates))
        sites = cleaned(sites, request, surveys=response is not None).with_relative_weights()
        if response is None and len(sites):
            sites = availability.with_background(sites, self._background(sites))
        sites.require_variation()
        for name in sites.categorical:
            if (count := sites.predictors[name].nunique()) > MOST_CATEGORIES:
                raise InputError(
                    f"The predictor {name!r} has {count:,} categories; the limit is "
                    f"{MOST_CATEGORIES:,}. If it is an id, leave it out or use it as the --group."
                )
        sites = screened(sites, request.max_correlation, request.max_vif)
        return replace(sites, request=replace(request, response=response))

    def _background(self, presences: Sites) -> Sites:
        request, layers = self.request, presences.layers
        if request.area is None or layers is None:
            background = self._shared_background
        elif request.draws_background:
            background = availability.drawn_background(presences, layers, request)
        else:
            background = availability.inside(self._shared_background, layers)
            described = f"{background.understood['Background']}, {layers.area_name}"
            background = replace(background, understood={"Background": described})
        return background

    @cached_property
    def _shared_background(self) -> Sites:
        request, everyone = self.request, self.everyone
        if request.target_group:
            return availability.target_group(everyone)
        if request.draws_background:
            if everyone.layers is None:
                raise InputError("No predictor is a layer, so give a --background table.")
            return availability.drawn_background(everyone, everyone.layers, request)
        plain = replace(request, where=None, max_uncertainty=None)
        return availability.table_background(
            read_like(request.background, everyone, plain, "background")
        )


def read_like(source: Source, like: Sites, request: Request, role: str) -> Sites:
    """Read test records or background points with the predictors and system of other sites."""
    table = read_table(source, request.columns())

    def present(name: str | None) -> str | None:
        return name if name is not None and matching_names(name, table.names) else None

    def applies(name: str, value: object) -> bool:
        """A choice of species carries over; a choice of year or region for training does not."""
        if not present(name):
            return False
        column = table.column(name, "--where")
        if column.name == table.layout.species or name == request.species:
            return True
        named = column.labels().isin(np.array(value, dtype=str, ndmin=1))
        return column.holds_words() and bool(named.any())

    if isinstance(request.response, str):
        table.column(request.response, "the response (name another with --test-response)")
    uncertain = present(request.uncertainty) or table.layout.uncertainty
    request = replace(
        request,
        predictors=list(like.predictors),
        categorical=like.categorical,
        where={
            name: value for name, value in (request.where or {}).items() if applies(name, value)
        },
        weights=present(request.weights),
        x=present(request.x),
        y=present(request.y),
        crs=None if table.layout.crs else request.crs,
        uncertainty=uncertain,
        max_uncertainty=request.max_uncertainty if uncertain else None,
    )
    sites = sites_of(table, request, like.layers, role)
    if sites.coordinates is not None:
        sites = replace(
            sites, coordinates=reprojected(sites.coordinates, sites.crs, like.crs), crs=like.crs
        )
    return replace(sites, request=replace(request, records=source))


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
    if not names:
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
