"""What long jobs say about themselves, on a clock that the tests move."""

import logging
from types import SimpleNamespace

import pytest
from projects import LM

from exposure_bias.base import effort
from exposure_bias.modeling.training import progress
from exposure_bias.project.params import load_settings
from exposure_bias.stages.questions import Study
from exposure_bias.store import locks, manifests


@pytest.fixture
def clock(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "exposure_bias")
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    for module in (effort, progress):
        monkeypatch.setattr(module, "time", clock)
    return clock


def take_steps(shown, clock, count, seconds):
    for _ in range(count):
        clock.now += seconds
        shown.count_step(100)


def test_the_time_left_counts_the_evaluations_to_come_and_the_speed_leaves_them_out(clock, caplog):
    shown = progress.Progress(steps_per_epoch=400, steps_per_evaluation=100, patience=2, total_steps=1000)
    take_steps(shown, clock, 100, seconds=2)
    clock.now += 60
    shown.count_evaluation()
    take_steps(shown, clock, 50, seconds=2)
    shown.show(150, 0, {"loss": 1.0})
    least, most = 150 * 2 + 2 * 60, 850 * 2 + 9 * 60
    assert "50 tokens/s" in caplog.text
    assert effort.durations_in(caplog.messages[-1]) == [least, most]


def test_the_time_left_follows_a_run_that_slows_down(clock, caplog):
    shown = progress.Progress(steps_per_epoch=10**5, steps_per_evaluation=10**5, patience=None, total_steps=10**5)
    take_steps(shown, clock, 9000, seconds=1)
    take_steps(shown, clock, 1000, seconds=2)
    shown.show(10_000, 0, {})
    assert caplog.messages[-1].endswith("50 tokens/s  2 days, 2:00:00 left")
    assert effort.durations_in(caplog.messages[-1]) == [90_000 * 2]


def test_long_work_says_how_far_it_is_and_short_work_says_nothing(clock, caplog):
    for seconds, expected in (
        (1, []),
        (20, ["1,400 of 2,000 words, the rest in 0:01:00", "1,800 of 2,000 words, the rest in 0:00:20"]),
    ):
        parts = ["w" * 200] * 5
        for _ in effort.with_progress(parts, "words", 2000, size=len, done=1000):
            clock.now += seconds
        assert caplog.messages == expected


def test_every_long_stage_shows_its_progress_and_records_its_memory(scratch, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "exposure_bias")
    monkeypatch.setattr(effort, "INTERVAL", 0)
    monkeypatch.setattr("exposure_bias.stages.likelihood.jobs.PART", 2)
    monkeypatch.setattr("exposure_bias.modeling.models.gru.GRUDecoder.sentences_at_once", 2)
    monkeypatch.setattr("exposure_bias.modeling.kernels.batches._MOST_PAIRS", 1000)
    scratch.rows(lm=LM, vae={"method": "likelihood", "latent": True})
    scratch.set(generation={"samples": 6, "temperatures": [1]})
    scratch.make("comparisons generation")
    for stage in ("read so far", "train sentences scored", "sentences drawn"):
        assert stage in caplog.text
    assert any(line.split()[3:5] == ["sentences", "scored,"] for line in caplog.messages)
    for job in scratch.computed:
        assert 50 < manifests.read(scratch / job.folder).facts["peak_megabytes"] < 20_000


def test_status_takes_the_time_left_from_a_run_while_none_has_finished(scratch):
    scratch.rows(lm=LM)
    study = Study(load_settings())
    run = study.train(study.settings.rows["lm"], 1)
    (log := scratch / "logs" / f"{run.folder}.log").parent.mkdir(parents=True)
    log.write_text(
        f"[{run.title}] epoch 0.25  loss 60.00  4000 tokens/s  1:10:00 to 1 day, 0:00:00 left\n"
        f"[{run.title}] 512 of 20,000 valid sentences scored, the rest in 0:00:30\n"
    )
    assert "Time left: unknown" in scratch.command("status")
    running = locks.acquire(locks.path_of(run.folder))
    assert "Time left: at least 1:10:00, with 1 at a time." in scratch.command("status")
    running.release()


def test_a_running_evaluation_tells_how_long_the_waiting_ones_take_at_least(scratch):
    scratch.rows(lm=LM)
    scratch.set(seeds=[1, 2, 3])
    study = Study(load_settings())
    study.report("page")
    first = next(job for job in study.plan.jobs.values() if job.kind == "evaluate")
    (log := scratch / "logs" / f"{first.folder}.log").parent.mkdir(parents=True)
    log.write_text(f"[{first.title}] 512 of 85,000 test sentences scored, the rest in 0:07:00\n")
    running = locks.acquire(locks.path_of(first.folder))
    assert "Time left: at least 0:21:00, with 1 at a time. That leaves out" in scratch.command("status")
    running.release()
