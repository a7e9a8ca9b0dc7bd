import json

import pytest

from exposure_bias.base.errors import UserError
from exposure_bias.project.params import load_migrated, load_settings
from exposure_bias.stages.questions import Study
from exposure_bias.store.migrations import profiles, systems

SHORT = "corpus: lee # the text\nseeds: [1]\nrows:\n  lm: {method: likelihood}\n"


def migrated(tmp_path, content):
    (tmp_path / "params.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    settings, rewritten = load_migrated(tmp_path / "params.yaml")
    if rewritten:
        with pytest.raises(UserError, match=r"exposure-bias upgrade|Save it as UTF-8"):
            load_settings(tmp_path / "params.yaml")
        assert migrated(tmp_path, rewritten.text) == (settings, None)
    return settings, rewritten and rewritten.text


def test_format_1_keeps_the_defaults_that_it_had(tmp_path):
    settings, text = migrated(tmp_path, f"format: 1\n{SHORT}training:\n  patience: null # mine\ntable2: {{}}\n")
    training, model, table = settings.training, settings.model, settings.rows["bso"]
    assert (training.patience, training.evaluations_per_epoch, training.average, training.weight_decay) == (
        None,
        1,
        0,
        0,
    )
    assert (model.embeddings, model.embedding_scale) == ("whiten", 1)
    assert (settings.model_of(table).initialization, table.bso_adagrad, table.bleu_context) == (
        "pytorch",
        "continued",
        False,
    )
    assert "patience: null # mine" in text
    assert "corpus: lee # the text" in text


@pytest.mark.parametrize("rows", ["rows:\n  BSO: {method: likelihood} # mine\n", "rows: {BSO: {method: likelihood}}\n"])
def test_systems_become_rows_that_inherit_nothing(tmp_path, rows):
    sections = (
        "model: {tied: true}\ntraining: {schedule: cosine, warmup_steps: 9, precision: bfloat16, batch_size: 3}\n"
    )
    table = "table2:\n  test_beams:\n    - 1\n    - 7\n\n# my seeds\nseeds: [1]\n"
    settings, text = migrated(tmp_path, f"format: 2\ncorpus: {{source: lee, subwords: true}}\n{sections}{rows}{table}")
    assert list(settings.rows) == ["BSO", "pretraining", "seq2seq", "bso_2", "conbso"]
    assert ("table2" in text, "# my seeds\nseeds" in text, "# mine" in text) == (False, True, "# mine" in rows)
    assert (settings.decoding.beams, settings.decoding.length_penalties) == ([7, 1], [0])
    study = Study(settings)
    run = study.train(settings.rows["conbso"], 1)
    assert "subwords" not in [job.kind for job in study.plan.needed_by(run)]
    assert systems.as_system(run.settings, "methods.bso") == {
        **{"hidden": 96, "layers": 1, "dropout": 0.2, "initialization": "uniform", "batch_size": 64, "clip": 5},
        **{"valid_beam": 5, "valid_sentences": 1000, "method": "bso", "learning_rates": [0.02, 0.2], "seed": 1},
        "objective": {"constrained": True, "cost": "one", "first_beam": 2, "last_beam": 6, "epochs_per_beam": 1}
        | {"bleu_context": True},
        **{"fresh_adagrad": True, "epochs": 7},
    }


def test_methods_keep_the_defaults_that_they_had(tmp_path):
    rows = "  a: {method: tailr, floor: 0.5}\n  b:\n    method: distillation\n    teacher: lm\n"
    settings = migrated(tmp_path, f"format: 2\n{SHORT}{rows}")[0]
    assert settings.rows["a"].method_settings == {"gamma": 0.1, "floor": 0.5}
    assert settings.rows["b"].method_settings["beta"] == 0


def test_a_users_own_splits_keep_their_overlap(tmp_path):
    (tmp_path / "a").write_text("A text.")
    corpus = f"corpus: {{source: {{train: {tmp_path}/a, test: {tmp_path}/a}}}}"
    assert migrated(tmp_path, f"format: 2\n{SHORT.replace('corpus: lee', corpus)}")[0].corpus.overlap == "keep"


def test_reward_becomes_the_rewards_normalisation_everywhere(tmp_path):
    uses = "  own: {method: likelihood, model: {embeddings: reward}}\nmodel: {embeddings: reward}\n"
    grid = "tune: {row: lm, grid: {model.embeddings: [reward, unit, random]}}\n"
    settings, _ = migrated(tmp_path, f"{SHORT}{uses}{grid}vectors: {{normalization: unit}}\n")
    assert settings.model.embeddings == settings.model_of(settings.rows["own"]).embeddings == "unit"
    assert settings.tune[0].grid == {"model.embeddings": ["unit", "random"]}


def test_a_file_without_a_format_is_current_unless_its_runs_are_older(tmp_path):
    assert migrated(tmp_path, SHORT)[1] is None
    (tmp_path / "runs/a").mkdir(parents=True)
    (tmp_path / "runs/a/job.json").write_text('{"format": 2}')
    assert migrated(tmp_path, SHORT)[1] == f"format: 4\n{SHORT}training:\n  average: 0.997\n"


def test_format_3_keeps_its_average_and_its_lstms_start_and_nothing_else_changes(tmp_path):
    rows = (
        "  lstm: {method: tailr, corpus: {task: ordering}, model: {kind: lstm}, training: &short {max_epochs: 2}}\n"
        "  tuned: {method: likelihood, model: {pretrained: some/model}, training: *short}\n"
        "  more: {method: likelihood, start_from: tuned}\n"
        "  own: {method: likelihood, training: {average: 0.5}}\n"
    )
    old = migrated(tmp_path, f"format: 3\n{SHORT}{rows}")[0]
    new = migrated(tmp_path, f"format: 4\n{SHORT}{rows}")[0]
    assert [old.training_of(row).average for row in old.rows.values()] == [0.997, 0.997, 0, 0, 0.5]
    assert [new.training_of(row).average for row in new.rows.values()] == ["auto", "auto", 0, 0, 0.5]
    assert [each.model_of(each.rows["lstm"]).initialization for each in (old, new)] == ["uniform", "pytorch"]
    assert old.rows["lstm"].method_settings == new.rows["lstm"].method_settings

    pretrained = f"{SHORT}model: {{pretrained: some/model}}\n"
    assert migrated(tmp_path, f"format: 3\n{pretrained}")[1] == f"format: 4\n{pretrained}"


def test_the_code_page_that_was_guessed_is_written_down(tmp_path):
    for name, page in {"lee": "windows-1250", "austen": "windows-1251"}.items():  # the second was only tried
        (folder := tmp_path / f"data/subset-{name}").mkdir(parents=True)
        (folder / "subset.json").write_text(json.dumps({"read": [{"encoding": "utf-8"}, {"encoding": page}]}))
        (folder / "job.json").write_text(
            json.dumps({"settings": {"encoding": "auto", "source": {"all": {"name": name}}}})
        )
    settings, text = migrated(tmp_path, f"format: 2 # café\n{SHORT}".encode("cp1252"))
    assert settings.corpus.encoding == "cp1250"
    assert "# café" in text


def test_a_profile_gets_each_rule_that_measure_stood_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "profiles/mine/config.yaml").parent.mkdir(parents=True)
    path.write_text("jobs: 9 # mine\nset-resources:\n  measure: {gpu: 1}\n  decode: {gpu: 2}\n")
    assert len(list(profiles.migrate())) == 1
    content = profiles.round_trip.load(path.read_text())["set-resources"]
    assert (content["evaluate"], content["decode"], "reference" in content) == ({"gpu": 1}, {"gpu": 2}, False)
    assert "# mine" in path.read_text()
    assert list(profiles.migrate()) == []
