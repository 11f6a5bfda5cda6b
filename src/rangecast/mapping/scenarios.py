"""Opening the layers that a model is projected on, now and in each scenario."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rangecast.data.layers import Layers
from rangecast.data.rasters import LayerSource, open_layers
from rangecast.data.tables import find_name, matching_names
from rangecast.errors import InputError, listed


def open_scenarios(
    source: LayerSource,
    scenarios: Mapping[str, LayerSource],
    fixed: Sequence[str],
    kinds: Mapping[str, bool],
    area: Any,
    **reading: Any,
) -> dict[str, Layers]:
    """The layers of each scenario, after those of the baseline, whose name is empty.

    `kinds` says of each predictor whether it is categorical. Only the `fixed` ones are taken from
    the baseline, so that a misnamed file can never leave today's climate in a future map.
    """
    names, coded = list(kinds), [name for name in kinds if kinds[name]]
    if fixed and not scenarios:
        raise InputError("--fixed names layers that scenarios reuse. Give a --scenario too.")
    fixed = [find_name(name, names, "The model has no predictor", "--fixed") for name in fixed]
    if scenarios and not (changing := [name for name in names if name not in fixed]):
        raise InputError("Every predictor is --fixed, so no scenario can differ. Fix fewer.")

    def opened(layers: LayerSource, wanted: list[str], whose: str, remedy: str) -> Layers:
        options = reading | {
            "align": reading["align"] if layers is source else bool(reading["align"])
        }
        found = open_layers(layers, wanted, categorical=coded, **options)
        if missing := [name for name in wanted if not matching_names(name, found.names)]:
            raise InputError(
                f"The model needs the layers {listed(missing, 40)}, but {whose} "
                f"only: {listed(found.names, 40)}. {remedy}"
            )
        return found.select(wanted)

    baseline = opened(source, names, "--layers holds", "Add those layers, or rename their files.")
    stacks = {"": baseline}
    for name, layers in scenarios.items():
        remedy = "Rename its files, or name in --fixed those that do not change."
        own = opened(layers, changing, f"the scenario {name} holds", remedy)
        if fixed:
            # Led by the baseline, so that --align brings the scenario to its grid.
            parts = [baseline.select(fixed), own]
            own = open_layers(parts, categorical=coded, align=bool(reading["align"])).select(names)
        stacks[name] = own
    if area is None:
        return stacks
    if re.fullmatch(r"[\d.]+ ?[a-zA-Z]{0,5}", str(area)) and not Path(str(area)).exists():
        raise InputError(
            f"--area is {area}, but a model holds no records to buffer. Give polygons."
        )
    return {name: one.within(area, np.empty((0, 2))) for name, one in stacks.items()}
