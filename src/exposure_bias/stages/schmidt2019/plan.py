"""The target `figure4`: latent ERPO, trained once for each alpha."""

from functools import partial

from exposure_bias.base.settings import Positive, Section, Several
from exposure_bias.reports.listing import Shown
from exposure_bias.stages.likelihood.plan import NLL, evaluate
from exposure_bias.stages.planner import Planned, Planner, Question
from exposure_bias.study.rows import Row
from exposure_bias.study.settings import StudySettings


class Figure4(Section):
    beta: Positive = 0.065
    alphas: Several[Positive] = [0.001, 0.01, 0.1, 1.0, 10.0]


def _plan(planner: Planner) -> Planned:
    sweep: Figure4 = planner.section("figure4")
    fixed = {"method": "erpo", "latent": True, "beta": sweep.beta}
    rows = {
        f"point{number}": Row.model_validate({"label": f"ERPO alpha={alpha}", "alpha": alpha, **fixed})
        for number, alpha in enumerate(sorted(sweep.alphas))
    }
    return Shown(listing=planner.listing(rows, [NLL])), planner.runs(rows, evaluate=partial(evaluate, planner))


def _check(settings: StudySettings) -> None:
    if settings.corpus.task != "text" or not settings.model.of_kind.can_be_latent:
        raise ValueError("figure4 trains latent rows, which need `corpus.task: text` and `model.kind: gru`")


FIGURE4 = Question(
    "figure4",
    "stages.schmidt2019.figure4:run",
    _plan,
    section=Figure4,
    check=_check,
    runs_of_a_seed=lambda settings: len(settings.figure4.alphas),
    holds_text=False,
)
