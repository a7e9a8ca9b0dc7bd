"""The sections of `params.yaml`, and the reports that they ask for."""

import math
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from exposure_bias.data.settings import CorpusSettings, VectorSettings
from exposure_bias.measures import generate
from exposure_bias.models.settings import ModelSettings
from exposure_bias.settings import Section, Seed, Several, distinct, explain, subsection
from exposure_bias.study import limits
from exposure_bias.study.rows import Row
from exposure_bias.study.sections import Continuations, Evaluation, Figure4, Oracle, Tuning
from exposure_bias.training.settings import Table2Settings, TrainingSection, TrainingSettings

FINE_TUNING = {"learning_rate": 5e-5, "batch_size": 8, "average": 0.0, "weight_decay": 0.0}

# In the order of `report.html`. A report that has a section of its name is made only if the file has that section.
IN_ALL = ("table1", "figure4", "comparisons", "generation", "continuations", "table2")
REPORTS = ("average", *IN_ALL, "oracle", "tune", "page")


class Settings(Section):
    format: Literal[3] = 3
    corpus: CorpusSettings
    vectors: VectorSettings = subsection()
    model: ModelSettings = subsection()
    training: TrainingSection = subsection()
    evaluation: Evaluation = subsection()
    seeds: Several[Seed]
    rows: Annotated[dict[str, Row], Field(min_length=1)]
    figure4: Figure4 | None = None
    table2: Table2Settings | None = None
    generation: generate.Settings | None = None
    continuations: Continuations | None = None
    oracle: Oracle | None = None
    tune: Annotated[list[Tuning], Field(min_length=1)] | None = None

    def asks_for(self, report: str) -> bool:
        return report not in type(self).model_fields or getattr(self, report) is not None

    def model_of(self, row: Row) -> ModelSettings:
        """Settings that its kind of model does not use go back to their defaults, so that they name no run."""
        changes = row.overrides("model")
        if changes.get("pretrained"):
            changes = {"kind": "transformer", "revision": None} | changes
        if changes.get("kind") == "gru":
            changes = dict.fromkeys(("pretrained", "layers", "heads")) | changes
        model = self.model.overridden(changes)
        if model.kind == "gru":
            return model
        used = {"pretrained", "revision"} if model.pretrained else {"hidden", "layers", "heads", "tied"}
        return ModelSettings(**model.model_dump(include={"kind", "dropout", *used}))

    def training_of(self, row: Row) -> TrainingSettings:
        """Likewise. A pretrained model has defaults of its own, since the usual ones would wreck it."""
        training = self.training.part(TrainingSettings)
        if not row.is_trained:
            return TrainingSettings(curve_sentences=training.curve_sentences, precision="float32")
        if self.model_of(row).pretrained:
            given = self.training.model_fields_set
            training = training.overridden({name: value for name, value in FINE_TUNING.items() if name not in given})
        training = training.overridden(row.overrides("training"))
        return training if row.latent else training.overridden({"kl_warmup": 0, "free_bits": 0})

    def differences(self, row: Row) -> dict[str, Any]:
        """The row's overrides that change something, by keys such as `model.dropout`."""
        plain = Row(label=row.label, method="likelihood", latent=row.latent)
        found: dict[str, Any] = {}
        for section, of in (("model", self.model_of), ("training", self.training_of)):
            usual, given = of(plain).model_dump(), row.overrides(section)
            found |= {f"{section}.{name}": value for name, value in of(row) if name in given and value != usual[name]}
        return found

    def baseline_of(self, key: str) -> str | None:
        """The row that this one is compared with. By default it is a likelihood row with the same latent flag and
        the same pretrained model, if any: the first with the same overrides, or else the first of all.
        The first latent one is compared with the LM."""
        row = self.rows[key]
        if row.baseline_key is not None:
            return row.baseline_key
        plain = [
            name
            for name, other in self.rows.items()
            if other.method == "likelihood" and self.model_of(other).pretrained == self.model_of(row).pretrained
        ]
        alike = [name for name in plain if self.rows[name].latent == row.latent]
        if key in alike[:1]:
            return next((name for name in plain if row.latent and not self.rows[name].latent), None)
        twins = [name for name in alike if self.differences(self.rows[name]) == self.differences(row)]
        return next((name for name in (*twins[:1], *alike) if name != key), None)

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        limits.check_runs(len(self.seeds), self._runs_of_a_seed())
        if self.evaluation.measures and not (self.generation or self.continuations):
            raise ValueError("evaluation.measures needs generated text. Add a section `generation` or `continuations`")
        for key, row in self.rows.items():
            if row.baseline_key is not None and (row.baseline_key == key or row.baseline_key not in self.rows):
                others = ", ".join(name for name in self.rows if name != key)
                raise ValueError(f"rows.{key}.baseline: '{row.baseline_key}' is not another row. Allowed: {others}")
            self.check_overrides(key, row)
        for key in (key for key, row in self.rows.items() if row.baseline_key is not None):
            self._check_baselines(key)
        if self.table2:
            limits.check_table2(self.table2, self.corpus.vocabulary)
        return self

    def _runs_of_a_seed(self) -> dict[str, int]:
        return {
            "rows": len(self.rows),
            "figure4": len(self.figure4.alphas) if self.figure4 else 0,
            "table2": 4 if self.table2 else 0,
            "oracle": len(self.oracle.rows or self.rows) if self.oracle else 0,
            "tune": sum(math.prod(map(len, tuning.grid.values())) for tuning in self.tune or ()),
        }

    def _check_baselines(self, key: str) -> None:
        chain = [key]
        while (baseline := self.baseline_of(chain[-1])) is not None:
            if baseline in chain:
                circle = ", ".join(chain[chain.index(baseline) :])
                raise ValueError(
                    f"rows.{baseline}.baseline: these rows are each other's baselines in a circle: {circle}"
                )
            chain.append(baseline)

    def check_overrides(self, key: str, row: Row) -> None:
        for section, of in (("model", self.model_of), ("training", self.training_of)):
            try:
                of(row)
            except ValidationError as error:
                raise ValueError(explain(error, within=("rows", key, section)).strip()) from None
        model = self.model_of(row)
        if row.latent and model.kind != "gru":
            raise ValueError(
                f"rows.{key}: a Transformer cannot be latent. Set `latent: false`, or `model: {{kind: gru}}`"
            )
        if not row.is_trained and not model.pretrained:
            raise ValueError(f"rows.{key}: `method: none` trains nothing, so it needs `model.pretrained`")
        limits.check_model(key, model, self.corpus.vocabulary, self.vectors.dimensions)
        self._check_teachers(key, row)

    def _check_teachers(self, key: str, row: Row) -> None:
        chain = [key]
        while (teacher := row.teacher_key) is not None:
            where = f"rows.{chain[-1]}.{row.teacher_field}"
            if teacher not in self.rows:
                raise ValueError(f"{where}: there is no row '{teacher}'. Allowed: {', '.join(self.rows)}")
            if teacher in chain:
                raise ValueError(f"{where}: these rows teach each other in a circle: {', '.join(chain)}")
            if self.rows[teacher].latent:
                raise ValueError(f"{where}: {teacher} is latent, and a teacher must be deterministic")
            if bool(self.model_of(self.rows[teacher]).pretrained) != bool(self.model_of(row).pretrained):
                raise ValueError(f"{where}: {teacher} has another vocabulary, since only one of the two is pretrained")
            chain.append(teacher)
            row = self.rows[teacher]

    @field_validator("tune", mode="before")
    @classmethod
    def _one_or_several(cls, tune: Any) -> Any:
        return [tune] if isinstance(tune, dict) else tune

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
        shown = (" ".join(unicodedata.normalize("NFKC", row.label).split()) for row in rows.values())
        distinct([f"the label {label}" for label in shown])
        return rows
