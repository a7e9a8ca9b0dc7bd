"""Several tasks, groups of items, and how the report opens."""

import html
import re

import pandas as pd
import pytest
from pair_corpora import jsonl
from projects import DROP, LM

import exposure_bias
from exposure_bias.base.errors import UserError
from exposure_bias.stages.summary import data_sizes


@pytest.fixture
def study(scratch):
    for name, divisor in (("two", 2), ("three", 3), ("five", 5)):
        jsonl(f"{name}.jsonl", ({"input": str(n), "output": f"= {n % divisor}", "tens": n // 30} for n in range(200)))
    tasks = {name: {"corpus": f"{name}.jsonl"} for name in ("two", "three", "five")}
    tasks["five"] |= {"model": {"hidden": 32}, "training": {"max_epochs": 2}}
    scratch.set(corpus={"source": "two.jsonl", "task": "pairs", "characters": True}, tasks=tasks, seeds=[1, 2])
    scratch.set(model={"hidden": 16, "heads": 2, "layers": 1}, decoding={"strategies": ["greedy"]})
    scratch.set(training={"criterion": "exact", "learning_rate": 0.02, "max_epochs": 3, "patience": None})
    return scratch


def opening(study):
    page = study.read("report.html").partition("<body>")[2].partition('<h2 id="details">')[0]
    return html.unescape(re.sub("<[^>]+>", " ", page)).split()


def test_every_row_runs_on_each_task_and_gets_a_verdict_over_all(study):
    study.rows(lm=LM, drop=DROP, then={"method": "likelihood", "start_from": "lm"})
    assert len(study.make("page")) == 3 * 3 * 2
    runs, lines = study.csv("runs.csv"), study.csv("comparisons.csv").query("measure == 'exact'").set_index("task")
    assert runs.groupby("task", sort=False)["epochs"].max().to_dict() == {"two": 3, "three": 3, "five": 2}
    gains = runs.pivot_table("exact", "task", "row").eval("drop - lm")
    assert lines["mean"].to_dict() == pytest.approx({**gains, "all": gains.mean()})
    assert (set(lines["row"]), lines["differs"].isna().all()) == ({"drop"}, True)
    assert set(study.csv("table2.csv")["task"]) == set(gains.index)
    for report in ("table1.md", "comparisons.md"):
        assert re.search(r"- DROP averages \S+ and .* LM.*\. It wins \d of 3 tasks and loses \d\.", study.read(report))
    assert "BLEU |" not in study.read("table1.md")  # of two words
    assert set(study.csv("comparisons.csv").query("measure == 'bleu'")["reading"]) == {"withheld"}

    study.command("export out")
    scores = pd.concat(
        pd.read_csv(f"out/scores/exact_test_greedy_{task}.csv").assign(task=task) for task in lines.index[:3]
    )
    scores = scores.assign(row=scores["row"].str.partition("@")[0]).query("row != 'then'")
    expected = exposure_bias.compare(scores, "lm", better="higher")
    assert expected["difference"].tolist() == pytest.approx(lines["mean"].tolist())
    assert exposure_bias.load("lm@five").module.settings.hidden == 32

    study.set(tasks=None, corpus={"source": "three.jsonl"})
    assert study.make() == []


def test_tuning_takes_the_mean_over_the_tasks(study):
    study.set(rows={"lm": LM}, tune={"seeds": [1], "grid": {"training.learning_rate": [1e-6, 0.02]}})
    assert len(study.make("tune")) == 2 * 3
    study.command("use-best")
    trials = study.csv("tune.csv")
    assert trials.groupby("best")["valid_exact"].mean().idxmax()
    assert study.make() == [f"LM ({task}), seed 2" for task in ("five", "three", "two")]


def test_the_answer_for_six_rows_has_at_most_300_words_and_says_each_caveat_once(study):
    rows = {f"drop{n}": DROP | {"label": f"Word dropout {n}", "keep": n / 10} for n in range(5, 9)}
    rows["short"] = DROP | {"training": {"max_epochs": 1}}
    study.set(tasks=None, rows={"lm": LM, **rows})
    study.set(
        corpus={
            "extra_tests": {
                "other": jsonl("other", ({"input": str(n), "output": f"= {n % 2}"} for n in range(200, 230)))
            }
        }
    )
    study.make("page")
    words = opening(study)
    assert len(words) <= 300
    assert " ".join(words).startswith("Exact match on two.jsonl")
    assert not {"BLEU", "NLL"} & set(words) and "other" in words
    for caveat in ("at equal updates and examples", "had another budget"):
        assert study.read("comparisons.md").count(caveat) == 1
        assert caveat in study.read("answer.tex")


def test_a_field_declares_groups_and_trains_nothing(study):
    study.set(tasks=None, corpus={"test": 60})
    study.make("comparisons")
    study.set(corpus={"group_field": "tens"})
    assert study.make("page") == []
    study.command("export out")
    scores = pd.read_csv("out/scores/test_nll.csv")
    assert scores["group"].nunique() == 7
    assert "form 7 groups, which the intervals allow for. 7 of those are in the training" in study.read("table1.md")
    found = study.csv("comparisons.csv").query("measure == 'test_nll'")["high"].item()
    assert found == pytest.approx(exposure_bias.compare(scores, "lm")["high"].item(), rel=1e-4)
    assert found != pytest.approx(exposure_bias.compare(scores.drop(columns="group"), "lm")["high"].item(), rel=1e-4)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"tasks": {"all": {}}}, "'all' cannot name a task"),
        ({"tasks": {"two": {"corpos": "a"}}}, "tasks.two: 'corpos' is not a setting"),
        ({"tasks": {"two": {"model": {"hidden": 0}}}}, "tasks.two.model.hidden"),
        ({"tasks": {"two": {"corpus": {"source": "text.txt", "task": "text"}}}}, "all of them or none"),
        ({"generation": {}}, "cannot go with `tasks`"),
    ],
)
def test_what_makes_no_sense_is_refused(study, sections, message):
    study.set(**sections)
    with pytest.raises(UserError, match=message):
        study.make()


def test_tuning_may_use_some_of_the_tasks(study):
    tune = {"grid": {"training.learning_rate": [0.001, 0.02]}, "seeds": [1], "tasks": ["three", "five"]}
    study.set(tune=[tune], rows={"lm": LM})
    assert len(study.make("tune")) == 2 * 2
    assert set(study.csv("tune.csv")["task"]) == {"three", "five"}
    assert "the mean over three and five" in study.read("tune.md")
    study.set(tune=[tune | {"tasks": ["four"]}])
    with pytest.raises(UserError, match="no task 'four'"):
        study.make("tune")


def test_tasks_that_differ_in_their_size_get_a_figure_of_the_gain_against_the_data(study, monkeypatch):
    drawn = {}
    monkeypatch.setattr(data_sizes.figures, "row_legend", lambda figure, rows: drawn.update(axes=figure.axes))
    study.set(tasks={"two_50": {"corpus": {"sentences": 50}}}, seeds=[1])
    study.make("comparisons")
    gains = study.csv("comparisons.csv").query("measure == 'exact'").set_index("task")["mean"]
    (axes,) = drawn["axes"]
    assert axes.get_title() == "two, two_50"
    assert list(axes.lines[0].get_ydata()) == pytest.approx([gains["two_50"], gains["two"]])
    assert list(axes.lines[0].get_xdata()) == pytest.approx([0.81 * 50, 0.81 * 200], abs=1)
    assert "comparisons_by_data.pdf" in study.read("comparisons.md").replace("\\", "")
