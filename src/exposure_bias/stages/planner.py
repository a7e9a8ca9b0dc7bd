"""From settings to named jobs. It knows no method, model, measure or question by name, and changes no file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import Section, Unnamed
from exposure_bias.data.settings import CorpusSettings, Normalizing
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.modeling.measures.registry import column_of, file_of, info_of, passing
from exposure_bias.modeling.methods.registry import code_of_method
from exposure_bias.modeling.training.settings import RunSettings
from exposure_bias.reports.listing import Listing, ShownRow, on_task
from exposure_bias.stages.data import plan as data
from exposure_bias.store import pins, row_order
from exposure_bias.store.code.digests import Root
from exposure_bias.store.plan import BUILT, Hardware, Job
from exposure_bias.study import user_files
from exposure_bias.study.naming import JobKind, Namer
from exposure_bias.study.rows import Row
from exposure_bias.study.settings import StudySettings

# A run is too costly to redo unasked. Other text under the same name is an error. Vectors that the same settings
# made from the same sources differ only as two machines round, and runs are meant to be shared between machines.
TRAIN = JobKind(
    "jobs.train",
    "stages.training:run",
    "runs/",
    holds_text=False,
    if_changed={"corpus": "refuse", "pretrained": "refuse", "vectors": "tolerate", "embeddings": "tolerate"},
)
SCORE = JobKind(
    "measures.own", "stages.scoring:run", "measures/own-", revision=2, holds_text=False, unread=("corpus.json",)
)
GROUPS = JobKind(
    "measures.groups",
    "stages.grouping:run",
    "measures/groups",
    "groups",
    revision=3,
    holds_text=False,
    unread=("corpus.json",),
)

Planned = tuple[Section, Mapping[str, Job]]  # a report's settings, and its inputs by role


class Scoring(Section):
    """Of the job `SCORE`."""

    measures: list[str]  # their columns
    names: Annotated[list[str], Unnamed()]  # a file's code is in the digest instead
    checks: list[str]  # for each pass@K, the column of its check
    apart: list[str]  # the keys of the samples that tell their groups apart


class Grouping(Section):
    """Of the job `GROUPS`."""

    group_field: str | None


class Judged(NamedTuple):
    """The words with which the verdicts speak of a question's scores."""

    heading: str
    where: str  # completes "better than its baseline"
    items: str  # what its scores are means over


@dataclass(frozen=True)
class Question:
    """Something that a study can ask, with the report that answers it. Its rules are in `rules.smk` beside that."""

    name: str  # of its target, and of its section of params.yaml
    report: str  # as `JobKind.function`
    plan: Callable[["Planner"], Planned]
    section: Any = None  # the type of that section. A study without the section does not ask the question
    applies: Callable[[StudySettings], bool] = lambda _: True
    check: Callable[[Any], None] = lambda _: None  # raises ValueError if the study's settings do not fit it
    runs_of_a_seed: Callable[[Any], int] = lambda _: 0  # that it trains beside the rows
    in_all: bool = True  # whether `report.html` shows it, which the target `all` makes
    holds_text: bool = True  # as in `JobKind`
    measures: tuple[MeasureInfo, ...] = ()  # of its own
    judged: Judged | None = None  # if its report saves scores for the verdicts
    paper: tuple[str, str] | None = None  # what an export calls it, and its key in references.bib

    def is_asked(self, settings: StudySettings) -> bool:
        return self.applies(settings) and (self.section is None or getattr(settings, self.name) is not None)


