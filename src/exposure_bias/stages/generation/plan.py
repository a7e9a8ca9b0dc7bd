"""The target `generation`: quality against coverage of sampled text (Caccia et al. 2018)."""

from functools import partial
from typing import Annotated

from pydantic import Field

from exposure_bias.base.settings import Count, Positive, Section, Several
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.listing import Shown
from exposure_bias.stages.planner import Judged, Planned, Planner, Question, needs_plain_text
from exposure_bias.study.naming import JobKind

GENERATE = JobKind("measures.generate", "stages.generation.generate:run", "measures/generate-", "generate", revision=3)
REFERENCE = JobKind(
    "measures.reference", "stages.generation.quality:of_real_text", "measures/reference", "reference text"
)

# Quality rewards repetition and distinct n-grams reward noise, so neither is simply better in one direction.
MEASURES = (
    MeasureInfo("quality", "Quality (perplexity)", decimals=1),
    MeasureInfo("coverage", "Coverage (perplexity)", "lower", decimals=1),
    MeasureInfo("copied", "Copied from train", "lower"),
    MeasureInfo("length", "Length", decimals=1),
    MeasureInfo("distinct_1", "Distinct tokens", decimals=2),
    MeasureInfo("distinct_2", "Distinct bigrams", decimals=2),
    MeasureInfo("distinct_3", "Distinct trigrams", decimals=2),
)


class Generation(Section):
    temperatures: Several[Positive] = [0.6, 0.8, 1.0, 1.2]
    samples: Annotated[Count, Field(ge=2)] = 1500
    order: Annotated[Count, Field(le=4)] = 3


class Report(Shown):
    sampling: Generation


def _plan(planner: Planner) -> Planned:
    sampling, rows = planner.section("generation"), planner.settings.rows_on_text()
    inputs = planner.runs(rows, generate=partial(planner.measure, GENERATE, sampling))
    real = {"corpus": planner.input_of(next(iter(inputs.values())), "corpus")}  # in the tokens of the first row
    inputs["reference"] = planner.namer.add(REFERENCE, sampling, real)
    scored = planner.settings.measures_of_samples
    inputs |= planner.scores(inputs, ["generate", "reference"], scored, apart=["temperature"])
    return Report(listing=planner.listing(rows, MEASURES, scored), sampling=sampling), inputs


GENERATION = Question(
    "generation",
    "stages.generation.report:run",
    _plan,
    section=Generation,
    check=needs_plain_text("generation"),
    measures=MEASURES,
    judged=Judged("Generated text, in unprompted samples", "in unprompted samples", "samples"),
    paper=("a sweep of temperatures", "caccia2018language"),
)
