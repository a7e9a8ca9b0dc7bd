"""Equal tuning, and using its result."""

import pytest
from scratch import SETTINGS, Failed

from exposure_bias.base.errors import UserError
from exposure_bias.project.params import load_settings
from exposure_bias.stages.tuning.report import on_edge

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
    assert "different numbers" not in scratch.read("tune.md")
    assert "edge of its grid in training.learning_rate" in scratch.command("use-best")

    trials, settings = scratch.csv("tune.csv"), load_settings()
    best = trials.loc[trials.groupby("row")["valid_nll"].idxmin()].set_index("row")
    for key, row in settings.rows.items():
        assert row.overrides("training") == {"clip": 4, "learning_rate": best.loc[key, "training.learning_rate"]}
    assert settings.rows["drop"].method_settings["keep"] == best.loc["drop", "keep"]
    assert "# the baseline" in (scratch / "params.yaml").read_text()
    assert scratch.make("tune comparisons") == []
    assert "LM is on the edge of its grid in training.learning_rate" in scratch.csv("comparisons.csv")["reason"][0]


def test_the_reading_says_when_the_baseline_had_fewer_trials(scratch):
    scratch.set(tune={"row": "drop", "grid": {"training.learning_rate": [0.001, 0.003, 0.01]}})
    scratch.make("comparisons")
    assert "the baseline had fewer trials of the shared settings, 1 against 3)" in scratch.read("comparisons.md")
    assert "edge" not in scratch.read("comparisons.md")


def test_a_shared_grid_takes_no_methods_own_setting(scratch):
    scratch.set(tune={"grid": {"keep": [0.5]}})
    with pytest.raises(UserError, match="keep is a method's own setting"):
        load_settings()


def test_the_edge_of_a_grid():
    grid = {"rate": [1, 2, 3], "dropout": [0, 0.3], "fixed": [1], "name": ["a", "b"]}
    assert on_edge(grid, {"rate": 2, "dropout": 0, "fixed": 1, "name": "a"}) == []
    assert on_edge(grid, {"rate": 3, "dropout": 0.3, "fixed": 1, "name": "a"}) == ["rate", "dropout"]
