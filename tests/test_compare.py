"""`compare`, for work that was done anywhere."""

import random
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest
from scipy import stats
from scratch import Failed
from texts import generated_for

import exposure_bias
from exposure_bias.data.references import References
from exposure_bias.modeling.measures.registry import BUILT_IN, USUAL

WORDS = ["".join(random.Random(number).choices("abcdefghijklmnop", k=5)) for number in range(300)]
REFERENCES = [" ".join(random.Random(number).choices(WORDS, k=6 + number % 9)) for number in range(150)]


def frame(values):
    cells = list(product(*map(range, values.shape)))
    return pd.DataFrame(cells, columns=["row", "seed", "item"]).assign(value=values.ravel())


def system(errors, seed):
    draw = random.Random(f"{errors} {seed}")
    return [" ".join(draw.choice(WORDS) if draw.random() < errors else w for w in line.split()) for line in REFERENCES]


def write(name, lines, end="\n", encoding="utf-8"):
    Path(name).write_bytes("".join(line + end for line in lines).encode(encoding))


@pytest.fixture
def compare(scratch):
    (scratch / "params.yaml").unlink()
    write("ref", REFERENCES)
    return lambda line: scratch.command(f"compare {line}")


def test_readings_of_a_frame_in_any_order():
    values = np.random.default_rng(0).normal(0, 0.1, (5, 3, 200)) + np.array([0, -1, 1, 0, 0.1])[:, None, None]
    result = exposure_bias.compare(frame(values).sample(frac=1, random_state=0), 0, effect=0.1).sort_values("row")
    assert list(result) == ["row", "difference", "low", "high", "p", "reading"]
    assert result["difference"].tolist() == pytest.approx((values[1:] - values[0]).mean((1, 2)))
    assert result["reading"].tolist()[:3] == ["better", "worse", "as good"]
    assert ((result["p"] < 0.05) == (result["low"] * result["high"] > 0)).all()
    assert exposure_bias.compare(frame(values), 0, better="higher")["reading"].tolist()[:3] == [
        "worse",
        "better",
        "cannot tell",
    ]


def test_false_verdicts_and_power_from_raw_scores():
    """Ten rows, three seeds, a paired SD of 0.04 and a test set's error of 0.02."""
    generator, wrong, found = np.random.default_rng(0), [], []
    for _ in range(150):
        parts = ((0.04, (11, 3, 1)), (0.02 * 40**0.5, (11, 1, 40)), (0.05, (11, 3, 40)))
        values = sum(generator.normal(0, sd / 2**0.5, shape) for sd, shape in parts)
        result = exposure_bias.compare(frame(values), 0)
        wrong.append((result["reading"] != "cannot tell").any())
        found += list(result["high"] < 0.22)
    assert np.mean(wrong) <= 0.07
    assert np.mean(found) >= 0.85


def test_one_seed_is_about_two_models():
    values = np.random.default_rng(0).normal(size=(2, 1, 30))
    with pytest.warns(UserWarning, match="two models"):
        result = exposure_bias.compare(frame(values), 0)
    assert result["p"].item() == pytest.approx(stats.ttest_rel(*values[:, 0]).pvalue, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scores: scores.drop(index=5), "missing: row 0, seed 1, item 2"),
        (lambda scores: pd.concat([scores, scores[7:8]]), "twice: row 1, seed 0, item 1"),
        (lambda scores: scores.assign(value="0,5"), "not '0,5': row 0, seed 0, item 0"),
        (lambda scores: scores.drop(columns="seed"), "lack the column seed"),
        (lambda scores: scores.assign(row=scores["row"] + 1), "baseline '0' is not among"),
    ],
)
def test_faulty_scores_are_named(change, message):
    with pytest.raises(exposure_bias.UserError, match=message):
        exposure_bias.compare(change(frame(np.zeros((2, 2, 3)))), 0)


