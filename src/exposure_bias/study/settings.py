"""The settings that every study has. Each question adds its own section to them."""

import unicodedata
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from exposure_bias.base.settings import Seed, Several, distinct, subsection
from exposure_bias.modeling.measures.registry import USUAL, file_of, passing
from exposure_bias.reports.listing import on_task
from exposure_bias.study import searches
from exposure_bias.study.row_settings import RowSettings
from exposure_bias.study.rows import Row
from exposure_bias.study.sections import Report
from exposure_bias.study.tasks import with_whole_tasks


class StudySettings(RowSettings):
    format: Literal[4] = 4
    seeds: Several[Seed]
    report: Report = subsection()
    tune: Annotated[list[searches.Tuning], Field(min_length=1)] | None = None

    @cached_property
    def searches(self) -> dict[str, searches.Search]:
        """By the rows' keys in `params.yaml`."""
        return searches.by_row(self.tune or [], self)

    def measures_of_outputs(self, draws: int) -> list[str]:
        """The main one first, for strategies that give at most so many outputs for an input.

        With `exact` and several draws, pass@K is there unasked for the powers of two and for all the draws.
        """
        usual = () if all(self.corpus_of(row).prompts_only for row in self.rows_of_table2().values()) else USUAL
        names = list(map(self.in_full, [self.main, *usual, *self.evaluation.measures]))
        if draws > 1 and "exact" in names and not any(map(passing, names)):
            names += [f"pass@{k}:exact" for k in (*(2**power for power in range(draws.bit_length())), draws)]
        return [name for name in dict.fromkeys(names) if name != "nll" and (passing(name) or (1,))[0] <= draws]

    @property
    def measures_of_samples(self) -> list[str]:
        """Those for text that has no references."""
        return [name for name in self.evaluation.measures if name == file_of(name)]

    @model_validator(mode="before")
    @classmethod
    def _tasks(cls, content: Any) -> Any:
        return with_whole_tasks(content) if isinstance(content, dict) and content.get("tasks") is not None else content

    @field_validator("tune", mode="before")
    @classmethod
    def _one_or_several(cls, tune: Any) -> Any:
        return [tune] if isinstance(tune, dict) else tune

    @field_validator("corpus", mode="before")
    @classmethod
    def _source_alone(cls, corpus: Any) -> Any:
        return {"source": corpus} if isinstance(corpus, str) else corpus

    @field_validator("vectors", "model", "training", "evaluation", "decoding", "report", mode="before")
    @classmethod
    def _left_empty(cls, section: Any) -> Any:
        return {} if section is None else section

    @field_validator("rows", mode="before")
    @classmethod
    def _keys(cls, rows: Any) -> Any:
        if not isinstance(rows, dict):
            return rows
        for key in rows:
            if not (isinstance(key, str) and key.isidentifier() and key.isascii()):
                raise ValueError(f"the key '{key}' may hold only letters, digits and _, and no digit first")
        return {key: {"label": key} | row if isinstance(row, dict) else row for key, row in rows.items()}

    @field_validator("rows")
    @classmethod
    def _labelled_and_on_tasks(cls, rows: dict[str, Row], info: ValidationInfo) -> dict[str, Row]:
        shown = (" ".join(unicodedata.normalize("NFKC", row.label).split()) for row in rows.values())
        distinct([f"the label {label}" for label in shown])
        tasks = info.data.get("tasks")
        return {on_task(key, task): row.on(task) for task in tasks for key, row in rows.items()} if tasks else rows
