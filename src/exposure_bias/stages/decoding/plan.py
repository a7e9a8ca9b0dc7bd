"""The target `table2`: the outputs of every row that decodes an input."""

from collections.abc import Mapping
from functools import partial

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import Section
from exposure_bias.modeling.decoding.registry import AnyStrategy
from exposure_bias.modeling.measures.registry import USUAL
from exposure_bias.reports.listing import Shown
from exposure_bias.stages.planner import Judged, Planned, Planner, Question
from exposure_bias.store.plan import Job
from exposure_bias.study.naming import JobKind
from exposure_bias.study.rows import Row

DECODE = JobKind(
    "measures.decode", "stages.decoding.decode:run", "measures/decode-", "decode", revision=5, unread=("corpus.json",)
)


class Decoding(Section):
    strategies: list[AnyStrategy]
    max_tokens: int | None
    tests: list[str]


def decoded(planner: Planner, rows: Mapping[str, Row], first_only: bool = False) -> dict[str, Job]:
    """As `Planner.runs`, with the outputs of those rows that have inputs, and their scores."""
    inputs: dict[str, Job] = {}
    section, end = planner.settings.decoding, 1 if first_only else None
    for key, row in rows.items():
        if planner.settings.decodes(row):
            tests = planner.settings.corpus_of(row).tests
            settings = Decoding(
                strategies=section.all_strategies()[:end], max_tokens=section.max_tokens, tests=tests[:end]
            )
            inputs |= planner.runs({key: row}, decode=partial(planner.measure, DECODE, settings))
    further = [name for name in measures_of(planner, first_only) if name not in USUAL]
    return inputs | planner.scores(inputs, ["decode"], further, apart=["test", "file"])


def measures_of(planner: Planner, first_only: bool = False) -> list[str]:
    strategies = planner.settings.decoding.all_strategies()[: 1 if first_only else None]
    return planner.settings.measures_of_outputs(max(strategy.draws for strategy in strategies))


def _plan(planner: Planner) -> Planned:
    if not (rows := planner.settings.rows_of_table2()):
        raise UserError("Table 2 has the rows that decode an input, and there is none. Set `corpus.task`, or a row's.")
    corpora = {f"corpus/{key}": planner.materials(row)["corpus"] for key, row in rows.items()}
    return Shown(listing=planner.listing(rows, of_text=measures_of(planner))), decoded(
        planner, rows
    ) | corpora | planner.groups(rows)


TABLE2 = Question(
    "table2",
    "stages.decoding.report:run",
    _plan,
    applies=lambda settings: bool(settings.rows_of_table2()),
    judged=Judged("Outputs for the test inputs", "in its outputs", "test sentences"),
    paper=("sacreBLEU", "post2018call"),
)