def test_a_table_as_a_spreadsheet_saves_it(compare):
    scores = frame(np.random.default_rng(0).normal(size=(2, 3, 20))).replace({"row": {0: "NA", 1: "=b|_"}})
    scores.to_csv("clean.csv", index=False)
    write(
        "saved.csv",
        ["My scores", *scores.rename(columns=str.title).to_csv(index=False, sep=";").split(), ";;;"],
        "\r\n",
        "utf-16",
    )
    [line] = exposure_bias.compare(scores, "NA").itertuples()
    assert f"| =b\\|\\_ | NA | {line.difference:.2f} ({line.low:.2f} to {line.high:.2f})" in compare("clean.csv")
    assert compare("saved.csv") == compare("clean.csv")


def test_the_jackknife_has_sacrebleus_score_and_the_bootstraps_error():
    outputs, references = (
        system(0.3, 1),
        References([""] * 9999, [[line] for line in REFERENCES], False, False, False, "en"),
    )
    found = {name: BUILT_IN[name]().of_corpus(generated_for(references, outputs)).items for name in USUAL}
    for name, metric in (("bleu", BLEU()), ("chrf", CHRF())):
        result = metric.corpus_score(outputs, [REFERENCES], n_bootstrap=500)
        assert np.mean(found[name]) == pytest.approx(result.score)
        assert 1.96 * stats.sem(found[name]) == pytest.approx(
            float(result.format(width=3).split("± ")[1][:5]), rel=0.15
        )


def test_outputs_of_several_seeds(compare):
    for (name, errors), seed in product({"base": 0.4, "good": 0.1, "same": 0.401}.items(), (1, 2, 3)):
        write(f"{name}.{seed}", [*system(errors, seed), ""], "\r\n", "utf-8-sig")
    printed = compare("-r ref base=base.* good=good.1,good.2,good.3 same=same.? --output out")
    lines = pd.read_csv("out/compare.csv").set_index(["measure", "row"])
    assert lines["reading"].tolist() == ["better", "cannot tell"] * 2
    good, base = (
        [BLEU().corpus_score(system(rate, seed), [REFERENCES]).score for seed in (1, 2, 3)] for rate in (0.1, 0.4)
    )
    assert lines.loc["bleu", "good"]["difference"] == pytest.approx(np.mean(good) - np.mean(base))
    assert Path("out/compare.md").read_text("utf-8") == printed
    assert {"compare.pdf", "compare_bleu.tex", "compare_chrf.tex"} < {path.name for path in Path("out").iterdir()}
    with pytest.raises(Failed, match="base has 3, good has 1"):
        compare("-r ref base=base.* good=good.1")


def test_with_one_seed_p_is_sacrebleus(compare):
    systems = {"a": system(0.3, 1), "b": system(0.27, 1)}
    for name, lines in systems.items():
        write(name, lines)
    assert "two models, and not two methods" in compare("-r ref b a --baseline a --output .")
    _, results = PairedTest(list(systems.items()), {"bleu": BLEU()}, [REFERENCES], "bs", 1000)()
    assert pd.read_csv("compare.csv")["p"][0] == pytest.approx(results["BLEU"][1].p_value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:-1], "b has 149 lines, and ref has 150"),
        (lambda lines: [*lines[:60], *lines[61:], ""], "From about line 61, the lines of b"),
        (sorted, "lines of b seem to be in another order"),
        (lambda lines: lines[:1] * len(lines), None),
        (lambda lines: system(1, 0), None),
    ],
    ids=["short", "shifted", "sorted", "collapsed", "nonsense"],
)
def test_a_misaligned_file_is_refused_and_a_poor_system_is_not(compare, change, message):
    write("a", system(0.3, 1))
    write("b", change(system(0.3, 2)))
    if message is None:
        assert "| worse" in compare("-r ref a b")
    else:
        with pytest.raises(Failed, match=message):
            compare("-r ref a b")


def test_it_imports_no_torch(compare):
    write("a", system(0.3, 1))
    program = "from exposure_bias import compare; from exposure_bias.commands import cli; "
    program += "import sys; cli.main(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, "compare", "-r", "ref", "a", "ref"], check=True, capture_output=True)
