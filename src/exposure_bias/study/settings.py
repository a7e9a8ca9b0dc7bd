"""The sections of `params.yaml`, and the reports that they ask for."""

import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from exposure_bias.measures import generate
from exposure_bias.reports.parts.listing import Report
from exposure_bias.search.settings import Decoding
from exposure_bias.settings import Seed, Several, distinct, subsection
from exposure_bias.study import checks, grids, limits
from exposure_bias.study.row_settings import RowSettings
from exposure_bias.study.rows import Row
from exposure_bias.study.sections import Continuations, Figure4, Oracle, Tuning

# In the order of `report.html`. A report that has a section of its name is made only if the file has that section,
# and Table 2 only if a row has inputs.
IN_ALL = ("table1", "figure4", "comparisons", "generation", "continuations", "table2")
REPORTS = ("average", *IN_ALL, "oracle", "tune", "page")


class Settings(RowSettings):
    format: Literal[4] = 4
    seeds: Several[Seed]
    decoding: Decoding = subsection()
    report: Report = subsection()
    figure4: Figure4 | None = None
    generation: generate.Settings | None = None
    continuations: Continuations | None = None
    oracle: Oracle | None = None
    tune: Annotated[list[Tuning], Field(min_length=1)] | None = None

    def asks_for(self, report: str) -> bool:
        if report == "table2":
            return bool(self.rows_of_table2())
        return report not in type(self).model_fields or getattr(self, report) is not None

    @property
    def grids(self) -> dict[str, grids.Grid]:
        return grids.by_row(self.tune or [], self.rows)

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        limits.check_runs(len(self.seeds), self._runs_of_a_seed())
        checks.check_rows(self)
        if self.figure4 and (self.corpus.task != "text" or not self.model.of_kind.can_be_latent):
            raise ValueError("figure4 trains latent rows, which need `corpus.task: text` and `model.kind: gru`")
        for name in ("generation", "continuations", "oracle"):
            if getattr(self, name) and not self.rows_on_text():
                raise ValueError(f"{name} is about text that has no input, so it needs a row with `corpus.task: text`")
        in_training = {file for row in self.rows.values() for file in self.code_files_of(row)}
        if set(self.evaluation.measures) - in_training and not (
            self.generation or self.continuations or self.rows_of_table2()
        ):
            raise ValueError("evaluation.measures needs generated text. Add a section `generation` or `continuations`")
        return self

    def _runs_of_a_seed(self) -> dict[str, int]:
        return {
            "rows": len(self.rows),
            "figure4": len(self.figure4.alphas) if self.figure4 else 0,
            "oracle": len(self.oracle.rows or self.rows) if self.oracle else 0,
            "tune": sum(map(grids.size, self.grids.values())),
        }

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
    def _labels(cls, rows: dict[str, Row]) -> dict[str, Row]:
        shown = (" ".join(unicodedata.normalize("NFKC", row.label).split()) for row in rows.values())
        distinct([f"the label {label}" for label in shown])
        return rows
