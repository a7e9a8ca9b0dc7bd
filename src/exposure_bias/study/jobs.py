"""From settings to the jobs that prepare data, train and measure."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

from exposure_bias.code.importing import import_file, subclasses_in
from exposure_bias.data.settings import CorpusSettings, Normalizing
from exposure_bias.errors import UserError
from exposure_bias.measures import decode, evaluate, own
from exposure_bias.methods.measure import Measure
from exposure_bias.methods.registry import BUILT_IN
from exposure_bias.models.kinds import GRU
from exposure_bias.models.settings import ModelSettings
from exposure_bias.reports.parts.listing import EFFECTS, Listing, ShownRow
from exposure_bias.settings import Section
from exposure_bias.store import looks, pins
from exposure_bias.store.plan import Hardware, Job
from exposure_bias.study import data, grids, path_fields
from exposure_bias.study.naming import Namer
from exposure_bias.study.pretrained import PretrainedJobs, pretrained_jobs
from exposure_bias.study.rows import Row
from exposure_bias.study.settings import Settings
from exposure_bias.training.settings import RunSettings


class Jobs:
    """Each job is named when it is first asked for. Nothing here changes a file."""

    def __init__(self, settings: Settings, needs_text: bool = True):
        """Unless it `needs_text`, the checksums in `sources.lock` stand in for a corpus that is not here."""
        self.settings = settings
        self.namer = Namer(settings.training.part(Hardware), None if needs_text else pins.files())
        self.plan = self.namer.plan
        self._corpora: dict[str, Job] = {}  # these two spare reading the user's files again
        self._others: dict[tuple[str, ...], Any] = {}

    # Data

    def corpus(self, corpus: CorpusSettings) -> Job:
        if (key := corpus.model_dump_json()) not in self._corpora:
            self._corpora[key] = data.corpus_job(self.namer, corpus)
        return self._corpora[key]

    def vectors(self, corpus: CorpusSettings, normalization: str | None = None) -> Job:
        """Of the outputs' words. Word ordering shares those of its text."""
        text = self.corpus(corpus.model_copy(update={"task": "text"}) if corpus.task == "ordering" else corpus)
        if (key := (text.folder, normalization or self.settings.vectors.normalization)) not in self._others:
            vectors = self.settings.vectors.overridden({"normalization": key[1]})
            self._others[key] = data.vectors_job(self.namer, vectors, text, corpus.code_page)
        return self._others[key]

    # Runs and their measures

    def train(self, row: Row, seed: int, corpus: Job | None = None) -> Job:
        """A run is named by what it does, so rows and sweeps with equal settings share it.

        `corpus` is the oracle's. An untrained row is one run, whatever the seed.
        """
        settings = RunSettings(
            model=self.settings.model_of(row),
            training=self.settings.training_of(row),
            method_name=row.method,
            method=self.settings.method_of(row),
            latent=row.latent,
            seed=seed if row.is_trained else 0,
        )
        inputs = self.materials(row) | ({"corpus": corpus} if corpus else {})
        if row.teacher_key is not None:
            inputs["teacher"] = self.train(self.settings.rows[row.teacher_key], seed, corpus)
        if row.start_key is not None:
            inputs["start"] = self.train(self.settings.rows[row.start_key], seed, corpus)
        inputs |= self.bases_of(inputs)
        numbers = [f"{k}{value}" for k, value in sorted(settings.method.items()) if isinstance(value, int | float)]
        name = "-".join([Path(row.method).stem, *numbers])[:120]
        method = f"methods.{row.method}" if row.method in BUILT_IN else row.method
        task, files = self.settings.corpus_of(row).task, self.settings.code_files_of(row)
        prefix = "oracle-" if corpus else "" if task == "text" else f"{task}-"
        return self.namer.add(
            "jobs.train",
            f"runs/{prefix}{name}-{'latent' if row.latent else 'det'}-seed{settings.seed}",
            ", ".join([row.label, *([f"seed {seed}"] if row.is_trained else []), *(["oracle"] if corpus else [])]),
            settings,
            inputs,
            more_code=[method, *_decoder_code(settings.model, task), *files],
            read_by_code=row.method_files
            | self.settings.own_models.files(settings.model)
            | {path: sha for file in files for path, sha in self._read_by_measure(file).items()},
        )

    def materials(self, row: Row, needs_vectors: bool = False) -> dict[str, Job]:
        """The data that a row is trained from, by role. It gets word vectors only if it may use them."""
        corpus, model = self.settings.corpus_of(row), self.settings.model_of(row)
        needs_vectors |= model.of_kind.starts_from_vectors or row.needs.vectors
        if model.pretrained:
            jobs = self._pretrained(model, corpus)
            return {"corpus": jobs.corpus, "pretrained": jobs.model} | (
                {"vectors": jobs.vectors} if needs_vectors else {}
            )
        inputs = {"corpus": self.corpus(corpus)} | ({"vectors": self.vectors(corpus)} if needs_vectors else {})
        if model.of_kind.starts_from_vectors and model.embeddings != "random":
            inputs["embeddings"] = self.vectors(corpus, model.embeddings)
        return inputs

    def _pretrained(self, model: ModelSettings, corpus: CorpusSettings) -> PretrainedJobs:
        if (
            key := (model.model_dump_json(include={"pretrained", "revision", "prompt"}), corpus.model_dump_json())
        ) not in self._others:
            normalizing = self.settings.vectors.part(Normalizing)
            self._others[key] = pretrained_jobs(self.namer, model, corpus, normalizing)
        return self._others[key]

    def input_of(self, job: Job, role: str) -> Job:
        return self.plan.jobs[job.inputs[role]]

    def loading(self, *runs: Job) -> dict[str, Any]:
        """The arguments of `Namer.add` for a job that loads these runs: their decoders' code, and what that reads."""
        models = [ModelSettings.model_validate(run.arguments["model"]) for run in runs if run.is_run]
        modules = {root for run in runs for root in run.roots if root.startswith("models.")}
        read = {path: sha for model in models for path, sha in self.settings.own_models.files(model).items()}
        return {"more_code": sorted(modules | {model.file for model in models if model.file}), "read_by_code": read}

    def bases_of(self, inputs: Mapping[str, Job]) -> dict[str, Job]:
        """A LoRA run holds only its adapter, so a job that loads one needs the pretrained model too."""
        with_lora = {role: job for role, job in inputs.items() if job.is_run and job.arguments["model"]["lora"]}
        return {f"base/{role}": self.input_of(job, "pretrained") for role, job in with_lora.items()}

    def measure(self, module: ModuleType, run: Job, settings: Section, **inputs: Job) -> Job:
        """`module` is one of `exposure_bias.measures`. Unless other inputs are given, it gets the run's corpus."""
        name = module.__name__.rpartition(".")[2]
        stem = f"measures/{name}-{Path(run.folder).name.rpartition('-')[0]}"
        inputs = {"run": run, **(inputs or {"corpus": self.input_of(run, "corpus")})}
        code = self.loading(*inputs.values())
        inputs |= self.bases_of(inputs)
        return self.namer.add(f"measures.{name}", stem, f"{name} {run.title}", settings, inputs, **code)

    def evaluate(self, run: Job) -> Job:
        return self.measure(evaluate, run, self.settings.evaluation.part(evaluate.Settings))

    def decoded(self, rows: Mapping[str, Row], first_only: bool = False) -> dict[str, Job]:
        """As `runs`, with the outputs of those rows that have inputs, and the user's measures of them."""
        inputs: dict[str, Job] = {}
        end = 1 if first_only else None
        for key, row in rows.items():
            if self.settings.decodes(row):
                decoding = self.settings.decoding
                settings = decode.Settings(
                    beams=decoding.beams[:end],
                    length_penalties=decoding.length_penalties[:end],
                    max_tokens=decoding.max_tokens,
                    tests=self.settings.corpus_of(row).tests[:end],
                )
                inputs |= self.runs({key: row}, decode=partial(self.measure, decode, settings=settings))
        return inputs | self.own_measures(inputs, "decode")

    def runs(
        self, rows: Mapping[str, Row], corpus: Job | None = None, **measures: Callable[[Job], Job]
    ) -> dict[str, Job]:
        """A report's inputs: `train/ROW/SEED` for each row and seed, and `KIND/ROW/SEED` for each measure."""
        inputs = {}
        for (key, row), seed in product(rows.items(), self.settings.seeds):
            run = inputs[f"train/{key}/{seed}"] = self.train(row, seed, corpus)
            inputs |= {f"{kind}/{key}/{seed}": measure(run) for kind, measure in measures.items()}
        return inputs

    @property
    def own_measure_names(self) -> list[str]:
        return [Path(file).stem for file in self.settings.evaluation.measures]

    def _read_by_measure(self, file: str) -> dict[str, str]:
        if (file,) not in self._others:
            measures = subclasses_in(import_file(Path(file)), Measure)  # type: ignore[type-abstract]
            self._others[file,] = {path: sha for each in measures for path, sha in path_fields.checksums(each).items()}
        return self._others[file,]

    def own_measures(self, inputs: Mapping[str, Job], *kinds: str) -> dict[str, Job]:
        """For each input `KIND/...` of these kinds, which holds generated text, an input `own/NAME/...`."""
        jobs = {}
        for (role, source), file in product(inputs.items(), self.settings.evaluation.measures):
            kind, *run = role.split("/")
            if kind in kinds:
                name, of = Path(file).stem, Path(source.folder).name.rpartition("-")[0]
                jobs["/".join(["own", name, *run])] = self.namer.add(
                    "measures.own",
                    f"measures/own-{name}-{of}"[:200],
                    f"{name} of {source.title}",
                    own.Settings(file=file),
                    {"samples": source},
                    more_code=[file],
                    read_by_code=self._read_by_measure(file),
                )
        return jobs

    def listing(self, rows: Mapping[str, Row]) -> Listing:
        order = looks.order([*self.settings.rows, *rows])
        shown = [
            ShownRow(
                key=key,
                label=row.label,
                look=order.index(key),
                method=row.method,
                latent=row.latent,
                kind=self.settings.model_of(row).kind,
                task=self.settings.corpus_of(row).task,
                data=self.settings.corpus_of(row).name,
                has_nll=not row.has_raw_scores,
                starts=self.settings.starts_of(row),
                settings=row.method_settings,
                needs=row.needs,
                differs=self.settings.differences(row),
                baseline=self.settings.baseline_of(key) if self.settings.rows.get(key) is row else None,
                **grids.place_of(row, self.settings.grids.get(key, {}), self.settings),
            )
            for key, row in rows.items()
        ]
        effects = EFFECTS | self.settings.evaluation.effect
        return Listing(rows=shown, seeds=self.settings.seeds, effects=effects, width=self.settings.report.width)

    # Looking things up

    def section(self, name: str) -> Any:
        if (section := getattr(self.settings, name)) is None:
            example = "{row: KEY, grid: {NAME: [1, 2]}}" if name == "tune" else "{}"
            raise UserError(f"params.yaml has no section `{name}`. Add one, such as `{name}: {example}`.")
        return section

    def row(self, setting: str, key: str) -> Row:
        if key not in self.settings.rows:
            raise UserError(f"`{setting}`: there is no row '{key}'. Allowed: {', '.join(self.settings.rows)}.")
        return self.settings.rows[key]

    def row_named(self, name: str) -> Row:
        """By key or label, and failing those by either in another case."""
        names = {row.label: row for row in self.settings.rows.values()} | self.settings.rows
        if row := names.get(name) or {key.lower(): row for key, row in names.items()}.get(name.lower()):
            return row
        labels = ", ".join(row.label for row in self.settings.rows.values())
        raise UserError(f"'{name}' is neither a folder with a model.pt nor a row. The rows are: {labels}.")


def _decoder_code(model: ModelSettings, task: str) -> list[str]:
    """What a run imports by name. The GRU is part of the code of every run."""
    return [code for code in (model.of_kind.module(task), model.file) if code and code != GRU.on_text]
