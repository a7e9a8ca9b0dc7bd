import pytest
from texts import ROOT, planned, tiny_settings

from exposure_bias.base.errors import UserError
from exposure_bias.project.params import load_settings
from exposure_bias.stages.questions import Study
from exposure_bias.stages.schmidt2019.published import TABLE_1, paper_name

SAMPLE, PAPER, TINY = ROOT / "params.yaml", ROOT / "workflow/presets/paper.yaml", ROOT / "workflow/presets/tiny.yaml"
TEXT = TINY.read_text()
TRANSFORMERS_ONLY = {"pretrained", "revision", "heads", "layers"}
BOMB = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


def load(tmp_path, content):
    (tmp_path / "params.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(tmp_path / "params.yaml")


@pytest.mark.parametrize("path", [SAMPLE, PAPER, TINY])
def test_the_papers_presets_have_both_papers_methods_and_every_target_can_be_planned(path):
    settings = load_settings(path)
    schmidts = {"likelihood", "word_dropout", "scheduled_sampling", "raml", "erpo"}
    assert {row.method for row in settings.rows.values()} == {*schmidts, "bso"}
    assert planned(settings).plan.jobs


@pytest.mark.parametrize("path", sorted(ROOT.glob("workflow/presets/*.yaml")), ids=lambda path: path.stem)
def test_every_preset_can_be_planned_without_a_download(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "novels.tar.bz2").write_text("The user supplies this file, and planning only takes its checksum.")
    assert "page" in planned(load_settings(path)).plan.reports


def test_values_mean_what_they_do_in_yaml_1_2(tmp_path):
    settings = load(tmp_path, TEXT.replace("language: en", "language: no").replace("hidden: 32", "hidden: 064"))
    assert (settings.corpus.language, settings.model.hidden) == ("no", 64)


def test_the_paper_preset_has_the_papers_rows():
    study = Study(load_settings(PAPER))
    rows = study.listing(study.settings.rows_of_table1()).rows
    assert sorted(row.label for row in rows) == sorted(TABLE_1)
    assert all(paper_name(row) == row.label for row in rows)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("learning_rate:", "learnig_rate:", "training: 'learnig_rate' is not a setting.*mean 'learning_rate'.*Allowed"),
        ("learning_rate: 0.01", "learning_rate: 0", r"training.learning_rate: should be greater than 0, not 0"),
        ("learning_rate: 0.01", "learning_rate: .nan", "training.learning_rate: "),
        ("learning_rate: 0.01", "learning_rate: 0,01", "training.learning_rate: should be a valid number"),
        ("  patience: 1", "  patience: true", "training.patience: must be a number"),
        ("seeds: [1, 2]", "", "seeds: is missing"),
        ("hidden: 32", "hidden: 100000", "model.hidden: should be less than or equal to 16384"),
        ("dimensions: 32", "dimensions: 100000", "vectors.dimensions: should be less than or equal to 8192"),
        (
            "beta: [0.067]",
            "; ".join(f"{name}: {list(range(100))}" for name in "abcd").replace("; ", "\n    "),
            "200,000,000 in tune make 400,000,028 runs, and the limit is 2,000",
        ),
        ("seeds: [1, 2]", f"seeds: {'[' * 2000}{']' * 2000}", r"line \d+ nests deeper than the limit of 50"),
        ("seeds: [1, 2]", "seeds: &own [*own]", "more than 100,000 values"),
        ("seeds: [1, 2]", BOMB, r"line \d+: with its aliases written out, the file has more than 100,000 values"),
        ("  patience: 1", "  clip: 1", r"line \d+ is not valid YAML: 'clip' is set twice"),
        ("  patience: 1", "\tpatience: 1", r"line \d+ is not valid YAML"),
        ("device: auto", "device: gpu", "training.device: should be 'auto', 'cpu' or 'cuda', not 'gpu'"),
        ("keep: 0.9}", "keep: 1.5}", "rows.wdrop_09: keep must be between 0 and 1"),
        ("keep: 0.9}", "kep: 0.9}", "rows.wdrop_09: 'kep' is not a setting.*keep"),
        (", keep: 0.9}", "}", "rows.wdrop_09.keep: is missing"),
        ("alpha: 0.006, beta: 0.067", "alpha: .inf, beta: 1", "rows.ours: alpha must be a finite number"),
        ("beta: 0.067}", "beta: 1, gold_share: 0.9}", "exactly one of beta and gold_share"),
        ("method: erpo", "method: erpoo", "rows.ours: method: 'erpoo' is not a method. Allowed: likelihood"),
        ("method: erpo", "method: absent.py", "absent.py does not exist"),
        ("label: VAE", "label: LM", "the label LM is listed twice"),
        ("  vae:", "  v.a.e:", "the key 'v.a.e'"),
        ("seeds: [1, 2]", "seeds: [1, 1]", "seeds: 1 is listed twice"),
        ("seeds: [1, 2]", "seeds: []", "seeds: .*at least 1"),
        ("format: 4", "format: 5", "format: should be 4"),
        ("format: 4", "format: 3", "belongs to an earlier version. Run `exposure-bias upgrade`"),
        ("seeds: [1, 2]", f"seeds: {list(range(400))}", "seeds: 400 seeds times 10 in rows"),
        ("kind: gru", "kind: gru\n  pretrained: ~nouser/x", "model.pretrained: '~nouser/x' cannot be a path"),
        ("method: erpo", f"method: {'x' * 300}.py", "rows.ours.method: .*cannot be a path: File name too long"),
        ("source: lee", "source: ~nouser/x", "corpus.source.all.0: .*cannot be a path"),
        ("encoding: auto", "encoding: idna", "corpus.encoding: 'idna' is unknown"),
        ("seeds: [1, 2]", "? [1, [2]]\n: 3", r"line \d+: a list or mapping cannot name a setting"),
        ("label: VAE", "label: 'LM '", "the label LM is listed twice"),
        ("label: LM,", "label: LM, baseline: vae,", "baselines in a circle: lm, vae"),
        (
            "latent: false}",
            "model: {kind: transformer, hidden: 16384, layers: 100}}",
            "rows.lm: about .* parameters exceed the limit of 2,000,000,000. Lower model.hidden",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_refused_with_its_name_and_what_is_allowed(tmp_path, old, new, message):
    assert old in TEXT
    with pytest.raises(UserError, match=message):
        load(tmp_path, TEXT.replace(old, new))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("0.01", "1e-2").replace("800", "8e2"),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("true", "yes").replace("false", "no").replace("hidden: 32", "hidden: 032"),
        f"# café\n{TEXT}".replace(": ", ":\xa0"),
    ],
    ids=["exponents", "bom", "utf-16", "yes and 032", "no-break spaces"],
)
def test_other_spellings(tmp_path, content):
    assert planned(load(tmp_path, content)).plan.reports == planned(load_settings(TINY)).plan.reports


def test_a_reference_to_a_row_is_checked_only_when_its_target_is_asked_for():
    plan = Study(tiny_settings(tune={"row": "ours", "grid": {"keep": [1]}}, oracle={"rows": ["gone"]}))
    assert plan.report("page")
    with pytest.raises(UserError, match=r"`oracle\.rows`: there is no row 'gone'"):
        plan.report("oracle")
    with pytest.raises(UserError, match=r"(?s)`tune`.*'keep' is not a setting"):
        plan.report("tune")


@pytest.mark.parametrize("section", ["corpus", "vectors", "model", "training", "evaluation", "decoding"])
def test_the_manual_names_every_setting(section):
    text = (ROOT / "docs/settings.md").read_text("utf-8").partition(f"## `{section}`")[2].partition("\n## ")[0]
    assert [name for name in getattr(load_settings(TINY), section).model_dump() if f"`{name}`" not in text] == []
