"""What the sections and a row's overrides come to for that row, and which row it is compared with."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from exposure_bias.base.settings import Section, subsection
from exposure_bias.data import multi30k
from exposure_bias.data.settings import CorpusSettings, VectorSettings
from exposure_bias.modeling.methods.registry import BASELINE
from exposure_bias.modeling.models.kinds import BUILT_IN, OWN
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.training.settings import TrainingSection, TrainingSettings
from exposure_bias.study.rows import Row
from exposure_bias.study.sections import Evaluation
from exposure_bias.study.user_files import OwnModels

# These replace the usual defaults of the section `training`.
LORA = {"learning_rate": 0.0003}
ADAGRAD = {"learning_rate": 0.05, "weight_decay": 0.0}

_PRETRAINED_IS = "transformer"  # the `kind` of any pretrained model, and the default one for inputs
# In a run that does not use them, these stay at one value whatever their defaults are, since they are in its name.
_NOT_USED = {"initialization": "uniform"}
_NO_TRAINING = {"average": 0.997, "precision": "float32"}


class RowSettings(Section):
    """A setting that a row does not use goes back to its default, so that it names no run."""

    corpus: CorpusSettings
    vectors: VectorSettings = subsection()
    model: ModelSettings = subsection()
    training: TrainingSection = subsection()
    evaluation: Evaluation = subsection()
    rows: Annotated[dict[str, Row], Field(min_length=1)]

    def starts_of(self, row: Row) -> list[str]:
        """The row that it starts from, the one that that starts from, and so on."""
        return [] if row.start_key is None else [row.start_key, *self.starts_of(self.rows[row.start_key])]

    def overrides(self, row: Row, section: str) -> dict[str, Any]:
        """Its own, over those that it inherits through `start_from`."""
        inherited = self.overrides(self.rows[row.start_key], section) if row.start_key else {}
        return inherited | row.overrides(section)

    def corpus_of(self, row: Row) -> CorpusSettings:
        corpus, changes = self.corpus, self.overrides(row, "corpus")
        if "source" in changes:  # what describes the section's source does not describe this one
            task = {"task": "pairs"} if changes["source"] == multi30k.NAME else {}
            changes = dict.fromkeys(("address", "sha256", "extra_tests", "input_field")) | task | changes
        corpus = corpus.overridden(changes) if changes else corpus
        return corpus.model_copy(update={"subwords": False}) if corpus.task == "ordering" else corpus

    def decodes(self, row: Row) -> bool:
        """Whether it has an input to decode."""
        return self.corpus_of(row).task != "text"

    def model_of(self, row: Row) -> ModelSettings:
        changes = self.overrides(row, "model")
        if "kind" not in self.model.model_fields_set and self.decodes(row):
            changes = {"kind": _PRETRAINED_IS} | changes
        if changes.get("pretrained"):
            changes = {"kind": _PRETRAINED_IS, "revision": None} | changes
        section = self.model.model_dump()
        if changes.get("kind", self.model.kind) != self.model.kind:  # these describe the section's kind, and not this
            section = {name: value for name, value in section.items() if name not in self.model.own}
        if changes.get("kind", _PRETRAINED_IS) != _PRETRAINED_IS:
            section |= dict.fromkeys(("pretrained", "lora", "prompt", "heads", "feed_forward"))
            section |= {"layers": None} if BUILT_IN.get(str(changes["kind"]), OWN).has_one_layer else {}
        model = ModelSettings.model_validate(section | changes)
        used = model.model_dump(include={"kind", "dropout", *model.of_kind.settings}, exclude_none=True)
        if not row.is_trained:
            used.pop("lora", None)
        if not self.decodes(row):
            used.pop("prompt", None)
        own = self.own_models.settings(model) if model.file else {}
        return ModelSettings.model_validate({**_NOT_USED, **model.of_kind.model_defaults, **used, **own})

    @cached_property
    def own_models(self) -> OwnModels:
        return OwnModels()

    def training_of(self, row: Row) -> TrainingSettings:
        if not row.is_trained:
            return TrainingSettings.model_validate(_NO_TRAINING | {"curve_sentences": self.training.curve_sentences})
        given = self.training.model_dump(include=self.training.model_fields_set & set(TrainingSettings.model_fields))
        given |= self.overrides(row, "training")
        model = self.model_of(row)
        defaults: dict[str, Any] = dict(ADAGRAD) if given.get("optimizer") == "adagrad" else {}
        defaults |= model.of_kind.training_defaults
        defaults |= LORA if model.lora else {}
        training = TrainingSettings.model_validate(
            defaults | ({"criterion": "bleu"} if row.has_raw_scores else {}) | given
        )
        has_criterion = training.criterion != "nll"
        is_used = {
            "kl_warmup": row.latent,
            "free_bits": row.latent,
            "label_smoothing": row.needs.label_smoothing,
            "valid_sentences": has_criterion,
            "valid_beam": has_criterion and self.decodes(row),
            "valid_length_penalty": has_criterion and self.decodes(row),
        }
        changes = {name: TrainingSettings.model_fields[name].default for name in is_used if not is_used[name]}
        return training.overridden(changes | {"criterion": self._file_of(training.criterion)})

    def method_of(self, row: Row) -> dict[str, Any]:
        """The fields of its method, without the names that it has for other rows and for measures."""
        settings = row.method_settings | ({row.teacher_field: "teacher"} if row.teacher_field else {})
        return settings | {name: self._file_of(settings[name]) for name in row.reward_fields}

    def code_files_of(self, row: Row) -> list[str]:
        """The user's Python files that its training calls: its criterion, and any that its method's settings name."""
        names = self.training_of(row).criterion, *self.method_of(row).values()
        files = {name for name in names if isinstance(name, str) and name.endswith(".py") and Path(name).is_file()}
        return sorted(files - row.method_files.keys())

    def _file_of(self, measure: str) -> str:
        return next((file for file in self.evaluation.measures if Path(file).stem == measure), measure)

    def differences(self, row: Row) -> dict[str, Any]:
        """The row's overrides that change something, by keys such as `model.dropout`."""
        plain = Row.plain(row.latent)
        found: dict[str, Any] = {"row.start_from": self.rows[row.start_key].label} if row.start_key else {}
        for section, of in (("corpus", self.corpus_of), ("model", self.model_of), ("training", self.training_of)):
            if given := self.overrides(row, section):
                usual = of(plain).model_dump()
                found |= {
                    f"{section}.{name}": value
                    for name, value in of(row).model_dump().items()
                    if name in given and value != usual.get(name)
                }
        hidden = ("corpus.address", "corpus.extra_tests")  # paths are no part of a report
        shown = {name: value for name, value in found.items() if name not in hidden}
        return shown | ({"corpus.source": self.corpus_of(row).name} if "corpus.source" in found else {})

    def same_data(self, corpus: CorpusSettings, other: CorpusSettings) -> bool:
        """Whether two rows may be compared. The reports still check that their test sets came out the same."""
        return (corpus.task, corpus.source.get("test", corpus.source)) == (
            other.task,
            other.source.get("test", other.source),
        )

    def baseline_of(self, key: str) -> str | None:
        """The row that this one is compared with.

        By default it is a likelihood row with the same data, start, latent flag and pretrained model: the first with
        the same overrides, or else the first of all. The first latent one is compared with the LM. A row that has
        no such control falls back on the row that it starts from.
        """
        row = self.rows[key]
        if row.baseline_key is not None:
            return row.baseline_key
        plain = [
            name
            for name, other in self.rows.items()
            if (other.method, other.start_key) == (BASELINE, row.start_key)
            and self.model_of(other).pretrained == self.model_of(row).pretrained
            and self.same_data(self.corpus_of(other), self.corpus_of(row))
        ]
        alike = [name for name in plain if self.rows[name].latent == row.latent]
        if key in alike[:1]:
            return next((name for name in plain if row.latent and not self.rows[name].latent), None)
        same = [name for name in alike if self.differences(self.rows[name]) == self.differences(row)]
        return next((name for name in (*same[:1], *alike) if name != key), row.start_key)

    def rows_of_table1(self) -> dict[str, Row]:
        """Those on the study's own corpus, and any others on plain text, which no other table has."""
        own = {key: row for key, row in self.rows.items() if self.same_data(self.corpus_of(row), self.corpus)}
        return {key: row for key, row in self.rows.items() if key in own or not own or not self.decodes(row)}

    def rows_of_table2(self) -> dict[str, Row]:
        return {key: row for key, row in self.rows.items() if self.decodes(row)}

    def rows_on_text(self) -> dict[str, Row]:
        return {key: row for key, row in self.rows.items() if not self.decodes(row)}
