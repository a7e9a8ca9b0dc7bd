"""What the sections and a row's overrides come to for that row, and which row it is compared with."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from exposure_bias.base.settings import Section, subsection
from exposure_bias.data.locations import short_name
from exposure_bias.data.settings import CorpusSettings, VectorSettings, implied_by
from exposure_bias.modeling.decoding.registry import DecodingSection
from exposure_bias.modeling.measures.registry import column_of, file_of, passing
from exposure_bias.modeling.methods.registry import BASELINE, UNTRAINED
from exposure_bias.modeling.models.kinds import BUILT_IN, OWN
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.training.settings import TrainingSection, TrainingSettings
from exposure_bias.reports.listing import on_task
from exposure_bias.study.rows import Row
from exposure_bias.study.sections import Evaluation
from exposure_bias.study.tasks import OF_THE_SOURCE, Task
from exposure_bias.study.user_files import OwnModels

# These replace the usual defaults of the section `training`.
LORA = {"learning_rate": 0.0003}
ADAGRAD = {"learning_rate": 0.05, "weight_decay": 0.0}

_PRETRAINED_IS = "transformer"  # the `kind` of any pretrained model, and the default one for inputs
# In a run that does not use them, these stay at one value whatever their defaults are, since they are in its name.
_NOT_USED = {"initialization": "uniform"}
_ENDLESS = 10**9
_NO_TRAINING = {"average": 0.997, "precision": "float32"}


class RowSettings(Section):
    """A setting that a row does not use goes back to its default, so that it names no run."""

    corpus: CorpusSettings
    vectors: VectorSettings = subsection()
    model: ModelSettings = subsection()
    training: TrainingSection = subsection()
    evaluation: Evaluation = subsection()
    decoding: DecodingSection = subsection()
    tasks: dict[str, Task] | None = None
    rows: Annotated[dict[str, Row], Field(min_length=1)]  # with `tasks`, each is there once for every task

    def sections_of(self, row: Row) -> "Task | RowSettings":
        """Those that the row overrides."""
        return (self.tasks or {}).get(row.task, self)

    @property
    def written_rows(self) -> dict[str, Row]:
        """By their keys in `params.yaml`, each on the first task."""
        first = next(iter(self.tasks or [""]))
        return {on_task(key, ""): row for key, row in self.rows.items() if row.task == first}

    def starts_of(self, row: Row) -> list[str]:
        """The row that it starts from, the one that that starts from, and so on."""
        return [] if row.start_key is None else [row.start_key, *self.starts_of(self.rows[row.start_key])]

    def overrides(self, row: Row, section: str) -> dict[str, Any]:
        """Its own, over those that it inherits through `start_from`."""
        inherited = self.overrides(self.rows[row.start_key], section) if row.start_key else {}
        return inherited | row.overrides(section)

    def corpus_of(self, row: Row) -> CorpusSettings:
        corpus, changes = self.sections_of(row).corpus, self.overrides(row, "corpus")
        if "source" in changes:  # what describes the section's source does not describe this one
            changes = dict.fromkeys(OF_THE_SOURCE) | implied_by(changes["source"]) | changes
        corpus = corpus.overridden(changes) if changes else corpus
        return (
            corpus.model_copy(update={"subwords": False, "characters": None}) if corpus.task == "ordering" else corpus
        )

    def decodes(self, row: Row) -> bool:
        """Whether it has an input to decode."""
        return self.corpus_of(row).task != "text"

    def model_of(self, row: Row) -> ModelSettings:
        usual, changes = self.sections_of(row).model, self.overrides(row, "model")
        if "kind" not in usual.model_fields_set and self.decodes(row):
            changes = {"kind": _PRETRAINED_IS} | changes
        if changes.get("pretrained"):
            changes = {"kind": _PRETRAINED_IS, "revision": None} | changes
        section = usual.model_dump()
        if changes.get("kind", usual.kind) != usual.kind:  # these describe the section's kind, and not this
            section = {name: value for name, value in section.items() if name not in usual.own}
        if changes.get("kind", _PRETRAINED_IS) != _PRETRAINED_IS:
            kind = BUILT_IN.get(str(changes["kind"]), OWN)
            section |= dict.fromkeys({"pretrained", "lora", "prompt", "heads", "feed_forward"} - set(kind.settings))
            section |= {"layers": None} if kind.has_one_layer else {}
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
        usual = self.sections_of(row).training
        if not row.is_trained:
            return TrainingSettings.model_validate(_NO_TRAINING | {"curve_sentences": usual.curve_sentences})
        given = usual.model_dump(include=usual.model_fields_set & set(TrainingSettings.model_fields))
        for layer in (
            each.overrides("training") for each in [*map(self.rows.__getitem__, self.starts_of(row)[::-1]), row]
        ):
            replaced = ("max_epochs", "max_steps") if layer.get("max_operations") else ()  # by a budget of its own
            given = {name: value for name, value in given.items() if name not in replaced} | layer
        model = self.model_of(row)
        defaults: dict[str, Any] = dict(ADAGRAD) if given.get("optimizer") == "adagrad" else {}
        defaults |= model.of_kind.training_defaults
        defaults |= LORA if model.lora else {}
        defaults |= {} if self.has_nll(row) else {"criterion": "bleu" if row.has_raw_scores else self.main}
        defaults |= {"max_epochs": _ENDLESS} if given.get("max_operations") else {}
        defaults |= {"criterion": self.main} if row.needs.by_main and self.decodes(row) else {}
        defaults["valid_max_tokens"] = self.decoding.max_tokens
        if self.decoding.strategies and not given.keys() & {"valid_beam", "valid_length_penalty"}:
            defaults["valid_strategy"] = self.decoding.all_strategies()[0]
        training = TrainingSettings.model_validate(defaults | given)
        has_criterion = training.criterion != "nll"
        decodes = has_criterion and self.decodes(row)
        is_used = {
            "kl_warmup": row.latent,
            "free_bits": row.latent,
            "label_smoothing": row.needs.label_smoothing,
            "evaluations_per_epoch": not training.evaluate_every,
            "valid_sentences": has_criterion,
            **dict.fromkeys(("valid_beam", "valid_length_penalty"), decodes and not training.valid_strategy),
            **dict.fromkeys(("valid_strategy", "valid_max_tokens"), decodes),
        }
        changes = {name: TrainingSettings.model_fields[name].default for name in is_used if not is_used[name]}
        return training.overridden(changes | {"criterion": self.in_full(training.criterion)})

    def has_nll(self, row: Row) -> bool:
        return not (row.has_raw_scores or self.corpus_of(row).prompts_only)

    def method_of(self, row: Row) -> dict[str, Any]:
        """The fields of its method, without the names that it has for other rows and for measures."""
        settings = row.method_settings | row.teacher_roles
        return settings | {name: self.in_full(settings[name]) for name in row.reward_fields}

    def teachers_of(self, row: Row) -> dict[str, Row]:
        """By role. A pretrained model is an untrained row that reads the same corpus and prompt."""
        keys, teachers = row.teacher_keys, {}
        for field, role in row.teacher_roles.items():
            name = row.method_settings[field]
            model = {"pretrained": name, "prompt": self.model_of(row).prompt}
            stock = {
                "label": short_name(name),
                "method": UNTRAINED,
                "model": model,
                "corpus": self.overrides(row, "corpus"),
            }
            teachers[role] = self.rows[keys[field]] if field in keys else Row.model_validate(stock).on(row.task)
        return teachers

    def code_files_of(self, row: Row) -> list[str]:
        """The user's Python files that its training calls: its criterion, and any that its method's settings name."""
        names = self.training_of(row).criterion, *self.method_of(row).values()
        files = {file for name in names if isinstance(name, str) and (file := file_of(name)) and Path(file).is_file()}
        return sorted(files - row.method_files.keys())

    @cached_property
    def main(self) -> str:
        """The measure that leads the reports, as it is written."""
        rows = self.rows_of_table1().values()
        has_inputs = any(map(self.decodes, rows))
        usual = self.training.criterion if "criterion" in self.training.model_fields_set else None
        criteria = {self._criterion_as_written(row) for row in rows if row.is_trained}
        criterion = criteria.pop() if len(criteria) == 1 else usual
        return self.evaluation.main or (str(criterion or "bleu") if has_inputs else "nll")

    def _criterion_as_written(self, row: Row) -> str | None:
        written = self.sections_of(row).training.model_dump(exclude_unset=True) | self.overrides(row, "training")
        return written.get("criterion")

    def in_full(self, measure: str) -> str:
        """A user's measure may go by the name of its file. pass@K checks by the main one if that is a user's."""
        if parts := passing(measure):
            k, check = parts
            main = (passing(self.main) or (1, self.main))[1]
            return f"pass@{k}:{self.in_full(check) if check else file_of(self.in_full(main or 'exact')) or 'exact'}"
        return next((name for name in self.evaluation.measures if column_of(name) == measure), measure)

    def differences(self, row: Row) -> dict[str, Any]:
        """The row's overrides that change something, by keys such as `model.dropout`."""
        plain = Row.plain(row.latent).on(row.task)
        found: dict[str, Any] = {"row.start_from": self.rows[row.start_key].name} if row.start_key else {}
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
        return corpus.test_set == other.test_set

    def baseline_of(self, key: str) -> str | None:
        """The row that this one is compared with.

        By default it is a likelihood row with the same data, start, latent flag and pretrained model: the first with
        the same overrides, or with the same model, or of all. The first latent one is compared with the LM.
        A row that has no such control falls back on the row that it starts from, or on its untrained model.
        """
        row = self.rows[key]
        if row.baseline_key is not None or not row.is_trained:
            return row.baseline_key
        rivals = {
            name: other
            for name, other in self.rows.items()
            if (other.task, other.start_key) == (row.task, row.start_key)
            and self.model_of(other).pretrained == self.model_of(row).pretrained
            and self.same_data(self.corpus_of(other), self.corpus_of(row))
        }
        plain = [name for name, other in rivals.items() if other.method == BASELINE]
        untrained = next((name for name, other in rivals.items() if not (other.is_trained or other.baseline_key)), None)
        alike = [name for name in plain if self.rows[name].latent == row.latent]
        if key in alike[:1]:
            return next((name for name in plain if row.latent and not self.rows[name].latent), untrained)
        same = [name for name in alike if self.differences(self.rows[name]) == self.differences(row)]
        same += [name for name in alike if self.model_of(self.rows[name]) == self.model_of(row)]
        return next((name for name in (*same[:1], *alike) if name != key), row.start_key or untrained)

    def rows_of_table1(self) -> dict[str, Row]:
        """Those on the study's own corpus, and any others on plain text, which no other table has."""
        own = [
            key for key, row in self.rows.items() if self.same_data(self.corpus_of(row), self.sections_of(row).corpus)
        ]
        return {key: row for key, row in self.rows.items() if key in own or not own or not self.decodes(row)}

    def rows_of_table2(self) -> dict[str, Row]:
        return {key: row for key, row in self.rows.items() if self.decodes(row)}

    def rows_on_text(self) -> dict[str, Row]:
        return {key: row for key, row in self.rows.items() if not self.decodes(row)}
