"""Every report, from the text on."""

import io
import re

import pytest
from projects import DROP, LM, ORDERING


def test_every_report_is_written(scratch, monkeypatch):
    ours = {"label": "=<b>|_$", "method": "erpo", "latent": True, "alpha": 0.006, "beta": 0.067}
    scratch.set(
        rows={"lm": LM, "vae": LM | {"label": "VAE", "latent": True}, "ours": ours, **ORDERING},
        seeds=[1, 2],
        figure4={"alphas": [0.006], "beta": 0.067},
        generation={"temperatures": [1], "samples": 5},
        continuations={"oracle": "lm", "rows": ["lm"], "prompts": 3, "prompt_tokens": 2, "tokens": 4, "particles": 2},
        oracle={"rows": ["lm", "vae"], "prefixes": 10, "particles": 2},
        decoding={"beams": [1]},
        tune={"row": "ours", "grid": {"alpha": [0.006]}},
    )
    scratch.make("page oracle tune")
    page = scratch.read("report.html")
    assert sorted(re.findall(r"<strong>Figure (\d)", page)) == list("12345678")
    assert 'alt="figure2"' not in page  # which would show one point
    assert page.index("LM scores") < page.index("Table 1")
    assert "<b>" not in page
    assert "=&lt;b&gt;|_$" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert (scratch.csv("oracle.csv")[["oracle_error", "own_error"]] > 0).all(axis=None)
    assert not [column for column in scratch.csv("tune.csv") if "test" in column]
    by_sentence = scratch.csv("sentences.csv").drop(columns="text")
    assert len(scratch.csv("samples.csv")) == 3 * 2 * 5  # rows, seeds, samples
    assert by_sentence.mean().tolist() == pytest.approx(scratch.csv("runs.csv")["test_nll"].tolist())

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"sold the gate")))
    assert sorted(scratch.command("decode ConBSO").split()) == ["gate", "sold", "the"]


def test_tuning_with_one_seed(scratch, caplog):
    scratch.set(tune={"row": "drop", "grid": {"keep": [DROP["keep"], 0.1]}})
    scratch.make("tune comparisons")
    tuning = scratch.csv("tune.csv")
    best = tuning.loc[tuning["valid_nll"].idxmin(), "keep"]
    assert f"drop: {{label: DROP, method: word_dropout, latent: false, keep: {best}}}" in caplog.text
    assert "fewer trials, 1 against 2" in scratch.read("comparisons.md")
    assert "alpha" not in caplog.text  # no row has one


def test_preview_counts_duplicates_as_the_table_does(scratch):
    lines = (scratch / "text.txt").read_text("utf-8").splitlines()
    (scratch / "text.txt").write_text("\n".join(lines * 2), "utf-8")
    scratch.set(corpus={"sentences": 60})
    scratch.make("table1")
    [counted] = re.findall(r"Dropped \d+ sentences: duplicates", scratch.read("table1.md"))
    assert counted in scratch.command("preview")
