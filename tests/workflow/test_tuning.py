"""Equal tuning, and using its result."""

from itertools import combinations

import numpy as np
import pytest
from projects import DROP, LM
from scipy.stats import qmc
from scratch import SETTINGS, Failed

from exposure_bias.base.errors import UserError
from exposure_bias.project.params import load_settings
from exposure_bias.stages.tuning.report import expected_best
from exposure_bias.study.searches import Range, Search

ROWS = """
rows:
  lm: {label: LM, method: likelihood, training: &both {clip: 4}} # the baseline
  drop:
    label: DROP
    method: word_dropout
    keep: 0.7
    training: *both
"""


def test_the_shared_grid_is_crossed_with_a_rows_own_and_the_best_points_become_the_rows(scratch):
    tune = [{"grid": {"training.learning_rate": [1e-5, 0.01]}}, {"row": "drop", "grid": {"keep": [0.1, 0.9]}}]
    text = "".join(f"{name}: {value}\n" for name, value in (SETTINGS | {"tune": tune}).items() if name != "rows")
    (scratch / "params.yaml").write_text(text + ROWS)
    with pytest.raises(Failed, match="unfinished or out of date"):
        scratch.command("use-best")
    assert len(scratch.make("tune")) == 2 + 2 * 2
    assert "different numbers" in scratch.read("tune.md")
    assert "edge of its search in training.learning_rate" in scratch.command("use-best")

    trials, settings = scratch.csv("tune.csv"), load_settings()
    best = trials.loc[trials.groupby("row")["valid_nll"].idxmin()].set_index("row")
    for key, row in settings.rows.items():
        assert row.overrides("training") == {"clip": 4, "learning_rate": best.loc[key, "training.learning_rate"]}
    assert settings.rows["drop"].method_settings["keep"] == best.loc["drop", "keep"]
    assert "# the baseline" in (scratch / "params.yaml").read_text()
    assert scratch.make("tune comparisons") == []
    assert "the baseline had fewer trials, 2 against 4" in scratch.csv("comparisons.csv")["reason"][0]


def test_no_verdict_is_given_while_the_baseline_has_had_fewer_trials(scratch):
    grid = {"training.learning_rate": [0.001, 0.003, 0.01]}
    for tune, is_withheld in (({"row": "drop", "grid": grid}, True), ({"grid": grid}, False)):
        scratch.set(tune=[tune])
        scratch.make("table1 comparisons")
        line = scratch.csv("comparisons.csv").iloc[0]
        assert (line["reading"] == "withheld") == ("fewer trials, 1 against 3" in line["reason"]) == is_withheld


def test_every_row_gets_the_same_quasi_random_trials_and_a_teacher_gets_none(scratch):
    shared = {"trials": 3, "seeds": [1], "ranges": {"training.learning_rate": {"log": [1e-4, 0.1]}}}
    rows = {"lm": LM, "drop": DROP, "first": {"method": "likelihood", "corpus": {"source": "./text.txt"}}}
    rows["then"] = {"method": "likelihood", "start_from": "first"}
    scratch.set(tune=[shared, {"row": "drop", "ranges": {"keep": [0.5, 1]}}], seeds=[1, 2], rows=rows)
    scratch.make("tune")
    trials = scratch.csv("tune.csv")
    rates = trials.groupby("row")["training.learning_rate"].agg(list).to_dict()
    assert rates == {key: [0.00316, 0.000562, 0.0178] for key in ("lm", "drop", "then")}
    assert trials["keep"].dropna().tolist() == [0.667, 0.833, 0.556]
    scratch.command("use-best")
    assert [title for title in scratch.make("comparisons") if "seed 1" in title] == []
    assert "trials" not in scratch.read("comparisons.md")
    scratch.set(tune=[shared | {"trials": 4}, {"row": "drop", "ranges": {"keep": [0.5, 1]}}])
    assert len(scratch.make("tune")) == 3


def test_trials_fill_their_ranges_evenly():
    ranges = {f"x{at}": Range(linear=(0, 1)) for at in range(5)}
    points = np.array([list(point.values()) for point in Search({}, ranges, 16, None, [""]).points])
    assert qmc.discrepancy(points) < np.quantile(
        [qmc.discrepancy(each) for each in np.random.default_rng(0).random((99, 16, 5))], 0.05
    )


def test_the_expected_best_is_the_mean_over_all_sets_of_trials():
    values = [1, 2, 4, 8, 9]
    expected = [np.mean(list(map(max, combinations(values, n)))) for n in range(1, 6)]
    assert [expected_best(values, n) for n in range(1, 6)] == pytest.approx(expected)


def test_a_shared_grid_takes_no_methods_own_setting(scratch):
    scratch.set(tune={"grid": {"keep": [0.5]}})
    with pytest.raises(UserError, match="keep is a method's own setting"):
        load_settings()


def test_the_edge_of_a_grid():
    grid = {"rate": [1, 2, 3], "dropout": [0, 0.3], "fixed": [1], "name": ["a", "b"]}
    assert Search(grid, {}, None, None, [""]).edges({"rate": 2, "dropout": 0, "fixed": 1, "name": "a"}) == []
    assert Search(grid, {}, None, None, [""]).edges({"rate": 3, "dropout": 0.3, "fixed": 1, "name": "a"}) == [
        "rate",
        "dropout",
    ]


def test_a_row_counts_as_tuned_although_its_method_has_no_use_for_a_shared_setting(scratch):
    smoothed = {"training": {"label_smoothing": 0.1}}
    scratch.set(rows={"lm": LM | smoothed, "mrt": {"method": "mrt"} | smoothed})
    scratch.set(tune=[{"grid": {"training.label_smoothing": [0, 0.1]}}])
    settings = load_settings()
    assert [settings.searches[key].place_of(row, settings)["trials"] for key, row in settings.rows.items()] == [2, 2]