class Planner:
    """Each job is named when it is first asked for."""

    questions: Mapping[str, Question]

    def __init__(self, settings: StudySettings, needs_text: bool = True):
        """Unless it `needs_text`, the checksums in `sources.lock` stand in for a corpus that is not here."""
        self.settings = settings
        self.namer = Namer(settings.training.part(Hardware), None if needs_text else pins.files())
        self.plan = self.namer.plan
        self._known: dict[tuple[str, ...], Any] = {}
        self._networks: dict[str, tuple[list[Root], dict[str, str]]] = {}  # by run: its model's code and files

    def _once(self, key: tuple[str, ...], make: Callable[[], Any]) -> Any:
        """This spares reading the user's files again."""
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    # Reports

    @property
    def asked(self) -> list[Question]:
        return [question for question in self.questions.values() if question.is_asked(self.settings)]

    def report(self, name: str) -> Job:
        if name not in self.plan.reports:
            question = self.questions[name]
            if question.section is not None and getattr(self.settings, name) is None:
                raise UserError(f"params.yaml has no section `{name}`. Add one, such as `{name}: {{}}`.")
            kind = JobKind(
                f"reports.{name}", question.report, str(BUILT / name), name, holds_text=question.holds_text, unread=()
            )
            self.plan.reports[name] = self.namer.add(kind, *question.plan(self)).folder
        return self.plan.jobs[self.plan.reports[name]]

    def plan_everything(self) -> dict[str, str]:
        """Name every job that the file asks for. Returns the fault of each report that cannot be planned."""
        faults = {}
        for question in self.asked:
            try:
                self.report(question.name)
            except UserError as error:
                faults[question.name] = str(error)
        return faults

    def listing(
        self, rows: Mapping[str, Row], measures: Iterable[MeasureInfo] = (), of_text: Sequence[str] = ()
    ) -> Listing:
        """`of_text` names the measures that score generated text, and `measures` are any others."""
        settings, order = self.settings, row_order.order([on_task(key, "") for key in (*self.settings.rows, *rows)])
        shown = [
            ShownRow(
                key=key,
                label=row.label,
                on_task=row.task,
                style=order.index(on_task(key, "")),
                method=row.method,
                latent=row.latent,
                kind=settings.model_of(row).kind,
                network=settings.model_of(row).in_words,
                task=settings.corpus_of(row).task,
                data=settings.corpus_of(row).name,
                has_nll=settings.has_nll(row),
                starts=settings.starts_of(row),
                settings=row.method_settings,
                needs=row.needs,
                differs=settings.differences(row),
                baseline=settings.baseline_of(key) if settings.rows.get(key) is row else None,
                **(search.place_of(row, settings) if (search := settings.searches.get(on_task(key, ""))) else {}),
            )
            for key, row in rows.items()
        ]
        effects, known = settings.evaluation.effect, [*measures, *map(info_of, of_text)]
        return Listing(
            rows=shown,
            seeds=settings.seeds,
            measures={info.name: info._replace(effect=effects.get(info.name, info.effect)) for info in known},
            of_text=list(map(column_of, of_text)),
            main=column_of(settings.main),
            width=settings.report.width,
            decoding=settings.decoding.all_strategies()[0].in_words,
            tasks=list(settings.tasks or ()),
        )

    # Data

    def corpus(self, corpus: CorpusSettings) -> Job:
        return self._once(("corpus", corpus.model_dump_json()), lambda: data.corpus_job(self.namer, corpus))

    def vectors(self, corpus: CorpusSettings, normalization: str | None = None) -> Job:
        """Of the outputs' words. Word ordering shares those of its text."""
        text = self.corpus(corpus.model_copy(update={"task": "text"}) if corpus.task == "ordering" else corpus)
        vectors = self.settings.vectors.overridden({"normalization": normalization} if normalization else {})
        key = "vectors", text.folder, vectors.normalization
        return self._once(key, lambda: data.vectors_job(self.namer, vectors, text, corpus.code_page))

    def materials(self, row: Row, needs_vectors: bool = False) -> dict[str, Job]:
        """The data that a row is trained from, by role. It gets word vectors only if it may use them."""
        corpus, model = self.settings.corpus_of(row), self.settings.model_of(row)
        knows_size = model.embeddings == "random" and self.settings.vectors.source == "word2vec"
        needs_vectors |= row.needs.vectors or (model.of_kind.starts_from_vectors and not knows_size)
        if model.pretrained:
            key = model.model_dump_json(include={"pretrained", "revision", "prompt"}), corpus.model_dump_json()
            normalizing = self.settings.vectors.part(Normalizing)
            jobs = self._once(key, lambda: data.pretrained_jobs(self.namer, model, corpus, normalizing))
            return {role: job for role, job in jobs.items() if needs_vectors or role != "vectors"}
        inputs = {"corpus": self.corpus(corpus)} | ({"vectors": self.vectors(corpus)} if needs_vectors else {})
        if model.of_kind.starts_from_vectors and model.embeddings != "random":
            inputs["embeddings"] = self.vectors(corpus, model.embeddings)
        return inputs

    # Runs and their measures

    def train(self, row: Row, seed: int, corpus: Job | None = None) -> Job:
        """A run is named by what it does, so rows and sweeps with equal settings share it.

        `corpus` is the oracle's. An untrained row is one run, whatever the seed.
        """
        model, inputs = self.settings.model_of(row), self.materials(row) | ({"corpus": corpus} if corpus else {})
        lacks_size = model.of_kind.starts_from_vectors and "vectors" not in inputs
        settings = RunSettings(
            model=model,
            training=self.settings.training_of(row),
            method_name=row.method,
            method=self.settings.method_of(row),
            latent=row.latent,
            embedding_size=self.settings.vectors.dimensions if lacks_size else None,
            seed=seed if row.is_trained else 0,
        )
        others = self.settings.teachers_of(row) | (
            {"start": self.settings.rows[row.start_key]} if row.start_key else {}
        )
        inputs |= {role: self.train(other, seed, corpus) for role, other in others.items()}

        numbers = [f"{k}{value}" for k, value in sorted(settings.method.items()) if isinstance(value, int | float)]
        name = "-".join([Path(row.method).stem, *numbers])[:120]
        task, files = self.settings.corpus_of(row).task, self.settings.code_files_of(row)
        prefix = "oracle-" if corpus else "" if task == "text" else f"{task}-"
        network = [model.of_kind.network(task), *([Root.of_file(model.file)] if model.file else [])]
        of_model = self.settings.own_models.files(model)
        of_measures = {path: sha for file in files for path, sha in self._read_by(file).items()}
        run = self.namer.add(
            TRAIN,
            settings,
            inputs | self._bases_of(inputs),
            name=f"{prefix}{name}-{'latent' if row.latent else 'det'}-seed{settings.seed}",
            title=", ".join(
                [row.label, *([f"seed {seed}"] if row.is_trained else []), *(["oracle"] if corpus else [])]
            ),
            more_code=[code_of_method(row.method), *network, *map(Root.of_file, files)],
            read_by_code=row.method_files | of_model | of_measures,
        )
        self._networks[run.folder] = network, of_model
        return run

    def loading(
        self, kind: JobKind, settings: Section, inputs: Mapping[str, Job], name: str = "", title: str = ""
    ) -> Job:
        """A job that loads the runs among its inputs, and so needs their models' code."""
        networks = [self._networks[job.folder] for job in inputs.values() if job.is_run]
        code = sorted({root for roots, _ in networks for root in roots}, key=lambda root: root.id)
        read = {path: sha for _, files in networks for path, sha in files.items()}
        inputs = {**inputs, **self._bases_of(inputs)}
        return self.namer.add(kind, settings, inputs, name=name, title=title, more_code=code, read_by_code=read)

    def _bases_of(self, inputs: Mapping[str, Job]) -> dict[str, Job]:
        """A LoRA run holds only its adapter, so a job that loads one needs the pretrained model too."""
        with_lora = {role: job for role, job in inputs.items() if job.is_run and job.arguments["model"]["lora"]}
        return {f"base/{role}": self.input_of(job, "pretrained") for role, job in with_lora.items()}

    def measure(self, kind: JobKind, settings: Section, run: Job, **inputs: Job) -> Job:
        """Of one run. Unless other inputs are given, it gets the run's corpus."""
        inputs = {"run": run, **(inputs or {"corpus": self.input_of(run, "corpus")})}
        return self.loading(kind, settings, inputs, _stem(run), f"{kind.title} {run.title}")

    def runs(
        self, rows: Mapping[str, Row], corpus: Job | None = None, **measures: Callable[[Job], Job]
    ) -> dict[str, Job]:
        """A report's inputs: `train/ROW/SEED` for each row and seed, and `KIND/ROW/SEED` for each measure."""
        inputs = {}
        for (key, row), seed in product(rows.items(), self.settings.seeds):
            run = inputs[f"train/{key}/{seed}"] = self.train(row, seed, corpus)
            inputs |= {f"{kind}/{key}/{seed}": measure(run) for kind, measure in measures.items()}
        return inputs

    def groups(self, rows: Mapping[str, Row]) -> dict[str, Job]:
        """For a report that judges test items, the inputs `groups/ROW`."""
        return {
            f"groups/{key}": self.namer.add(
                GROUPS, self.settings.corpus_of(row).part(Grouping), {"corpus": self.materials(row)["corpus"]}
            )
            for key, row in rows.items()
        }

    def scores(
        self, inputs: Mapping[str, Job], kinds: Iterable[str], measures: list[str], apart: list[str]
    ) -> dict[str, Job]:
        """For each input `KIND/...` of these kinds, which holds generated text, the inputs `own/NAME/...`.

        There is a job for each of the user's files, and one for all our own measures. Texts are scored in groups that
        agree in the keys `apart`. Those of a `test` get its references.
        """
        jobs = {}
        for (role, source), file in product(inputs.items(), dict.fromkeys(map(file_of, measures))):
            kind, *run = role.split("/")
            if kind in kinds:
                name, names = column_of(file or "built-in"), [each for each in measures if file_of(each) == file]
                checks = [column_of(parts[1] or "") for parts in map(passing, names) if parts]
                jobs["/".join(["own", name, *run])] = self.namer.add(
                    SCORE,
                    Scoring(measures=list(map(column_of, names)), names=names, checks=checks, apart=apart),
                    {"samples": source} | ({"corpus": self.input_of(source, "corpus")} if "test" in apart else {}),
                    name=f"{name}-{_stem(source)}",
                    title=f"{name} of {source.title}",
                    more_code=[Root.of_file(file)] if file else [],
                    read_by_code=self._read_by(file) if file else {},
                )
        return jobs

    def _read_by(self, file: str) -> dict[str, str]:
        return self._once(("read by", file), lambda: user_files.checksums_of_measures(file))

    # Looking things up

    def input_of(self, job: Job, role: str) -> Job:
        return self.plan.jobs[job.inputs[role]]

    def section(self, name: str) -> Any:
        return getattr(self.settings, name)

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


def needs_plain_text(name: str) -> Callable[[StudySettings], None]:
    """A `Question.check`."""

    def check(settings: StudySettings) -> None:
        if not settings.rows_on_text():
            raise ValueError(f"{name} is about text that has no input, so it needs a row with `corpus.task: text`")

    return check


def _stem(job: Job) -> str:
    return Path(job.folder).name.rpartition("-")[0]
