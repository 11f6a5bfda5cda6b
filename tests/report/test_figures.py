import base64
import json
import re
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from rasterio import Affine

import rangecast as rc
from rangecast.data.grid import Grid
from rangecast.report.map_figures import map_figure


def labels_of(figure):
    """The boxes of all the text that is drawn, as Matplotlib measures them."""
    FigureCanvasAgg(figure).draw()
    texts = [text for legend in figure.legends for text in legend.texts]
    for axes in figure.axes:
        texts.append(axes.title)
        for axis in filter(lambda axis: axis.get_visible(), (axes.xaxis, axes.yaxis)):
            low, high = sorted(axis.get_view_interval())
            ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
            texts += [axis.label, *(tick.label1 for tick in ticks[: len(axis.get_majorticklocs())])]
    return [
        (text, text.get_window_extent()) for text in texts if text.get_text() and text.get_visible()
    ]


def check_labels(figures):
    for name, figure in figures.items():
        labels = labels_of(figure)
        for text, box in labels:
            assert figure.bbox.padded(1).contains(*box.p0), (name, text)
            assert figure.bbox.padded(1).contains(*box.p1), (name, text)
        upright = [(text, box) for text, box in labels if text.get_rotation() != 45]
        for (first, one), (second, other) in combinations(upright, 2):
            assert not one.padded(-1).overlaps(other.padded(-1)), (name, first, second)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_long_names_and_large_numbers_neither_collide_nor_leave_the_figure(awkward):
    check_labels(awkward.result.figures())


def test_nor_do_those_of_thirty_predictors():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(60, 30)) + rng.integers(0, 6, 30)) * 10.0 ** rng.integers(-3, 5, 30)
    table = pd.DataFrame(values).add_prefix("a_predictor_")
    sites = rc.read_sites(table.assign(seen=[0, 1] * 30), response="seen", predictors=list(table))
    check_labels({"curves": rc.fit(sites, "rf:5")._page.pictures["response_curves"].draw()})


def test_nor_do_the_labels_of_maps_and_runs(sites):
    figures = rc.best_subsets(sites, runs=8, keep=4, omission=1, test_share=0.3).figures()
    assert list(figures) == ["region", "measures", "votes", "outside"]
    check_labels(figures | rc.fit(sites, "glm:linear", "bands:3").figures())


@pytest.mark.parametrize(("rows", "columns"), [(192, 186), (47, 120), (200, 60)])
@pytest.mark.parametrize("count", [2, 5])
def test_the_bands_of_a_map_fit_their_figure(rows, columns, count):
    names = ["prediction", "dissimilarity", "outside_range", "spread", "applicable"][:count]
    grid = Grid(Affine(0.5, 0, -125, 0, -0.5, 40), rows, columns, "EPSG:4326")
    figure = map_figure(dict.fromkeys(names, np.zeros((rows, columns))), grid, "suitability")
    check_labels({"bands": figure})
    drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.01)
    assert page.contains(*drawn.p0)
    assert page.contains(*drawn.p1)
    assert figure.axes[1].images[0].get_clim() == (0, 1)


def test_the_files_are_the_figures_of_the_page(awkward):
    page = (awkward.out / "report.html").read_text("utf-8")
    shown = {base64.b64decode(data) for data in re.findall('base64,([^"]+)"', page)}
    files = {path.stem: path.read_bytes() for path in (awkward.out / "figures").iterdir()}
    assert shown == set(files.values())
    assert files.keys() == awkward.result.figures().keys()
    for content in files.values():
        assert not ElementTree.fromstring(content).findall(".//{*}script")


def test_the_scores_drawn_are_those_of_the_table(awkward):
    lines = awkward.result.figures()["scores"].axes[0].lines
    drawn = sorted(tuple(line.get_ydata()) for line in lines if line.get_marker() != "None")
    assert drawn == sorted(map(tuple, awkward.result.table().to_numpy()))


def test_a_journals_formats_are_written_and_go_with_their_run(survey, tmp_path):
    sites = rc.read_sites(survey, response="seen", predictors="temp")
    before = dict(matplotlib.rcParams)
    first = rc.fit(sites, "glm", out=tmp_path, figure_format="pdf")
    assert (tmp_path / "figures" / "response_curves.pdf").read_bytes().startswith(b"%PDF")
    for form, dpi in (("png", 300), ("tiff", 600)):
        with Image.open(first.save_figures(tmp_path / "mine", form)[0]) as image:
            assert image.info["dpi"][0] == pytest.approx(dpi, abs=0.1)
    assert dict(matplotlib.rcParams) == before
    (tmp_path / "figures" / "my own.pdf").write_text("mine")
    rc.assign_folds(sites, "bands:3", out=tmp_path, overwrite=True)
    left = {f"figures/{path.name}" for path in (tmp_path / "figures").iterdir()}
    listed = json.loads((tmp_path / "run.json").read_text())["files"]
    assert left - set(listed) == {"figures/my own.pdf"}
    with pytest.raises(rc.InputError, match=r"figure format.*gif"):
        rc.fit(sites, "glm", out=tmp_path / "new", figure_format="gif")
    assert not (tmp_path / "new").exists()


def test_every_figure_goes_when_its_run_is_replaced(awkward, sites, tmp_path):
    subsets = rc.best_subsets(sites, runs=4, omission=1)
    for result in (
        awkward.result,
        rc.fit(sites, "glm:linear"),
        subsets,
        rc.assign_folds(sites, "bands:2"),
    ):
        result.save(tmp_path, overwrite=True)
        assert {path.stem for path in (tmp_path / "figures").iterdir()} == set(
            result._page.pictures
        )
