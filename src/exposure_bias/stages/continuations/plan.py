"""The target `continuations`: exposure bias in continuations of real prompts (Arora et al. 2022)."""

from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import Count, PathText, Samples, Section, Several, Text
from exposure_bias.modeling.decoding.registry import AnyStrategy, strategy_of
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.modeling.methods.registry import UNTRAINED
from exposure_bias.reports.listing import Shown
from exposure_bias.stages.oracle.plan import EXCESS, judged_by
from exposure_bias.stages.planner import Judged, Planned, Planner, Question, needs_plain_text
from exposure_bias.study.naming import JobKind
from exposure_bias.study.rows import Row

PROMPTS = JobKind(
    "measures.prompts", "stages.continuations.jobs:choose_prompts", "measures/prompts-", "prompts", revision=2
)
CONTINUED = JobKind(
    "measures.continued", "stages.continuations.jobs:continue_prompts", "measures/continued-", "continued", revision=3
)

MEASURES = (
    EXCESS,
    MeasureInfo("excess_before_loop", "Excess error before a loop, %", "lower"),
    MeasureInfo("error", "Error, in nats a token", "lower", decimals=2),
    MeasureInfo("repetition", "Repetition", "lower", decimals=2),
    MeasureInfo("oracle_perplexity", "The oracle's perplexity", decimals=1),
    MeasureInfo("distinct_1", "Distinct tokens", "higher", decimals=2),
    MeasureInfo("distinct_2", "Distinct bigrams", "higher", decimals=2),
    MeasureInfo("distinct_3", "Distinct trigrams", "higher", decimals=2),
    MeasureInfo("length", "Length", decimals=0),
)


class Prompting(Section):
    prompts: Annotated[Samples, Field(ge=2)] = 100
    prompt_tokens: Count = 32
    tokens: Annotated[Count, Field(ge=4)] = 128
    protocol: Literal["arora"] | None = None


class Continuing(Section):
    decoders: Several[AnyStrategy] = Field(
        default_factory=lambda: list(map(strategy_of, ["greedy", "ancestral", "top_p"]))
    )
    particles: Samples = 32  # draws of z that stand for a latent row's prior
    protocol: Literal["arora"] | None = None  # then a text may end, and the error counts from the prompt's start


class Continuations(Continuing, Prompting):
    oracle: PathText  # a row's key, or else a pretrained model
    rows: Several[Text] | None = None  # by default all


class Report(Shown):
    oracle: str
    protocol: str | None


def _plan(planner: Planner) -> Planned:
    section: Continuations = planner.section("continuations")
    if any(strategy.draws > 1 for strategy in section.decoders):
        raise UserError("`continuations.decoders`: each prompt is continued once, so a strategy takes no `samples`.")
    stock = {"label": section.oracle, "method": UNTRAINED, "model": {"pretrained": section.oracle}}
    judge = planner.settings.rows.get(section.oracle) or Row.model_validate(stock)
    if section.protocol and not judge.is_trained:
        raise UserError(
            "Under `continuations.protocol: arora` the oracle is fine-tuned on the corpus. Add a likelihood row "
            "with the larger model, and give its key as `continuations.oracle`."
        )
    rows, truth = judged_by(planner, judge, "continuations.oracle", section.rows)
    prompts = planner.measure(PROMPTS, section.part(Prompting), truth)
    continued = partial(planner.measure, CONTINUED, section.part(Continuing), oracle=truth, prompts=prompts)
    inputs = {"prompts": prompts} | planner.runs(rows, continued=continued)
    settings = Report(
        listing=planner.listing(rows, MEASURES, scored := planner.settings.measures_of_samples),
        oracle=judge.label,
        protocol=section.protocol,
    )
    return settings, inputs | planner.scores(inputs, ["continued"], scored, apart=["decoder"])


CONTINUATIONS = Question(
    "continuations",
    "stages.continuations.report:run",
    _plan,
    section=Continuations,
    check=needs_plain_text("continuations"),
    measures=MEASURES,
    judged=Judged("Generated text, in continuations", "in continuations", "prompts"),
    paper=("the excess error in continuations", "arora2022why"),
)
