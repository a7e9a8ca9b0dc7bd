"""The jobs that prepare and train the systems of Table 2."""

from typing import Any

from exposure_bias.data.corpus import SPLITS
from exposure_bias.data.settings import CorpusSettings, PairReading, ParallelFiles, Shuffling
from exposure_bias.errors import UserError
from exposure_bias.methods.registry import OBJECTIVES
from exposure_bias.models.settings import Seq2SeqSettings
from exposure_bias.store.plan import Job
from exposure_bias.study.data import checksums_of, corpus_job, local_files
from exposure_bias.study.naming import Namer
from exposure_bias.training.settings import BeamSettings, SystemSettings, SystemTraining, Table2Settings


class Systems:
    def __init__(self, namer: Namer, table: Table2Settings, corpus: CorpusSettings):
        self.namer, self.table = namer, table
        self.names = ["seq2seq", "BSO", "ConBSO"] if table.task == "ordering" else ["seq2seq", "BSO"]
        if table.task == "ordering":
            # It is words that get ordered, whatever the rows' vocabulary is.
            settings, inputs = Shuffling(seed=corpus.seed), {"corpus": corpus_job(namer, corpus)}
            self.pairs = namer.add("jobs.ordering_pairs", "data/pairs", "word ordering", settings, inputs)
        else:
            self.pairs = self._parallel_files(corpus.code_page)

    def _parallel_files(self, encoding: str | None) -> Job:
        translation, origins = self.table.translation, {}
        for split in SPLITS:
            if (files := getattr(translation, split)) is None:
                raise UserError(f"`table2.translation.{split}` must name a source file and a target file.")
            for side, file in zip(("source", "target"), files, strict=True):
                origins[f"{split}.{side}"] = origin = local_files("table2.translation", file)
                if len(origin.paths) > 1:
                    raise UserError(f"`table2.translation.{split}`: '{file}' must be one file.")
        settings = ParallelFiles(reading=translation.part(PairReading), encoding=encoding, files=origins)
        return self.namer.add(
            "jobs.translation_pairs", "data/pairs", "parallel text", settings, {}, sources=checksums_of(origins)
        )

    def train(self, name: str, seed: int) -> Job:
        """Each system continues from its seed's one pretraining job, the baseline too."""
        known = {system.lower(): system for system in self.names}
        if (system := known.get(name.lower())) is None:
            raise UserError(f"There is no system '{name}'. Allowed: {', '.join(self.names)}, or a run's folder.")
        table = self.table
        pretraining = SystemSettings(
            model=table.part(Seq2SeqSettings),
            training=table.part(SystemTraining),
            method="seq2seq",
            objective={},
            learning_rates=table.learning_rates,
            epochs=table.pretrain_epochs,
            seed=seed,
        )
        own: dict[str, Any] = {"epochs": table.epochs}
        if system != "seq2seq":
            objective = table.part(BeamSettings).identity() | {"constrained": system == "ConBSO"}
            own |= {"method": "bso", "objective": objective, "learning_rates": table.bso_learning_rates}
            own["fresh_adagrad"] = table.bso_adagrad == "fresh"
        return self._add(system, pretraining.model_copy(update=own), start=self._add("pretraining", pretraining))

    def _add(self, name: str, settings: SystemSettings, **inputs: Job) -> Job:
        return self.namer.add(
            "jobs.train_system",
            f"runs/{self.table.task}-{name.lower()}-seed{settings.seed}",
            f"{name}, seed {settings.seed}",
            settings,
            {"pairs": self.pairs, **inputs},
            more_code=[OBJECTIVES[settings.method][0]],
        )
