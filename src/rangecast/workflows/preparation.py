"""Getting sites ready for a procedure."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rangecast.data.cleaning import REPEATED
from rangecast.data.formats import Source
from rangecast.data.reading import read_test_sites
from rangecast.data.sites import Sites
from rangecast.errors import InputError
from rangecast.folds.base import Design
from rangecast.folds.columns import Forward
from rangecast.folds.independent import Independent

if TYPE_CHECKING:
    from rangecast.data.layers import Layers

Announce = Callable[[Mapping[str, str]], None]
"""Called with named lines for the user to read before the fits begin."""


def layer_files(layers: "Layers | None") -> list[Path]:
    """The files that workers must see in order to read some layers."""
    bands = [layer.source.band for layer in layers.members] if layers else []
    return [band.path for band in bands if hasattr(band, "path")]


def prepare_sites(
    sites: Sites, designs: dict[str, Design], test: Sites | Source | None, test_response: str | None
) -> Sites:
    """Drop the sites that some design cannot place, before any folds are made.

    Test records follow the others, and their design is added to `designs`.
    """
    if not isinstance(sites, Sites):
        raise InputError(f"Sites are needed, not a {type(sites).__name__}. Use read_sites first.")
    for label, design in designs.items():
        for name in design.columns:
            column = sites.column(name, f"the design {label}")
            gaps = column.labels().isna() & (sites.sources != "background")
            sites = sites.drop(gaps, f"missing {column.name}")
    timeless = sites.request is not None and sites.request.time is None
    for design in designs.values():
        if (
            isinstance(design, Forward)
            and timeless
            and sites.dropped["reason"].isin(REPEATED).any()
        ):
            raise InputError(
                "Repeated records were dropped whatever their year, which would empty the later "
                f"periods. Give --time {design.column}."
            )
    # Folds alone can be made of presences without background.
    if not (len(sites) and sites.request and sites.request.for_folds):
        sites.require_variation()
    if test is None:
        return sites
    if not any(isinstance(design, Independent) for design in designs.values()):
        designs["test"] = Independent()
    held = test if isinstance(test, Sites) else read_test_sites(test, sites, test_response)
    return sites.with_test(held)
