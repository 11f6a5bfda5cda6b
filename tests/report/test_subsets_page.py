from dataclasses import replace

import rangecast as rc


def test_selected_runs_that_avoid_some_folds_are_pointed_out(sites):
    page = rc.best_subsets(sites, runs=12, keep=12, omission=1, design="bands:3")._page
    assert "held out only" not in " ".join(page.findings())
    easy = page.runs.assign(selected=page.runs["fold"] == page.runs["fold"][0])
    assert "held out only 1 of the 3 folds" in " ".join(replace(page, runs=easy).findings())


def test_rows_that_chose_the_runs_are_not_called_a_test(sites):
    findings = rc.best_subsets(sites, "glm", runs=4, omission=0.5).findings
    assert "also chose the runs, so this is not a test" in " ".join(findings)
