import re

import pytest
from projects import DROP
from scratch import Failed

PLAIN = "step.loss(step.gold, step.gold)"


def test_it_takes_the_runs_own_first_steps_and_stores_no_run(scratch):
    scratch.rows(drop=DROP | {"keep": 0.5})
    output = scratch.command("try DROP --steps 4")
    assert not list(scratch.folder.glob("**/runs"))
    assert "tokens a second" in output
    pairs = re.findall(r"text: (.*)\n  read: (.*)", output)
    assert len(pairs) == 3
    for text, read in pairs:
        assert all(word in (gold, "<unk>") for gold, word in zip(text.split(), read.split(), strict=True))
    assert all("<unk>" in read for _, read in pairs)

    scratch.make()
    assert not [job for job in scratch.computed if job.plain_data]
    losses, [curve] = re.findall(r"loss ([\d.]+), gold_share", output), scratch.csv("curves.csv").to_dict("records")
    sizes = [32, 32, 32, len(next(scratch.folder.glob("data/subset*/train.txt")).read_text().splitlines()) - 96]
    assert sum(float(loss) * size for loss, size in zip(losses, sizes, strict=True)) / sum(sizes) == pytest.approx(
        curve["loss"], abs=0.01
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return step.los()", r"own\.py, line 8: return step\.los\(\)$"),
        (f"return Loss({PLAIN}.total / 0)", "not finite at step 1"),
        (f"return Loss({PLAIN}.total.detach())", "no gradient"),
        (f"return Loss({PLAIN}.total * 0)", "no gradient"),
        (f"return {PLAIN}.total", "must return a Loss"),
    ],
    ids=["typo", "infinite", "detached", "zero", "tensor"],
)
def test_it_says_what_is_wrong(scratch, body, message):
    scratch.method("own.py", body)
    scratch.rows(own={"method": "own.py", "latent": True})  # whose KL term has a gradient of its own
    with pytest.raises(Failed, match=message):
        scratch.command("try own")


def test_a_breakpoint_stops_in_the_method(scratch, monkeypatch):
    stops = []
    monkeypatch.setattr("sys.breakpointhook", lambda: stops.append(1))
    scratch.method("own.py", f"breakpoint()\nreturn {PLAIN}")
    scratch.rows(own={"method": "own.py"})
    scratch.command("try own --steps 2")
    assert len(stops) == 2


def test_a_student_is_tried_before_its_teacher_is_trained(scratch):
    scratch.rows(drop=DROP, student={"method": "distillation", "teacher": "drop"})
    assert "an untrained one stands in" in scratch.command("try student")
    scratch.make()
    assert "untrained" not in scratch.command("try student")
