"""`exposure-bias status`: how far `all` has come, and Table 1 for what has finished."""

import os
import statistics
import time
from collections import defaultdict
from pathlib import Path

from exposure_bias.base.effort import duration, durations_in
from exposure_bias.reports.runs import Runs
from exposure_bias.stages.questions import Study
from exposure_bias.stages.summary import average
from exposure_bias.stages.summary.plan import listing_of_table1
from exposure_bias.store import failures, locks, manifests, spares
from exposure_bias.store.plan import RESUME, Job
from exposure_bias.store.reuse import StoredJobs
from exposure_bias.store.survey import Survey

STATES = ("finished", "running", "failed", "waiting")


def status(study: Study) -> str:
    study.report("page")
    in_all = set(study.plan.jobs)
    study.plan_everything()
    survey = Survey(study.plan)
    jobs = _jobs_to_show(study, survey, in_all)
    by_state: dict[str, list[Job]] = {state: [] for state in STATES}
    for job in jobs:
        by_state[_state(job, survey)].append(job)
    parts = [_counts(jobs, by_state), *_details(by_state), _outlook(study, survey, by_state), _table(study, survey)]
    return "\n\n".join(filter(None, parts))


def _jobs_to_show(study: Study, survey: Survey, in_all: set[str]) -> list[Job]:
    """Those of `all`, and of any other target that has been started. Absent data that nothing waits for is left out."""
    reports = [study.report("page")]
    for report in map(study.report, study.plan.reports):
        own = (job for job in study.plan.needed_by(report) if job.folder not in in_all)
        if any(_state(job, survey) != "waiting" for job in own):
            reports.append(report)
    jobs = study.plan.needed_by(*reports)
    wanted = {job.folder for job in jobs if not job.plain_data or survey.place(job)}
    for job in reversed(jobs):
        if job.folder in wanted and survey.is_stale(job):
            wanted.update(job.inputs.values())
    return [job for job in jobs if job.folder in wanted]


def _state(job: Job, survey: Survey) -> str:
    if locks.is_held(locks.path_of(job.folder)):
        return "running"
    if not survey.is_stale(job):
        return "finished"
    return "failed" if failures.last(job) else "waiting"


def _counts(jobs: list[Job], by_state: dict[str, list[Job]]) -> str:
    def stage(job: Job) -> str:
        return "reports" if job.is_report else "data" if job.plain_data else job.kind

    stages = sorted(dict.fromkeys(map(stage, jobs)), key="reports".__eq__)
    lines = [[name, *(str(sum(stage(job) == name for job in by_state[s])) for s in STATES)] for name in stages]
    return _aligned([["Jobs", *STATES], *lines])


def _details(by_state: dict[str, list[Job]]) -> list[str]:
    running = [f"  {job.title}: {_last_line(job)}" for job in by_state["running"]]
    failed = [f"  {job.title}: {failures.last(job)} (see {_log_of(job)})" for job in by_state["failed"]]
    runs = [job for job in by_state["waiting"] if job.is_run]
    waiting = [f"  {job.title}{' (will resume)' if _has_checkpoint(job) else ''}" for job in runs[:10]]
    waiting += [f"  and {len(runs) - 10} more"] if len(runs) > 10 else []
    groups = {"Running:": running, "Failed:": failed, "Waiting to be trained:": waiting}
    return ["\n".join([heading, *lines]) for heading, lines in groups.items() if lines]


def _has_checkpoint(job: Job) -> bool:
    partial = manifests.partial_of(job.folder)
    return (partial / RESUME).exists() or (spares.of(partial) / RESUME).exists()


def _log_of(job: Job) -> Path:
    return Path("logs", f"{job.title if job.is_report else job.folder}.log")


def _lines(job: Job) -> list[str]:
    lines = _log_of(job).read_text("utf-8", "replace").splitlines() if _log_of(job).exists() else []
    return [line.removeprefix(f"[{job.title}] ") for line in lines]


def _last_line(job: Job) -> str:
    return (_lines(job) or ["starting"])[-1]


