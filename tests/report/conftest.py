from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import rangecast as rc

SCRIPT = "<script>document.title='run'</script>"


@pytest.fixture
def sites(island):
    return rc.read_sites(island.records, layers=island.folder, categorical="biome", background=500)


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """An assessment of many models with long names, names in markup, and large numbers."""
    rng, n = np.random.default_rng(0), 150
    names = [SCRIPT, "mean_temperature_of_the_warmest_quarter_from_1961_to_1990", "$x^$"]
    table = pd.DataFrame(rng.normal(size=(n, 3)) * [1, 1e5, 1e-3], columns=names).assign(
        soil=rng.choice([f"a long \x01name for 土壌 {number}" for number in range(6)], n),
        east=rng.uniform(4e5, 6e5, n),
        north=rng.uniform(5e6, 5.4e6, n),
        species=SCRIPT,
        region=rng.choice([f"{SCRIPT} {number}" for number in range(3)], n),
    )
    table["seen"] = (table[SCRIPT] + rng.normal(size=n) > 0).astype(int)
    table.loc[4, "$x^$"] = np.nan
    sites = rc.read_sites(
        table, response="seen", predictors=[*names, "soil"], x="east", y="north", crs="EPSG:32610"
    )
    models = {f"forest_with_a_very_long_label_{trees}": f"rf:{trees}" for trees in range(5, 14)}
    out = tmp_path_factory.mktemp("awkward")
    designs = {"random:3": "random:3", SCRIPT: "group:region", "bands:3": "bands:3"}
    result = rc.assess(sites, {SCRIPT: "glm:linear", **models}, designs, repeats=1, jobs=1, out=out)
    return SimpleNamespace(result=result, out=out, script=SCRIPT)
