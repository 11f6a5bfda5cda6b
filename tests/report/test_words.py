import html
import re

import numpy as np
import pytest

import rangecast as rc
from rangecast.folds.names import DESIGNS
from rangecast.report import methods
from rangecast.report.odmap import ELEMENTS
from rangecast.report.references import REFERENCES
from rangecast.selection.names import MODELS


def section(page, heading):
    part = re.search(f">{heading}</h2>(.*?)<(h2|footer)", page, re.DOTALL)[1]
    return html.unescape(re.sub("<[^>]+>", " ", part))


@pytest.fixture
def sites(survey):
    return rc.read_sites(survey, response="seen", predictors="temp,rain")


def test_the_answer_gives_the_numbers_of_the_tables(sites):
    result = rc.assess(sites, ["glm:rain", "glm:temp"], ["random:5", "bands:5"], repeats=1)
    scores = result.scores.query("metric == 'auc' and model == 'glm:temp'").set_index("design")
    score, low, high = scores.loc["bands:5", ["fold_mean", "low", "high"]]
    answer = {question: " ".join(own) for question, own in result._page.answer().items()}
    assert "glm:temp ranks first of 2 models, so it is the one to use" in answer["Which model"]
    assert f"AUC {score:.3f} (95% interval {low:.3f} to {high:.3f})" in answer["What to expect"]
    assert f"gives it {scores['fold_mean']['random:5']:.3f}" in answer["Random validation"]
    folds = result.fold_scores.query("model == 'glm:temp' and design == 'bands:5'")["auc"]
    assert f"Single folds gave {folds.min():.3f} to {folds.max():.3f}" in answer["What to expect"]
    assert "chance" not in answer["What to expect"]


def test_a_winner_without_skill_is_not_recommended(survey):
    survey["noise"] = np.random.default_rng(1).normal(size=len(survey))
    sites = rc.read_sites(survey, response="seen", predictors="rain,noise")
    text = " ".join(rc.assess(sites, ["glm:rain", "glm:noise"], "bands:5").findings)
    assert "has not shown any skill" in text
    assert "the one to use" not in text


def test_nor_is_the_baseline(survey):
    survey["seen"] = (survey["lon"] > 7.5).astype(int)
    sites = rc.read_sites(survey, response="seen", predictors="rain")
    first = rc.assess(sites, ["glm", "coordinates"], "bands:2", repeats=1).findings[0]
    assert first == "Under bands:2, coordinates ranks first of 2 models."


def test_a_distant_target_is_said_to_be_harder_than_the_design(sites, survey):
    far = survey.assign(lon=survey["lon"] + 60, temp=survey["temp"] + 10)
    answer = rc.assess(sites, "glm", "bands:5", target=far)._page.answer()
    assert "bands:5 is easier than the step to the target" in answer["What to expect"][-1]
    assert "% in temp" in answer["Where not to trust it"][-1]


def test_the_methods_cite_what_was_used_and_nothing_else(sites, tmp_path):
    result = rc.fit(sites, "ensemble:glm+rf", "blocks:3", metrics="tss")
    text = section(result.report(tmp_path / "r.html").read_text("utf-8"), "Methods")
    cited = {citation for citation, reference in REFERENCES.items() if reference in text}
    assert cited == {
        *("Araújo & New 2007", "McCullagh & Nelder 1989", "Breiman 2001", "Roberts et al. 2017"),
        *("Allouche et al. 2006", "Brier 1950", "Rubin 1981", "Wenger & Olden 2012"),
        "Zurell et al. 2020",
    }
    assert f"{int(sites.response.sum())} presences" in text


def test_every_model_and_design_is_described_with_a_known_source():
    assert methods.TECHNIQUES.keys() == MODELS.keys()
    assert {maker.__name__ for maker, _ in DESIGNS.values()} <= methods.DIVISIONS.keys()
    texts = " ".join([*methods.TECHNIQUES.values(), *methods.DIVISIONS.values()])
    assert set(re.findall(r"\(([^)]+\d{4})\)", texts)) <= REFERENCES.keys()


def test_each_element_of_odmap_is_filled_or_left_to_the_author(awkward):
    page = (awkward.out / "report.html").read_text("utf-8")
    filled, left = section(page, "ODMAP").split("Left to the author")
    for part, elements in ELEMENTS.items():
        own = re.search(f"{part}: ([^.]*)", left)[1].split(", ")
        for name in elements:
            assert (f"{part}: {name} " in filled) != (name.lower() in own)
    assert "Overview: Focal taxon" in filled
    assert re.search(r"missing \$x\^\$ +records +5 +1", section(page, "What was dropped"))


def test_a_notebook_shows_the_answer_and_the_table_as_text(awkward):
    shown = awkward.result._repr_html_()
    assert "<script" not in shown
    assert "&lt;script&gt;" in shown
    assert f"{awkward.result.table().iloc[0, 0]:.3f}" in shown
    assert all(rule.strip().startswith(".rangecast") for rule in re.findall("(.*){", shown))
