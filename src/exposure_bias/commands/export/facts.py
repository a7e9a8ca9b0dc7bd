"""What the appendix says, gathered from the plan and the manifests of the jobs."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from exposure_bias.base.files import read_json
from exposure_bias.reports import data_facts
from exposure_bias.reports.render.table import number
from exposure_bias.reports.rows import describe
from exposure_bias.stages.questions import Study
from exposure_bias.stages.tuning.plan import Report
from exposure_bias.stages.tuning.report import BEST
from exposure_bias.store import manifests
from exposure_bias.store.code import digests
from exposure_bias.store.plan import Job
from exposure_bias.store.reuse import StoredJobs


def first_runs(study: Study) -> list[Job]:
    """Each row's run with the first seed."""
    return [study.train(row, study.settings.seeds[0]) for row in study.settings.rows.values()]


def users_code(study: Study, reports: dict[str, Job]) -> list[str]:
    roots = {root for job in study.plan.needed_by(*reports.values()) for root in job.roots}
    return sorted({path for root in roots for path in digests.users_files(root)})


def parameters(study: Study) -> Iterator[list[str]]:
    """Of each row: all its parameters, those that were trained, and the mean epochs and minutes of its runs."""
    import torch

    from exposure_bias.modeling.models.trained import Trained

    for row in study.settings.rows.values():
        folders = [Path(study.train(row, seed).folder) for seed in study.settings.seeds]
        trained = Trained.load(folders[0], torch.device("cpu"))
        sizes = {name: value.numel() for name, value in trained.model.named_parameters()}
        if not row.latent:
            sizes.pop("decoder.start.weight", None)  # which multiplies a code of zero
        adapted = sum(size for name, size in sizes.items() if "lora_" in name)
        learnt = (adapted or sum(sizes.values())) + sum(value.numel() for value in trained.own.values())
        epochs = [read_json(folder / "training.json")["curve"][-1]["epoch"] for folder in folders]
        minutes = [manifests.read(folder).facts["training_seconds"] / 60 for folder in folders]
        means = (number(sum(each) / len(each), 1) for each in (epochs, minutes))
        yield [row.label, f"{sum(sizes.values()):,}", f"{learnt * row.is_trained:,}", *means]


def compute(study: Study, reports: dict[str, Job]) -> list[list[str]]:
    """Every job in the project by purpose and device: how many, and their hours. Work under two names counts once."""
    purposes = {
        job.folder: "Tuning" for name in reports.keys() & {"tune"} for job in study.plan.needed_by(reports[name])
    }
    shown = study.plan.needed_by(*(job for name, job in reports.items() if name != "tune"))
    purposes |= {job.folder: "Training the reported runs" for job in shown}
    works: dict[tuple[str, str], tuple[str, manifests.Manifest]] = {}
    for stored in sorted(StoredJobs().all, key=lambda stored: stored.manifest.folder in purposes):
        manifest = stored.manifest
        if stored.finished:
            kind = {"data": "Preparing data", "measures": "Evaluation"}.get(Path(manifest.folder).parts[0])
            origin = (*manifest.taken_from, manifest.folder)[0], manifest.facts.get("finished", "")
            works[origin] = kind or purposes.get(manifest.folder, "Training other runs, not reported"), manifest
    seconds = defaultdict(list)
    for purpose, manifest in works.values():
        facts = manifest.facts
        device = " in ".join(filter(None, [facts.get("device", "cpu"), facts.get("precision")]))
        seconds[purpose, device].append(max(facts.get(n, 0) for n in ("seconds", "training_seconds")))
    totals = [*sorted(seconds.items()), (("All", ""), [each for some in seconds.values() for each in some])]
    return [[*names, f"{len(each):,}", number(sum(each) / 3600, 3)] for names, each in totals]


def grids(report: Job) -> Iterator[list[str]]:
    best = read_json(Path(report.folder, BEST))["points"]
    for trials in Report.model_validate(report.arguments).trials:
        space = "; ".join(f"{name.rpartition('.')[2]} {values}" for name, values in trials.space.items())
        sizes = (str(len(each)) for each in (trials.points, trials.seeds))
        yield [trials.label, space, describe(best[trials.row]), trials.title, *sizes]


def corpora(study: Study) -> list[str]:
    names = {
        study.materials(row)["corpus"].folder: study.settings.corpus_of(row).name
        for row in study.settings.rows.values()
    }
    files = {Path(folder, "corpus.json"): name for folder, name in names.items()}
    return list(dict.fromkeys(data_facts.corpus_line(name, read_json(file)) for file, name in files.items()))


def checksums(study: Study, reports: dict[str, Job]) -> dict[str, str]:
    """Of the user's files that the reports rest on, and the version of each download and hub model."""
    runs = first_runs(study)
    files = {path: sha for job in study.plan.needed_by(*reports.values()) for path, sha in job.sources.items()}
    return files | {
        source: version for job in runs for source, version in manifests.read(Path(job.folder)).pins.items()
    }


def prepared(study: Study) -> dict[str, str]:
    """For each corpus, one checksum of the tokens that the models saw. It covers a corpus that has no file."""
    found: dict[str, str] = {}
    for row, job in zip(study.settings.rows.values(), first_runs(study), strict=True):
        files = manifests.read(Path(job.folder)).checksums["corpus"]
        name = f"{study.settings.corpus_of(row).name}, as prepared for {row.label}"
        found.setdefault(hashlib.sha256("".join(files[each] for each in sorted(files)).encode()).hexdigest(), name)
    return {name: checksum for checksum, name in found.items()}


def libraries(jobs: list[Job]) -> str:
    versions = defaultdict(set)
    for job in (job for job in jobs if manifests.exists(job.folder)):
        for name, version in manifests.read(Path(job.folder)).facts["libraries"].items():
            versions[name].add(version)
    return ", ".join(f"{name} {' and '.join(sorted(each))}" for name, each in sorted(versions.items()))
