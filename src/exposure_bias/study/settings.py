"""The sections of `params.yaml`, and the reports that they ask for."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from exposure_bias.data.settings import CorpusSettings, VectorSettings
from exposure_bias.measures import evaluate, generate, marginal
from exposure_bias.models.settings import ModelSettings
from exposure_bias.reports import average, comparisons, figure4, generation, oracle, page, table1, table2, tune
from exposure_bias.reports.figure4 import Sweep
from exposure_bias.reports.oracle import Oracle
from exposure_bias.reports.tune import Tuning
from exposure_bias.settings import Section, Seed, Several, distinct, subsection
from exposure_bias.study.rows import Row
from exposure_bias.training.settings import Table2Settings, TrainingSection

FORMAT = 2

# In the order of `report.html`. A report that has a section of its name is made only if the file has that section.
IN_ALL = (table1, figure4, comparisons, generation, table2)
REPORTS = {module.__name__.rpartition(".")[2]: module for module in (average, *IN_ALL, oracle, tune, page)}


class Evaluation(marginal.Settings, evaluate.Settings):
    pass


class Settings(Section):
    format: Literal[1, 2] = 2
    corpus: CorpusSettings
    vectors: VectorSettings = subsection()
    model: ModelSettings = subsection()
    training: TrainingSection = subsection()
    evaluation: Evaluation = subsection()
    seeds: Several[Seed]
    rows: Annotated[dict[str, Row], Field(min_length=1)]
    figure4: Sweep | None = None
    table2: Table2Settings | None = None
    generation: generate.Settings | None = None
    oracle: Oracle | None = None
    tune: Tuning | None = None

    def asks_for(self, report: str) -> bool:
        return report not in type(self).model_fields or getattr(self, report) is not None

    @field_validator("corpus", mode="before")
    @classmethod
    def _source_alone(cls, corpus: Any) -> Any:
        return {"source": corpus} if isinstance(corpus, str) else corpus

    @field_validator("vectors", "model", "training", "evaluation", mode="before")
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
    def _labels(cls, rows: dict[str, Row]) -> dict[str, Row]:
        distinct([f"the label {row.label}" for row in rows.values()])
        return rows
