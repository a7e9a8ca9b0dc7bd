"""`compare`, for work that was done anywhere."""

import json
import random
import re
import subprocess
import sys
import warnings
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
from exposure_bias.commands.compare import scores as scores_module
from exposure_bias.commands.compare import tables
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
        (lambda scores: pd.concat([scores, scores[7:8].assign(value=1)]), "twice: row 1, seed 0, item 1"),
        (lambda scores: scores.assign(value="0,5"), "not '0,5': row 0, seed 0, item 0"),
        (lambda scores: scores.drop(columns="value"), "lack the column value"),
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
    assert lines["reading"].tolist() == ["better", "cannot tell"] * 4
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
        (lambda lines: [lines[at] for at in sorted(range(150), key=str)], "sorted as text"),
        (lambda lines: [f"{line} ." for line in lines], "b is tokenised .* --tokenized"),
        (lambda lines: [json.dumps({"text": line}) for line in lines], "b holds JSON"),
        (lambda lines: lines[:1] * len(lines), None),
        (lambda lines: system(1, 0), None),
    ],
    ids=["short", "shifted", "sorted", "numbers as text", "tokenised", "json", "collapsed", "nonsense"],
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


def one_line(values, **options):
    with warnings.catch_warnings(action="ignore"):
        [line] = exposure_bias.compare(
            values if isinstance(values, pd.DataFrame) else frame(np.array(values, float)), 0, **options
        ).itertuples()
    return line


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize(("items", "right", "right_too"), [(3, 0, 3), (20, 20, 20), (1000, 996, 1000)])
def test_a_few_answers_that_differ_decide_nothing(items, right, right_too, scale):
    line = one_line([[scale * (np.arange(items) < count)] for count in (right, right_too)], effect=0.005 * scale)
    assert (line.reading, line.low < 0 < line.high, line.p > 0.1) == ("cannot tell", True, True)


def test_copied_seeds_and_repeated_items_count_once():
    values = np.random.default_rng(0).normal(size=(2, 3, 30))
    assert one_line(values[:, [0, 0, 0]]) == one_line(values[:, :1])
    assert one_line(values[:, [0, 1, 0, 2]]) == one_line(values)
    for repeated in (np.tile(values, 10), pd.concat([frame(values)] * 10)):
        assert one_line(repeated)[2:6] == pytest.approx(one_line(values)[2:6])
    with pytest.warns(UserWarning, match="two models"):
        exposure_bias.compare(frame(values[:, [0, 0, 0]]), 0)


def test_one_run_copied_against_three_seeds_holds_the_error_rate():
    generator = np.random.default_rng(0)
    studies = generator.normal(size=(200, 2, 3, 1)) + generator.normal(0, 0.1, (200, 2, 3, 20))
    studies[:, 1] = studies[:, 1, :1]
    assert np.mean([one_line(values).reading != "cannot tell" for values in studies]) < 0.07


def test_groups_of_one_size_are_as_their_means():
    values = np.random.default_rng(0).normal(size=(2, 3, 40))
    scores = frame(values).assign(group=lambda own: own["item"] // 4)
    assert one_line(scores)[2:6] == pytest.approx(one_line(values.reshape(2, 3, 10, 4).mean(3))[2:6])


def test_the_verdict_over_tasks_is_the_t_test_of_their_differences(compare):
    generator, gains = np.random.default_rng(0), [-3, -2, -4, 1, -2.5]
    tasks = [
        generator.normal(0, 0.5, (2, 1, 20 + 9 * at)) + np.array([0, gain])[:, None, None]
        for at, gain in enumerate(gains)
    ]
    scores = pd.concat(frame(values).assign(task=f"t{at}") for at, values in enumerate(tasks))
    with pytest.warns(UserWarning, match="two models"):
        found = exposure_bias.compare(scores, 0).set_index("task")
    expected = stats.ttest_1samp([(values[1] - values[0]).mean() for values in tasks], 0)
    assert found.loc["all", ["low", "high"]].tolist() == pytest.approx(expected.confidence_interval())
    assert found["reading"].tolist() == ["better"] * 3 + ["worse", "better", "cannot tell"]
    scores.to_csv("scores.csv", index=False)
    assert "1 wins 4 of 5 tasks and loses 1." in compare("scores.csv --output out")


def test_wide_tables_and_decimal_commas(compare, monkeypatch):
    monkeypatch.setattr(tables, "PART", 7)
    scores = frame(np.random.default_rng(0).normal(size=(2, 3, 20))).replace({"row": {0: "base", 1: "mine"}})
    scores["item"] = scores["item"].map('a "b",\n{:02}'.format)
    wide, by_run = (
        scores.pivot(index=index, columns=columns, values="value")
        for index, columns in [(["seed", "item"], "row"), ("item", ["row", "seed"])]
    )
    scores.to_csv("clean", index=False)
    scores.to_csv("german", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    scores.to_csv("quoted", decimal=",")
    wide.to_csv("wide", sep="\t")
    by_run.set_axis([f"{row}_seed{seed}" for row, seed in by_run], axis=1).to_csv("runs.gz")
    assert {compare(name) for name in ("german", "quoted", "wide", "runs.gz")} == {compare("clean")}
    assert exposure_bias.compare(wide.reset_index(), "base").equals(exposure_bias.compare(scores, "base"))
    monkeypatch.setattr(scores_module, "MAX_SCORES", 119)
    with pytest.raises(Failed, match="more than 119 scores"):
        compare("wide")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["item,a,b", '1,"1,200",3', '2,"2,400",4'], "either decimals or thousands"),
        (["item;a;b", "1;1,5;2.5", "2;1;2"], "numbers with points and numbers with commas"),
        (["item,a,b", "1,n/a,2", "2,1,2"], "'n/a' in the column a"),
        (["item,a,b", "1,1,5,2", "2,1,2"], "does not fit its header"),
        (["item,a,b", "1,1,2", "2,1,3", "Total,2,5"], "'Total' seems to sum up"),
        (["nr,a,b", "1,1,2", "2,5,3", "3,2,9"], "nr seems to number the lines"),
        (["item,a,b", "1,,2", "2,1,2"], "row a, seed 1, item 1"),
    ],
)
def test_a_table_that_is_ambiguous_is_refused(compare, lines, message):
    write("table", lines)
    with pytest.raises(Failed, match=message):
        compare("table")


