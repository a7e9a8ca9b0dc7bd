"""The target `oracle`: exposure bias against a model that stands for the true distribution (He et al. 2019)."""

from functools import partial

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import Count, Samples, Section, Several, Text
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.listing import Shown
from exposure_bias.stages.planner import Planned, Planner, Question, needs_plain_text
from exposure_bias.store.plan import Job
from exposure_bias.study.naming import JobKind
from exposure_bias.study.rows import Row

ORACLE_CORPUS = JobKind("jobs.oracle_corpus", "stages.oracle.jobs:oracle_corpus", "data/oracle", "oracle corpus")
EXPOSURE = JobKind(
    "measures.exposure", "stages.oracle.jobs:exposure", "measures/exposure-", "exposure", holds_text=False
)
EXCESS = MeasureInfo("excess", "Excess error, %", "lower")


class Measuring(Section):
    prefixes: Samples = 2000
    corrupt_at: Count = 3
    particles: Samples = 32


class Oracle(Measuring):
    teacher: Text | None = None  # by default the first deterministic row
    rows: Several[Text] | None = None  # by default all


class Report(Shown):
    measuring: Measuring
    teacher: str


def _plan(planner: Planner) -> Planned:
    section: Oracle = planner.section("oracle")
    known, measuring = planner.settings.rows_on_text(), section.part(Measuring)
    if section.corrupt_at >= planner.settings.corpus.max_tokens:
        raise UserError("`oracle.corrupt_at` must be below `corpus.max_tokens`.")
    judge = planner.row("oracle.teacher", section.teacher or min(known, key=lambda key: known[key].latent))
    rows, truth = judged_by(planner, judge, "oracle.teacher", section.rows)
    corpus = planner.loading(ORACLE_CORPUS, Section(), {"run": truth, "corpus": planner.input_of(truth, "corpus")})
    inputs = planner.runs(rows, corpus, exposure=partial(planner.measure, EXPOSURE, measuring, oracle=truth))
    return Report(listing=planner.listing(rows, [EXCESS]), measuring=measuring, teacher=judge.label), inputs


def judged_by(planner: Planner, judge: Row, setting: str, keys: list[str] | None) -> tuple[dict[str, Row], Job]:
    """The rows that an oracle judges, and its run. Whether two pretrained models share a tokeniser shows later."""
    settings = planner.settings
    rows = {key: planner.row(f"{setting.partition('.')[0]}.rows", key) for key in keys or settings.rows_on_text()}
    if others := [row.label for row in (judge, *rows.values()) if settings.decodes(row)]:
        raise UserError(f"`{setting}` is about text that has no input, and {others[0]} has inputs.")
    if judge.latent:
        raise UserError(f"`{setting}`: {judge.label} is latent, and an oracle must be deterministic.")
    is_pretrained = bool(settings.model_of(judge).pretrained)
    if others := [key for key, row in rows.items() if bool(settings.model_of(row).pretrained) != is_pretrained]:
        hint = "" if judge in settings.rows.values() else f" '{judge.label}' is no row's key, so it was taken for one."
        raise UserError(
            f"`{setting}` needs the vocabulary of the rows {', '.join(others)}, but only one side is a pretrained "
            f"model.{hint}"
        )
    return rows, planner.train(judge, settings.seeds[0])


ORACLE = Question(
    "oracle",
    "stages.oracle.report:run",
    _plan,
    section=Oracle,
    check=needs_plain_text("oracle"),
    runs_of_a_seed=lambda settings: len(settings.oracle.rows or settings.rows),
    in_all=False,
    holds_text=False,
    measures=(EXCESS,),
    paper=("a known oracle", "he2019quantifying"),
)
