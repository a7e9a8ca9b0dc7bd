"""From settings to the jobs that prepare data, train and measure."""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

from exposure_bias.data.locations import short_name
from exposure_bias.data.settings import Normalizing
from exposure_bias.errors import UserError
from exposure_bias.measures import evaluate, own
from exposure_bias.methods.registry import BUILT_IN
from exposure_bias.models.settings import TRANSFORMER
from exposure_bias.reports.parts.listing import Listing, ShownRow
from exposure_bias.settings import Section
from exposure_bias.store.plan import Hardware, Job
from exposure_bias.study import data, path_fields
from exposure_bias.study.naming import Namer
from exposure_bias.study.pretrained import PretrainedJobs, pretrained_jobs
from exposure_bias.study.rows import Row
from exposure_bias.study.settings import Settings
from exposure_bias.study.systems import Systems
from exposure_bias.training.settings import RunSettings


class Jobs:
    """Each job is named when it is first asked for. Nothing here changes a file."""

    def __init__(self, settings: Settings):
        self.settings = settings
        self.namer = Namer(settings.training.part(Hardware))
        self.plan = self.namer.plan
        self._pretrained_jobs: dict[tuple[str, str | None], PretrainedJobs] = {}

    # Data

    @cached_property
    def corpus(self) -> Job:
        return (data.subword_job if self.settings.corpus.subwords else data.corpus_job)(
            self.namer, self.settings.corpus
        )

    @cached_property
    def vectors(self) -> Job:
        return data.vectors_job(self.namer, self.settings.vectors, self.corpus, self.settings.corpus.code_page)

    @property
    def corpus_name(self) -> str:
        return ", ".join(map(short_name, self.settings.corpus.source.values()))

    @cached_property
    def systems(self) -> Systems:
        return Systems(self.namer, self.section("table2"), self.settings.corpus)

    # Runs and their measures

    def train(self, row: Row, seed: int, corpus: Job | None = None) -> Job:
        """A run is named by what it does, so rows and sweeps with equal settings share it.

        `corpus` is the oracle's. An untrained row is one run, whatever the seed.
        """
        settings = RunSettings(
            model=self.settings.model_of(row),
            training=self.settings.training_of(row),
            method_name=row.method,
            method=row.method_settings | ({row.teacher_field: "teacher"} if row.teacher_field else {}),
            latent=row.latent,
            seed=seed if row.is_trained else 0,
        )
        inputs = self.materials(row) | ({"corpus": corpus} if corpus else {})
        if row.teacher_key is not None:
            inputs["teacher"] = self.train(self.settings.rows[row.teacher_key], seed, corpus)
        numbers = [f"{k}{value}" for k, value in sorted(settings.method.items()) if isinstance(value, int | float)]
        name = "-".join([Path(row.method).stem, *numbers])[:120]
        method = f"methods.{row.method}" if row.method in BUILT_IN else row.method
        return self.namer.add(
            "jobs.train",
            f"runs/{'oracle-' if corpus else ''}{name}-{'latent' if row.latent else 'det'}-seed{settings.seed}",
            ", ".join([row.label, *[f"seed {seed}"] * row.is_trained, *["oracle"] * bool(corpus)]),
            settings,
            inputs,
            more_code=[method, *[TRANSFORMER] * (settings.model.kind == "transformer")],
            read_by_code=row.method_files,
        )

    def materials(self, row: Row) -> dict[str, Job]:
        """The data that a row is trained from, by role."""
        model = self.settings.model_of(row)
        if model.pretrained:
            jobs = self._pretrained(model.pretrained, model.revision)
            return {"corpus": jobs.corpus, "pretrained": jobs.model} | (
                {"vectors": jobs.vectors} if row.is_trained else {}
            )
        inputs = {"corpus": self.corpus, "vectors": self.vectors}
        if model.kind == "gru" and model.embeddings != "random":
            vectors = self.settings.vectors.overridden({"normalization": model.embeddings})
            inputs["embeddings"] = data.vectors_job(self.namer, vectors, self.corpus, self.settings.corpus.code_page)
        return inputs

    def _pretrained(self, name: str, revision: str | None) -> PretrainedJobs:
        if (name, revision) not in self._pretrained_jobs:
            corpus, normalizing = self.settings.corpus, self.settings.vectors.part(Normalizing)
            self._pretrained_jobs[name, revision] = pretrained_jobs(self.namer, name, revision, corpus, normalizing)
        return self._pretrained_jobs[name, revision]

    def input_of(self, job: Job, role: str) -> Job:
        return self.plan.jobs[job.inputs[role]]

    def decoder_code(self, *runs: Job) -> list[str]:
        """The module that a job which loads these runs imports by name."""
        return [TRANSFORMER] * any(TRANSFORMER in run.roots for run in runs)

    def measure(self, module: ModuleType, run: Job, settings: Section, **inputs: Job) -> Job:
        """`module` is one of `exposure_bias.measures`. Unless other inputs are given, it gets the run's corpus."""
        name = module.__name__.rpartition(".")[2]
        stem = f"measures/{name}-{Path(run.folder).name.rpartition('-')[0]}"
        inputs = {"run": run, **(inputs or {"corpus": self.input_of(run, "corpus")})}
        decoders = self.decoder_code(*inputs.values())
        return self.namer.add(f"measures.{name}", stem, f"{name} {run.title}", settings, inputs, more_code=decoders)

    def evaluate(self, run: Job) -> Job:
        return self.measure(evaluate, run, self.settings.evaluation.part(evaluate.Settings))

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

    @cached_property
    def _read_by_measures(self) -> dict[str, dict[str, str]]:
        return {file: path_fields.checksums(own.measure_class(file)) for file in self.settings.evaluation.measures}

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
                    read_by_code=self._read_by_measures[file],
                )
        return jobs

    def listing(self, rows: Mapping[str, Row]) -> Listing:
        shown = [
            ShownRow(
                key=key,
                label=row.label,
                method=row.method,
                latent=row.latent,
                is_gru=self.settings.model_of(row).kind == "gru",
                settings=row.method_settings,
                differs=self.settings.differences(row),
                baseline=self.settings.baseline_of(key) if self.settings.rows.get(key) is row else None,
            )
            for key, row in rows.items()
        ]
        return Listing(rows=shown, seeds=self.settings.seeds)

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