def test_a_log_of_fairseq_is_read_by_its_numbers(compare):
    write("a", system(0.3, 1))
    write("b", outputs := system(0.2, 1))
    expected = compare("-r ref a b")
    parts = (
        f"S-{at}\tx\nT-{at}\ty\nH-{at}\t-1\tz\nD-{at}\t-1\t{line}\nD-{at}\t-2\tsecond best"
        for at, line in enumerate(outputs)
    )
    write("b", ["2020 | INFO | loading", *sorted(parts), "Generate test with beam=5: BLEU4 = 1"])
    assert compare("-r ref a b") == expected


def test_samples_of_the_harness_are_read_by_their_doc_id(compare):
    right = np.random.default_rng(0).random((2, 2, 60)) < np.array([0.3, 0.9])[:, None, None]
    for (row, name), (at, task) in product(enumerate("ab"), enumerate(("sums", "quiz"))):
        Path(name).mkdir(exist_ok=True)
        records = [
            {"doc_id": item, "filter": way, "metrics": ["exact_match"], "exact_match": float(value and way == "loose")}
            for way in ("strict", "loose")
            for item, value in enumerate(right[row, at])
        ]
        write(f"{name}/samples_{task}_2025-01-0{row + 1}T10-00-00.123.jsonl", map(json.dumps, records[:: 1 - 2 * row]))
    compare("a=a/*.jsonl b=b/*.jsonl --output out")
    lines = pd.read_csv("out/compare.csv").set_index(["measure", "task"]).loc["exact_match, loose"]
    gains = (right[1].mean(1) - right[0].mean(1)).tolist()
    assert lines["difference"].to_dict() == pytest.approx({"sums": gains[0], "quiz": gains[1], "all": np.mean(gains)})
    assert lines.loc["sums", "reading"] == "better"

    for name, outputs in {"c": system(0.3, 1), "d": system(0.1, 1)}.items():
        write(name, outputs)
        records = (
            {"doc_id": at, "target": REFERENCES[at], "filtered_resps": [line]} for at, line in enumerate(outputs)
        )
        write(f"{name}.jsonl", sorted(map(json.dumps, records)))
    assert compare("c=c.jsonl d=d.jsonl") == compare("-r ref c d")


def test_bleu_gets_no_verdict_on_short_answers_and_a_copy_has_a_p_of_1(compare):
    for name, lines in {"short": WORDS, "none": ["no idea"] * 300, "a": system(0.3, 1), "b": system(0.3, 1)}.items():
        write(name, lines)
    compare("-r short none short --output out")
    assert pd.read_csv("out/compare.csv")["reading"].tolist() == ["withheld", "better", "better", "better"]
    compare("-r ref a b --output out")
    lines = pd.read_csv("out/compare.csv")
    assert lines["p"].tolist() == pytest.approx([1] * 4) and (lines["low"] < 0).all()


def test_usual_names_and_percent_signs(compare):
    write(
        "a",
        [
            "Model;Run;question_id;Accuracy",
            *(f"m{m};{s};{q};{50 + 9 * m + s * q % 3},5 %" for m, s, q in product((0, 1), (1, 2, 3), range(9))),
        ],
    )
    assert re.search(r"Higher values .* m1 . m0 . 9\.0+ ", compare("a"), re.S)


def test_a_task_or_a_seed_that_is_all_right_or_all_wrong_is_no_copy():
    generator = np.random.default_rng(0)
    tasks = [
        np.ones((2, 3, 50)),
        *(generator.random((2, 3, 50)) + np.array([[0, 0, 0], [0.2, -0.1, -0.1]])[..., None] for _ in range(5)),
    ]
    for order in (tasks, tasks[::-1]):
        scores = pd.concat(frame(values).assign(task=f"t{at}") for at, values in enumerate(order))
        assert exposure_bias.compare(scores, 0)["reading"].iloc[-1] == "cannot tell"
    right = np.arange(200) < np.array([[0, 0, 4], [16, 125, 18]])[..., None]
    assert one_line(right).difference == pytest.approx(right[1].mean() - right[0].mean())


def test_items_at_a_ceiling_are_no_repeats():
    values = np.random.default_rng(0).random((2, 3, 300))
    values[..., :100] = 1
    assert one_line(values)[2:6] == pytest.approx(one_line(frame(values).eval("group = item"))[2:6])
