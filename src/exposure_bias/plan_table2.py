"""The jobs of Table 2."""

from typing import Any

from exposure_bias.data.sources import find_files
from exposure_bias.errors import UserError
from exposure_bias.settings import Settings
from exposure_bias.workflow.graph import Graph, Sources, short_name
from exposure_bias.workflow.jobs import BUILT, Job

_SHARED = {"hidden", "layers", "dropout", "batch_size", "clip", "valid_beam", "valid_sentences"}


class Table2:
    def __init__(self, graph: Graph, settings: Settings, corpus: Job):
        self.graph, self.table, self.seeds = graph, settings.table2, settings.seeds
        self.systems = ["seq2seq", "BSO", "ConBSO"] if self.table.task == "ordering" else ["seq2seq", "BSO"]
        if self.table.task == "ordering":
            self.data = ", ".join(map(short_name, settings.corpus.source.values()))
            seed = {"seed": settings.corpus.seed}
            self.pairs = graph.add("ordering_pairs", "data/pairs", "word ordering", seed, {"corpus": corpus})
        else:
            self.pairs = self._parallel_files()

    def _parallel_files(self) -> Job:
        translation, found = self.table.translation, Sources(self.graph, "table2.translation")
        paths = {}
        for split in ("train", "valid", "test"):
            if (files := getattr(translation, split)) is None:
                raise UserError(f"`table2.translation.{split}` must name a source file and a target file.")
            for side, file in zip(("source", "target"), files, strict=True):
                found.add_files(f"{split}.{side}", file)
                if len(find_files(file)[0]) > 1:
                    raise UserError(f"`table2.translation.{split}`: '{file}' must be one file.")
            paths[split] = [found.options["files"][f"{split}.{side}"][0] for side in ("source", "target")]
        self.data = " to ".join(map(short_name, paths["train"]))
        settings = translation.model_dump(exclude=set(paths)) | {"files": found.settings}
        return self.graph.add(
            "translation_pairs", "data/pairs", "parallel text", settings, {}, {"paths": paths}, files=found.checksums
        )

    def system(self, name: str, seed: int) -> Job:
        """Each system continues from its seed's one pretraining job, the baseline too."""
        known = {system.lower(): system for system in self.systems}
        if (system := known.get(name.lower())) is None:
            raise UserError(f"There is no system '{name}'. Allowed: {', '.join(self.systems)}, or a run's folder.")
        table = self.table
        likelihood = {"method": "seq2seq", "objective": {}, "learning_rates": list(table.learning_rates)}
        pretrained = self._train("pretraining", seed, likelihood | {"epochs": table.pretrain_epochs})
        own = likelihood
        if system != "seq2seq":
            objective = table.model_dump(include={"first_beam", "last_beam", "epochs_per_beam", "cost"})
            objective["constrained"] = system == "ConBSO"
            own = {"method": "bso", "objective": objective, "learning_rates": list(table.bso_learning_rates)}
        return self._train(system, seed, own | {"epochs": table.epochs}, pretrained=pretrained)

    def _train(self, name: str, seed: int, settings: dict[str, Any], **inputs: Job) -> Job:
        return self.graph.add(
            "train_system",
            f"runs/{self.table.task}-{name.lower()}-seed{seed}",
            f"{name}, seed {seed}",
            self.table.model_dump(include=_SHARED) | settings | {"seed": seed},
            {"pairs": self.pairs, **inputs},
            self.graph.plan.hardware,
            more_code=(f"exposure_bias.methods.{settings['method']}",),
        )

    def report(self) -> Job:
        inputs, beams = {"pairs": self.pairs}, {"beams": sorted(self.table.test_beams)}
        for system in self.systems:
            for seed in self.seeds:
                run = inputs[f"train/{system}/{seed}"] = self.system(system, seed)
                inputs[f"decode/{system}/{seed}"] = self.graph.measure("decode", run, beams, pairs=self.pairs)
        settings = self.table.model_dump(include={"hidden", "layers", "pretrain_epochs", "epochs"})
        settings |= {
            "rows": [{"key": name, "label": name} for name in self.systems],
            "seeds": self.seeds,
            "data": self.data,
        }
        return self.graph.add("reports.table2", str(BUILT / "table2"), "table2", settings, inputs)
