"""The jobs that measure the NLL. Table 1 and the verdicts show it."""

from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.modeling.measures.registry import info_of
from exposure_bias.stages.planner import Planner
from exposure_bias.store.plan import Job
from exposure_bias.study.naming import JobKind
from exposure_bias.study.sections import ImportanceWeighting, TrainNLL

NLL = MeasureInfo("nll", "Test NLL", "lower", effect=0.1, decimals=2)
EVALUATE = JobKind(
    "measures.evaluate",
    "stages.likelihood.jobs:evaluate",
    "measures/evaluate-",
    "evaluate",
    holds_text=False,
    unread=("corpus.json",),
)
MARGINAL = JobKind(
    "measures.marginal",
    "stages.likelihood.jobs:marginal",
    "measures/marginal-",
    "marginal",
    revision=2,
    holds_text=False,
)


def evaluate(planner: Planner, run: Job) -> Job:
    return planner.measure(EVALUATE, planner.settings.evaluation.part(TrainNLL), run)


def marginal(planner: Planner, run: Job) -> Job:
    return planner.measure(MARGINAL, planner.settings.evaluation.part(ImportanceWeighting), run)


def criterion_info(name: str) -> MeasureInfo:
    return NLL._replace(title="NLL") if name == NLL.name else info_of(name)