def _outlook(study: Study, survey: Survey, by_state: dict[str, list[Job]]) -> str:
    left = [job for state in STATES[1:] for job in by_state[state]]
    if not left:
        return "Everything is finished. Open results/report.html."
    stored_jobs, lines = StoredJobs(), []
    if any(stored.manifest.code == job.code for job in left if job.is_run for stored in stored_jobs.candidates(job)):
        lines.append("Some runs may be stored under earlier names. They count once the workflow has taken them over.")
    if any(stored_jobs.only_code_differs(job) for job in left if job.is_run):
        lines.append(
            "Some runs were made by other code, and would be trained again. `exposure-bias keep` accepts them."
        )
    if not by_state["running"] and not locks.is_held(locks.WORKFLOW):
        lines.append("No workflow is running. `exposure-bias run` goes on from here.")
    return "\n".join([*lines, _time_left(study, survey, by_state, left)])


def _time_left(study: Study, survey: Survey, by_state: dict[str, list[Job]], left: list[Job]) -> str:
    """Each job is expected to take the mean time of the finished jobs of its kind, or else of the running ones."""
    seconds = defaultdict(list)
    for job in by_state["finished"]:
        if place := survey.place(job):
            facts = manifests.read(place).facts
            seconds[job.kind].append(max(facts["seconds"], facts.get("training_seconds", 0)))
    measured = set(seconds)
    for job in by_state["running"]:
        if job.kind not in measured and (own := _own_estimate(job)):
            seconds[job.kind].append(_elapsed(job) + own[0])
    usual = {kind: statistics.mean(each) for kind, each in seconds.items()}
    expected = [each for job in left if (each := _expected(job, usual, job in by_state["running"])) is not None]
    if not expected:
        return "Time left: unknown until a job of the same kind has finished."
    at_once = len(by_state["running"]) or max(1, (os.cpu_count() or 1) // study.plan.hardware.threads)
    at_once = min(at_once, len(expected))
    total, unknown = max(sum(expected) / at_once, *expected), len(left) - len(expected)
    how = "about" if all(job.kind in measured for job in left if not job.is_report) else "at least"
    line = f"Time left: {how} {duration(total)}, with {at_once} at a time."
    return line + (f" That leaves out {unknown} jobs whose time is not known yet." if unknown else "")


def _expected(job: Job, usual: dict[str, float], is_running: bool) -> float | None:
    """The seconds that it still needs. A run that is training knows the least and the most itself."""
    rest = max(0, usual[job.kind] - (_elapsed(job) if is_running else 0)) if job.kind in usual else None
    if is_running and (own := _own_estimate(job)):
        least = max(rest or 0, own[0])
        return min(least, own[-1]) if job.is_run else least
    return rest


def _own_estimate(job: Job) -> list[int]:
    """The seconds in its latest line. A run gives those of all its training, and other jobs of their present part."""
    lines = [line for line in _lines(job) if line.startswith("epoch ") or not job.is_run]
    return durations_in(lines[-1]) if lines else []


def _elapsed(job: Job) -> float:
    try:
        return time.time() - (manifests.partial_of(job.folder) / manifests.MANIFEST).stat().st_mtime
    except FileNotFoundError:
        return 0


def _table(study: Study, survey: Survey) -> str:
    inputs, places = study.report("average").inputs, {}
    for role, folder in inputs.items():
        job = study.plan.jobs[folder]
        if (place := survey.place(job)) and not survey.is_stale(job):
            places[role] = place
    # A run counts once all its measures are there. A role ends in ROW/SEED.
    unfinished = {tuple(role.split("/")[-2:]) for role in inputs.keys() - places.keys()}
    done = {role: place for role, place in places.items() if tuple(role.split("/")[-2:]) not in unfinished}
    listing = listing_of_table1(study)
    count, total = sum(role.startswith("evaluate/") for role in done), len(listing.rows) * len(listing.seeds)
    if not count:
        return "Table 1: no run has been trained and evaluated yet."
    heading = (
        "Table 1" if count == total else f"Table 1, PARTIAL: {count} of {total} runs. Rows may differ in their seeds"
    )
    return f"{heading}. NLL is in nats per sentence.\n{_aligned(average.progress(Runs(listing, done)))}"


def _aligned(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = (
        [line[0].ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(line[1:], widths[1:], strict=True))]
        for line in lines
    )
    return "\n".join("  ".join(cells).rstrip() for cells in padded)
