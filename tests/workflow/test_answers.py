"""Studies of tasks with checkable answers, from the records to the report."""

import json
import re
from math import comb

import pytest
import torch
import transformers
import yaml
from pair_corpora import jsonl
from pretrained_models import save_chat_model
from projects import DROP, LM
from texts import ROOT

import exposure_bias
from exposure_bias.base.errors import UserError
from exposure_bias.modeling.measures import base, registry

SOURCE = """
from exposure_bias import Source

class Last(Source):
    extra_tests = ["longer"]

    def records(self, split, random):
        for number in random.sample(range(10**4, 10**5), 300 if split == "train" else 16):
            digits = str(number) * (1 + (split == "longer"))
            yield {"input": digits, "output": f"= {number % 3}", "answer": number % 3}
"""
CHECK = str(ROOT / "examples/final_answer.py")


@pytest.fixture
def study(scratch):
    (scratch / "task.py").write_text(SOURCE)
    scratch.set(corpus={"source": "task.py", "characters": True}, model={"kind": "causal", "hidden": 16, "heads": 2})
    scratch.set(training={"learning_rate": 0.02, "max_epochs": 9, "max_steps": 30, "patience": None}, rows={"lm": LM})
    scratch.set(decoding={"strategies": ["greedy", {"samples": 4}, {"mbr": 3}], "max_tokens": 5})
    return scratch


def outputs_in(study, line):
    return [json.loads(each)["text"] for each in (study / line["file"]).with_suffix(".jsonl").read_text().splitlines()]


def test_exact_match_leads_and_every_strategy_is_measured_on_every_test_set(study):
    study.set(training={"criterion": "exact", "evaluate_every": 12}, evaluation={"measures": ["edit_distance", CHECK]})
    study.set(rows={"lm": LM, "drop": DROP}, seeds=[1, 2])
    study.make("page")
    assert "| Row | Exact match |" in study.read("table1.md")
    assert study.csv("comparisons.csv")["measure"][0] == "exact"
    assert sorted(set(study.csv("curves.csv")["step"])) == [12, 24, 30]

    table = study.csv("table2.csv").query("row == 'lm' and seed == 1").set_index(["test", "strategy"])
    assert sorted(table.index) == [
        (test, name) for test in ("longer", "test") for name in ("greedy", "mbr 3", "samples 4")
    ]
    model, [corpus] = exposure_bias.load("lm"), study.folder.glob("data/corpus-*")
    for (test, name), line in table.iterrows():
        references = json.loads((corpus / f"{'extra.' * (test != 'test')}{test}.references.json").read_text())
        outputs, wanted = outputs_in(study, line), references["texts"]
        draws = len(outputs) // 16
        right = [outputs[draws * at :][:draws].count(wanted[at][0]) for at in range(16)]
        assert line["exact"] == pytest.approx(100 * sum(right) / len(outputs))
        assert 0 < line["exact"] <= 100 * line["final_answer"] + 1e-9 < 100
        if draws > 1:
            assert line["pass@2"] == pytest.approx(100 - sum(comb(4 - count, 2) for count in right) / 6 / 0.16)
        strategy = "greedy" if name == "greedy" else yaml.safe_load(name.replace(" ", ": "))
        assert model.decode(references["inputs"], strategy=strategy, max_tokens=5) == outputs
    assert study.csv("runs.csv")["exact"][0] == table.loc["test", "greedy"]["exact"]

    study.set(decoding={"strategies": ["greedy", {"top_k": 2}]}, evaluation={"main": CHECK})
    assert study.make("table1") == []
    assert "| Row | final_answer |" in study.read("table1.md").replace("\\_", "_")


def test_a_method_and_its_reward_see_the_record_of_each_draw(study):
    step = exposure_bias.load("lm", trained=False).step()
    assert [f"= {record['answer']}" for record in step.records] == step.texts(step.gold)
    own = step.with_texts(["0", "1", "2", "0"], [5, 5, 5, 9])
    assert [record["input"] for record in own.records] == [step.inputs[at] for at in (5, 5, 5, 9)]
    assert own.rewards(CHECK) == [record["answer"] == n for record, n in zip(own.records, (0, 1, 2, 0), strict=True)]


def test_a_causal_model_is_converted(study):
    study.make()
    study.command("convert lm out")
    theirs, tokenizer = (
        kind.from_pretrained("out") for kind in (transformers.AutoModelForCausalLM, transformers.AutoTokenizer)
    )
    prompt, output = (
        [*tokenizer(text, add_special_tokens=False).input_ids, tokenizer.eos_token_id] for text in ("120", "= 0")
    )
    loss = theirs(input_ids=torch.tensor([prompt + output]), labels=torch.tensor([[-100] * 4 + output])).loss
    assert 4 * loss.item() == pytest.approx(exposure_bias.load("lm").score("= 0", inputs="120")[0].nll, rel=1e-4)


def test_prompts_without_demonstrations_serve_a_reward_and_no_likelihood(scratch):
    save_chat_model(scratch / "model")
    source = jsonl("sums.jsonl", ({"question": f"{n} + 1?", "answer": n + 1} for n in range(40)))
    scratch.set(corpus={"task": "pairs", "source": source, "prompts_only": True, "max_tokens": 8})
    scratch.set(model={"pretrained": "./model"}, evaluation={"main": CHECK}, decoding={"beams": [1]})
    with pytest.raises(UserError, match="likelihood learns from the corpus's outputs"):
        scratch.make()
    scratch.rows(stock={"method": "none"}, mrt={"method": "mrt", "reward": CHECK, "samples": 2, "baseline": "stock"})
    scratch.make("page")
    assert scratch.csv("runs.csv")["final_answer"].between(0, 1).tolist() == [True, True]
    assert not re.search("BLEU|NLL", scratch.read("table1.md"))


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"evaluation": {"main": "length_ratio"}}, "must say in `better`"),
        ({"evaluation": {"main": "pass@4"}}, "list it first"),
        ({"evaluation": {"measures": ["pass@8"]}}, r"needs a strategy such as \{samples: 8\}"),
        ({"evaluation": {"main": "exact.py"}, "training": {"criterion": "exact"}}, "'exact' cannot name a measure"),
        ({"decoding": {"beams": [2]}}, "either strategies or beams"),
        ({"decoding": {"strategies": ["best"]}}, "'best' is no strategy"),
        ({"rows": {"bso": {"method": "bso"}}}, "cannot be decoded by 'samples 4'"),
        ({"corpus": {"subwords": True}}, "characters are scored as written"),
    ],
)
def test_what_makes_no_sense_is_refused(study, sections, message):
    (study / "exact.py").write_text((ROOT / "examples/final_answer.py").read_text())
    study.set(**sections)
    with pytest.raises(UserError, match=message):
        study.make()


def test_the_guides_measure_needs_only_its_registration(study, monkeypatch):
    [code] = re.findall(r"```python\n(class SameLength.*?)```", (ROOT / "docs/development.md").read_text(), re.S)
    exec(code, names := vars(base).copy())
    monkeypatch.setitem(registry.BUILT_IN, "same_length", names["SameLength"])
    study.set(training={"criterion": "same_length"}, rows={"lm": LM, "mrt": {"method": "mrt", "reward": "same_length"}})
    study.make("table1 comparisons")
    assert "| Row | Same length |" in study.read("table1.md")
    assert study.csv("runs.csv")["same_length"][0] == 1
    assert "same_length" in set(study.csv("comparisons.csv")["measure"])
