"""Rows that override sections, baselines and grids."""

import pytest
from pydantic import ValidationError
from texts import planned

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import explain
from exposure_bias.stages.questions import Settings, Study

LM, VAE = {"method": "likelihood"}, {"method": "likelihood", "latent": True}
DROP = {"method": "word_dropout", "keep": 0.9}


def study_of(rows, **sections):
    return Study(Settings.model_validate({"corpus": "lee", "seeds": [1], "rows": rows, **sections}))


def run_of(study, key):
    return study.train(study.settings.rows[key], 1)


def test_the_embeddings_start_apart_from_the_rewards_normalisation():
    study = study_of({"lm": LM}, vectors={"normalization": "whiten"}, model={"embeddings": "unit"})
    reward, start = (study.plan.jobs[run_of(study, "lm").inputs[role]] for role in ("vectors", "embeddings"))
    assert (reward.settings["normalization"], start.settings["normalization"]) == ("whiten", "unit")
    assert reward.inputs["raw"] == start.inputs["raw"]


def test_an_override_is_the_same_run_as_that_setting_in_the_section():
    rows = {"lm": LM, "own": LM | {"model": {"dropout": 0.3, "hidden": 128}, "training": {"free_bits": 4, "clip": 1}}}
    study, other = study_of(rows), study_of({"lm": LM}, model={"dropout": 0.3}, training={"clip": 1})
    assert run_of(study, "lm").folder != run_of(study, "own").folder == run_of(other, "lm").folder
    assert study.settings.differences(study.settings.rows["own"]) == {"model.dropout": 0.3, "training.clip": 1}


def test_baselines():
    dropout = {"model": {"dropout": 0.3}}
    rows = {"drop": DROP, "lm": LM, "vae": VAE, "strong": LM | dropout, "both": DROP | dropout}
    rows |= {"latent": DROP | {"latent": True}, "named": DROP | {"baseline": "vae"}}
    settings = study_of(rows).settings
    assert {key: settings.baseline_of(key) for key in rows} == {
        **{"drop": "lm", "lm": None, "vae": "lm", "strong": "lm", "both": "strong", "latent": "vae", "named": "vae"}
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"model": {"dropout": 2}}, "rows.own.model.dropout: should be less than 1"),
        ({"training": {"threads": 2}}, "rows.own.training: 'threads' is not a setting here"),
        ({"model": "big"}, "rows.own: model should hold settings"),
        ({"baseline": "own"}, "rows.own.baseline: 'own' is not another row. Allowed: lm"),
    ],
)
def test_a_bad_override_is_named(row, message):
    with pytest.raises(ValidationError) as caught:
        study_of({"lm": LM, "own": LM | row})
    assert message in explain(caught.value)


def test_a_method_with_a_field_named_baseline_gets_it(tmp_path):
    (tmp_path / "own.py").write_text(
        "import dataclasses, exposure_bias\n@dataclasses.dataclass(frozen=True)\nclass Own(exposure_bias.Method):\n"
        "    baseline: float\n    model: str = 'a'\n    def loss(self, step): pass\n"
    )
    study = study_of({"lm": LM, "own": {"method": str(tmp_path / "own.py"), "baseline": 0.5, "model": "b"}})
    assert run_of(study, "own").settings["method"] == {"baseline": 0.5, "model": "b"}
    assert study.settings.baseline_of("own") == "lm"


def test_several_rows_are_tuned_each_over_its_grid():
    grids = [{"row": "lm", "grid": {"training.learning_rate": [0.003, 0.01], "model.dropout": [0, 0.2]}}]
    grids.append({"row": "drop", "grid": {"keep": [0.9, 0.8]}})
    study = planned(study_of({"lm": LM, "drop": DROP}, tune=grids).settings)
    tuned = set(study.report("tune").inputs.values())
    assert len(tuned) == 6
    assert {run_of(study, "lm").folder, run_of(study, "drop").folder} < tuned
    with pytest.raises(UserError, match=r"(?s)`tune`.*'hiden' is not a setting"):
        study_of({"lm": LM}, tune={"row": "lm", "grid": {"model.hiden": [8]}}).report("tune")
