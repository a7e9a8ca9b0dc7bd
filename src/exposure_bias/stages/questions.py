"""The questions that a study can ask, and the settings and the planner that know them all."""

from pathlib import Path
from typing import Any, Self

from pydantic import create_model, model_validator

from exposure_bias.modeling.measures.registry import BUILT_IN, USUAL, column_of, file_of, passing
from exposure_bias.stages.continuations.plan import CONTINUATIONS
from exposure_bias.stages.decoding.plan import TABLE2
from exposure_bias.stages.generation.plan import GENERATION
from exposure_bias.stages.oracle.plan import ORACLE
from exposure_bias.stages.planner import Planner
from exposure_bias.stages.schmidt2019.plan import FIGURE4
from exposure_bias.stages.summary.plan import AVERAGE, COMPARISONS, PAGE, TABLE1
from exposure_bias.stages.tuning.plan import TUNE
from exposure_bias.study import checks
from exposure_bias.study.settings import StudySettings

# In the order of `report.html`.
_ALL = (AVERAGE, TABLE1, FIGURE4, COMPARISONS, GENERATION, CONTINUATIONS, TABLE2, ORACLE, TUNE, PAGE)
QUESTIONS = {question.name: question for question in _ALL}

MAX_RUNS = 2_000  # more is more likely a slip than a plan
_COLUMNS = (
    *("row", "label", "seed", "decoder", "temperature", "sentences", "examples", "test_nll", "importance_nll"),
    *("system", "beam", "test", "length_penalty", "folder", "file", "kl", "gold_share", "epochs", "seconds", "cut_off"),
    *("strategy", "decoding", "lines", "draws", "obstacles", "basis", "task", "operations"),
)


class _Checked(StudySettings):
    @model_validator(mode="after")
    def _fits(self) -> Self:
        given = [question for question in _ALL if question.section is None or getattr(self, question.name)]
        runs = {"rows": len(self.rows)} | {question.name: question.runs_of_a_seed(self) for question in given}
        if (total := len(self.seeds) * sum(runs.values())) > MAX_RUNS:
            parts = ", ".join(f"{count:,} in {name}" for name, count in runs.items() if count)
            raise ValueError(
                f"seeds: {len(self.seeds):,} seeds times {parts} make {total:,} runs, and the limit is {MAX_RUNS:,}"
            )
        if self.tasks and (names := [question.name for question in given if question.section]):
            raise ValueError(f"{names[0]} is about one corpus, so it cannot go with `tasks`")
        checks.check_rows(self)
        for question in (asked := [question for question in _ALL if question.is_asked(self)]):
            question.check(self)
        in_training = {file for row in self.rows.values() for file in self.code_files_of(row)}
        usable = self.measures_of_samples if any(question.judged for question in asked) else []
        if not self.rows_of_table2() and (unused := set(self.evaluation.measures) - in_training - set(usable)):
            remedy = (
                "Add a section `generation` or `continuations`"
                if unused <= set(self.measures_of_samples)
                else f"{min(unused)} needs pairs"
            )
            raise ValueError(f"evaluation.measures needs generated text. {remedy}")
        self._check_names_of_measures()
        return self

    def _check_names_of_measures(self) -> None:
        """A user's file may have the name of a measure of ours that the study does not use."""
        ours = [*(info.name for question in _ALL for info in question.measures), *USUAL]
        criteria = (self.training_of(row).criterion for row in self.rows.values())
        used = {self.in_full(self.main), *self.evaluation.measures, *criteria}
        for name in (column_of(file) for file in used if file == file_of(file)):
            if name in (*ours, *used, *_COLUMNS) or not (name.isidentifier() and name.isascii()):
                raise ValueError(f"'{name}' cannot name a measure. Give its file a new name of letters, digits and _")
        known = list(dict.fromkeys([*ours, *BUILT_IN, *map(column_of, (self.main, *self.evaluation.measures))]))
        if unknown := [name for name in self.evaluation.effect if name not in known and not passing(name)]:
            raise ValueError(f"evaluation.effect: '{unknown[0]}' is no measure. Allowed: {', '.join(known)}")


_SECTIONS: dict[str, Any] = {question.name: (question.section | None, None) for question in _ALL if question.section}
Settings = create_model("Settings", __base__=_Checked, **_SECTIONS)


class Study(Planner):
    questions = QUESTIONS


def rule_files() -> list[str]:
    """Those of the questions. The summary's come last, since they take the others' outputs."""
    folders = (question.report.split(".")[1] for question in _ALL)
    ordered = sorted(dict.fromkeys(folders), key="summary".__eq__)
    return [str(Path(__file__).with_name(folder) / "rules.smk") for folder in ordered]
