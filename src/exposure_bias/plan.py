"""From settings to jobs: the experiment's graph."""

import re
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from exposure_bias.config import explain
from exposure_bias.data import sources
from exposure_bias.errors import UserError
from exposure_bias.methods.registry import BUILT_IN
from exposure_bias.plan_table2 import Table2
from exposure_bias.settings import Row, Settings
from exposure_bias.workflow.graph import Graph, Sources, short_name
from exposure_bias.workflow.jobs import BUILT, Job, Plan

HARDWARE = {"device", "threads", "jobs_per_gpu", "checkpoint_seconds"}  # these stay out of every digest
_GENSIM_DATA = re.compile(r"(glove|word2vec|fasttext|conceptnet)(-[a-z0-9]+)+")


def make_plan(settings: Settings) -> Plan:
    return Experiment(settings).plan()


class Experiment:
    def __init__(self, settings: Settings):
        self.settings, self.graph = settings, Graph()
        self.hardware = self.graph.plan.hardware = settings.training.model_dump(include=HARDWARE)
        self.corpus = self._corpus()
        self.vectors = self._vectors()

    def plan(self) -> Plan:
        """A fault in one report's section is kept, and raised only if that report is asked for."""
        reports = (self.table1, self.figure4, self.comparisons, self.generation, self.table2, self.oracle, self.tune)
        for report in (*reports, self.page):
            try:
                self.graph.plan.reports[report.__name__] = report().folder
            except UserError as error:
                self.graph.plan.faults[report.__name__] = str(error)
        return self.graph.plan

    # Data

    def _corpus(self) -> Job:
        corpus, found = self.settings.corpus, Sources(self.graph, "corpus.source")
        for part, source in corpus.source.items():
            if source in sources.KNOWN_CORPORA:
                if known := sources.KNOWN_DOWNLOADS.get(source):
                    found.add_download(part, sources.Remote(known.url, corpus.sha256 or known.sha256), corpus.address)
                found.settings[part] = {"name": source}
            elif sources.is_url(source):
                found.add_download(part, sources.Remote(source, corpus.sha256), corpus.address)
            else:
                found.add_files(part, source)
        settings = corpus.model_dump(exclude={"address", "sha256"}) | {"source": dict(sorted(found.settings.items()))}
        return self.graph.add(
            "corpus", "data/corpus", "corpus", settings, found.inputs, found.options, files=found.checksums
        )

    def _vectors(self) -> Job:
        vectors, found = self.settings.vectors, Sources(self.graph, "vectors.source")
        settings = vectors.model_dump(include={"normalization", "seed"})
        if vectors.source == "word2vec":
            settings["word2vec"] = vectors.model_dump(include={"algorithm", "dimensions", "window", "epochs"})
        elif sources.is_url(vectors.source):
            found.add_download("download", sources.Remote(vectors.source, vectors.sha256))
        elif Path(vectors.source).expanduser().is_file():
            found.add_files("all", vectors.source, companions=".*.npy")  # gensim keeps large arrays beside its file
            settings["source"] = found.settings["all"]
        elif _GENSIM_DATA.fullmatch(vectors.source):
            settings["source"] = {"name": vectors.source}
        else:
            raise UserError(
                f"`vectors.source`: '{vectors.source}' is not a file. Also allowed: word2vec, an http(s) address, "
                "or a gensim-data name such as glove-wiki-gigaword-100."
            )
        inputs = {"corpus": self.corpus, **found.inputs}
        return self.graph.add(
            "vectors", "data/vectors", "vectors", settings, inputs, found.options, files=found.checksums
        )

    # Runs and their measures

    def train(self, row: Row, seed: int, corpus: Job | None = None) -> Job:
        """A run is named by what it does, so rows and sweeps with equal settings share it."""
        method = row.method_settings()
        settings = self.settings.training.model_dump(exclude=HARDWARE) | self.settings.model.model_dump()
        settings |= {"method": method, "latent": row.latent, "seed": seed}
        built_in = row.method in BUILT_IN
        numbers = [f"{name}{value}" for name, value in sorted(method.items()) if isinstance(value, int | float)]
        name = "-".join([row.method if built_in else "own", *numbers])[:120]
        return self.graph.add(
            "train",
            f"runs/{'oracle-' if corpus else ''}{name}-{'latent' if row.latent else 'det'}-seed{seed}",
            f"{row.label}, seed {seed}{', oracle' if corpus else ''}",
            settings,
            {"corpus": corpus or self.corpus, "vectors": self.vectors},
            self.hardware | {"method": row.method},
            more_code=(f"exposure_bias.methods.{row.method}" if built_in else row.method,),
        )

    def measure(self, step: str, run: Job, settings: dict[str, Any], **inputs: Job) -> Job:
        return self.graph.measure(step, run, settings, corpus=self.corpus, **inputs)

    def system(self, name: str, seed: int) -> Job:
        return Table2(self.graph, self.settings, self.corpus).system(name, seed)

    def evaluate(self, run: Job) -> Job:
        return self.measure("evaluate", run, self.settings.evaluation.model_dump(include={"train_sentences"}))

    # Reports

    def report(
        self,
        name: str,
        rows: dict[str, Row],
        measures: dict[str, Callable[[Job], Job]],
        settings: dict[str, Any],
        inputs: dict[str, Job] | None = None,
        corpus: Job | None = None,
    ) -> Job:
        """A report on some rows. It has the inputs `train/ROW/SEED`, and `KIND/ROW/SEED` for each measure."""
        inputs = {"corpus": self.corpus, **(inputs or {})}
        for (key, row), seed in product(rows.items(), self.settings.seeds):
            run = inputs[f"train/{key}/{seed}"] = self.train(row, seed, corpus)
            inputs |= {f"{kind}/{key}/{seed}": measure(run) for kind, measure in measures.items()}
        described = [
            {
                "key": key,
                "label": row.label,
                "method": row.method,
                "latent": row.latent,
                "settings": row.method_settings(),
            }
            for key, row in rows.items()
        ]
        settings = {"rows": described, "seeds": self.settings.seeds, **settings}
        return self.graph.add(f"reports.{name}", str(BUILT / name), name, settings, inputs)

    def table1(self) -> Job:
        source = self.settings.corpus.source
        settings = self.settings.model.model_dump() | {
            "corpus": ", ".join(short_name(name) for name in source.values()),
            "vectors": short_name(self.settings.vectors.source),
            "normalization": self.settings.vectors.normalization,
        }
        return self.report(
            "table1", self.settings.rows, {"evaluate": self.evaluate}, settings, {"vectors": self.vectors}
        )

    def figure4(self) -> Job:
        sweep = self.settings.figure4
        base = Row.model_validate({"label": "ERPO", "method": "erpo", "latent": True, "alpha": 0, "beta": sweep.beta})
        return self.report("figure4", _grid(base, {"alpha": sorted(sweep.alphas)}), {"evaluate": self.evaluate}, {})

    def tune(self) -> Job:
        tune = self.settings.tune
        base = self._row("tune.row", tune.row)
        try:
            rows = _grid(base, tune.grid)
        except ValidationError as error:
            raise UserError(f"`tune.grid` does not fit the row {tune.row}:\n{explain(error)}") from error
        return self.report("tune", rows, {}, {"row": tune.row, "label": base.label, "grid": list(tune.grid)})

    def generation(self) -> Job:
        settings = self.settings.generation.model_dump()
        reference = self.graph.add(
            "reference", "measures/reference", "reference text", settings, {"corpus": self.corpus}
        )
        measures = {"generate": lambda run: self.measure("generate", run, settings)}
        return self.report("generation", self.settings.rows, measures, settings, {"reference": reference})

    def comparisons(self) -> Job:
        settings = self.settings.evaluation.model_dump(exclude={"train_sentences"})
        measures = {
            "evaluate": self.evaluate,
            "marginal": lambda run: self.measure("marginal", run, settings),
        }
        return self.report("comparisons", self.settings.rows, measures, settings, {"figure4": self.figure4()})

    def oracle(self) -> Job:
        oracle = self.settings.oracle
        row = self._row("oracle.teacher", oracle.teacher)
        if row.latent:
            raise UserError(f"`oracle.teacher`: {oracle.teacher} is latent, and an oracle must be deterministic.")
        if oracle.corrupt_at >= self.settings.corpus.max_tokens:
            raise UserError("`oracle.corrupt_at` must be below `corpus.max_tokens`.")
        rows = {key: self._row("oracle.rows", key) for key in oracle.rows}
        teacher = self.train(row, self.settings.seeds[0])
        inputs = {"run": teacher, "corpus": self.corpus}
        corpus = self.graph.add("oracle_corpus", "data/oracle", "oracle corpus", {}, inputs, self.hardware)
        settings = oracle.model_dump(exclude={"teacher", "rows"})
        measures = {"exposure": lambda run: self.measure("exposure", run, settings, oracle=teacher)}
        return self.report("oracle", rows, measures, settings | {"teacher": row.label}, corpus=corpus)

    def table2(self) -> Job:
        return Table2(self.graph, self.settings, self.corpus).report()

    def page(self) -> Job:
        names = ("table1", "figure4", "comparisons", "generation", "table2")
        shown = self.settings.model_dump(
            mode="json",
            include={"corpus", "vectors", "model", "training", "evaluation", "table2"},
            exclude={
                "corpus": {"source", "address"},
                "vectors": {"source"},
                "training": HARDWARE,
                "table2": {"translation"},
            },
        )
        inputs = {name: self.graph.plan.report(name) for name in names}
        return self.graph.add("reports.page", str(BUILT / "page"), "report.html", {"settings": shown}, inputs)

    def row_named(self, name: str) -> Row:
        """By key or label, and failing those by either in another case."""
        names = {row.label: row for row in self.settings.rows.values()} | self.settings.rows
        if row := names.get(name) or {key.lower(): row for key, row in names.items()}.get(name.lower()):
            return row
        labels = ", ".join(row.label for row in self.settings.rows.values())
        raise UserError(f"'{name}' is neither a folder with a model.pt nor a row. The rows are: {labels}.")

    def _row(self, setting: str, key: str) -> Row:
        if key not in self.settings.rows:
            raise UserError(f"`{setting}`: there is no row '{key}'. Allowed: {', '.join(self.settings.rows)}.")
        return self.settings.rows[key]


def _grid(base: Row, grid: dict[str, list[Any]]) -> dict[str, Row]:
    rows = {}
    for number, values in enumerate(product(*grid.values())):
        point = dict(zip(grid, values, strict=True))
        label = " ".join([base.label, *(f"{name}={value}" for name, value in point.items())])
        rows[f"point{number}"] = base.changed(**point | {"label": label})
    return rows
