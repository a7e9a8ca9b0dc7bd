"""The targets `average`, `table1`, `comparisons` and `page`."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

from exposure_bias.base.settings import Section
from exposure_bias.data.locations import short_name
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.training.settings import TrainingSettings
from exposure_bias.reports.listing import Listing, Shown
from exposure_bias.stages.decoding.plan import TABLE2, decoded, measures_of
from exposure_bias.stages.likelihood.plan import NLL, criterion_info, evaluate, marginal
from exposure_bias.stages.planner import Judged, Planned, Planner, Question
from exposure_bias.stages.schmidt2019.plan import FIGURE4
from exposure_bias.store.plan import Hardware, Job
from exposure_bias.study.rows import Row
from exposure_bias.study.tasks import Task


class Average(Shown):
    has_all_outputs: bool  # whether every row that decodes an input is among these


class Table1(Average):
    model: ModelSettings
    training: TrainingSettings
    criterion_title: str
    criteria: dict[str, str]  # the title of each, by its column in the training curve
    model_name: str  # if it is pretrained
    corpus: str
    vectors: str
    normalization: str


class Comparisons(Shown):
    importance_samples: int
    judged: dict[str, Judged]  # the questions whose scores it judges
    series: dict[str, list[str]]  # tasks whose corpora differ only in their size, by a title


class Page(Section):
    reports: list[str]
    sections: dict[str, dict[str, Any]]  # of params.yaml


def _numbers(planner: Planner) -> dict[str, Job]:
    """What the lines of Table 1 are made from."""
    rows = planner.settings.rows_of_table1()
    measured = planner.runs(rows, evaluate=partial(evaluate, planner)) | decoded(planner, rows, first_only=True)
    return measured | planner.groups(rows)


def listing_of_table1(planner: Planner) -> Listing:
    return planner.listing(planner.settings.rows_of_table1(), [NLL], measures_of(planner, first_only=True))


def _has_all_outputs(planner: Planner) -> bool:
    return planner.settings.rows_of_table2().keys() <= planner.settings.rows_of_table1().keys()


def _average(planner: Planner) -> Planned:
    return Average(listing=listing_of_table1(planner), has_all_outputs=_has_all_outputs(planner)), _numbers(planner)


def _table1(planner: Planner) -> Planned:
    given, rows, plain = planner.settings, planner.settings.rows_of_table1(), Row.plain()
    plain = plain.on(next(iter(rows.values())).task)
    # The heading describes the sections, unless no row is like them.
    usual = given.sections_of(plain).model.pretrained, given.corpus_of(plain)
    alike = [row for row in rows.values() if (given.model_of(row).pretrained, given.corpus_of(row)) == usual]
    is_fitting = given.model_of(plain).of_kind.can_do(given.corpus_of(plain).task)
    described = plain if alike and is_fitting else (alike or list(rows.values()))[0]
    inputs = _numbers(planner) | {"corpus": planner.materials(described)["corpus"]}
    if vectors := [jobs["vectors"] for jobs in map(planner.materials, alike) if "vectors" in jobs]:
        inputs["vectors"] = vectors[0]
    same = [planner.materials(row) for row in rows.values() if given.corpus_of(row) == given.corpus_of(described)]
    # A pretrained model's tokens have no unknown word, and so show the text best.
    inputs["corpus/shown"] = next((jobs["corpus"] for jobs in same if "pretrained" in jobs), inputs["corpus"])
    training = given.training_of(described.model_copy(update={"latent": any(row.latent for row in rows.values())}))
    criteria = (criterion_info(given.training_of(row).criterion) for row in rows.values())
    inputs |= {
        f"corpus/task/{row.task}": planner.materials(row)["corpus"] for row in reversed(rows.values()) if row.task
    }
    settings = Table1(
        has_all_outputs=_has_all_outputs(planner),
        criteria={f"valid_{info.name}": info.title for info in criteria},
        listing=listing_of_table1(planner),
        model=given.model_of(described),
        training=training,
        criterion_title=criterion_info(training.criterion).title,
        model_name=short_name(given.model_of(described).pretrained or ""),
        corpus=given.corpus_of(described).name,
        vectors=short_name(given.vectors.source),
        normalization=given.vectors.normalization,
    )
    return settings, {"average": planner.report("average"), **inputs}


def _comparisons(planner: Planner) -> Planned:
    given = planner.settings
    with_nll = {key: row for key, row in given.rows_of_table1().items() if given.has_nll(row)}
    inputs = planner.runs(given.rows) | planner.groups(with_nll)
    inputs |= planner.runs(with_nll, evaluate=partial(evaluate, planner))
    if any(row.latent for row in with_nll.values()):
        inputs |= planner.runs(with_nll, marginal=partial(marginal, planner))
    inputs |= {each.name: planner.report(each.name) for each in planner.asked if each.judged or each is FIGURE4}
    judged = {
        each.name: each.judged for each in sorted(planner.asked, key=lambda each: each is not TABLE2) if each.judged
    }
    listing = planner.listing(given.rows, [NLL], measures_of(planner, first_only=True))
    samples, series = given.evaluation.importance_samples, _series(given.tasks or {})
    return Comparisons(listing=listing, importance_samples=samples, judged=judged, series=series), inputs


def _series(tasks: Mapping[str, Task]) -> dict[str, list[str]]:
    """The title is what the names of the tasks begin with, as in german_100 and german_1000."""
    alike = defaultdict(list)
    for name, task in tasks.items():
        alike[task.corpus.model_dump_json(exclude={"size", "sentences"})].append(name)
    series: dict[str, list[str]] = {}
    for names in alike.values():
        if len({(tasks[name].corpus.size, tasks[name].corpus.sentences) for name in names}) > 1:
            stem, *others = {name.rpartition("_")[0] for name in names}
            series[", ".join(names) if others or not stem or stem in series else stem] = names
    return series


def _page(planner: Planner) -> Planned:
    sections = planner.settings.model_dump(
        mode="json",
        include={
            "corpus",
            "vectors",
            "model",
            "training",
            "evaluation",
            *(["decoding"] if TABLE2 in planner.asked else []),
        },
        exclude={
            "corpus": {"source", "address", "extra_tests"},
            "vectors": {"source"},
            "training": set(Hardware.model_fields),
        },
    )
    names = [question.name for question in planner.asked if question.in_all]
    settings = Page(reports=names, sections={name: section for name, section in sections.items() if section})
    return settings, {name: planner.report(name) for name in names}


AVERAGE = Question("average", "stages.summary.average:run", _average, in_all=False, holds_text=False, measures=(NLL,))
TABLE1 = Question("table1", "stages.summary.table1:run", _table1)
COMPARISONS = Question("comparisons", "stages.summary.comparisons:run", _comparisons, holds_text=False)
PAGE = Question("page", "stages.summary.page:run", _page, in_all=False)
