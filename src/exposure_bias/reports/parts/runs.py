"""The result files behind a report, gathered from the plan and never by looking around on disk."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exposure_bias.files import read_json
from exposure_bias.reports.parts.listing import Listing, ShownRow
from exposure_bias.store import records

_NAMES = ["row", "label", "seed"]
OF_OUTPUTS = ["bleu", "chrf", "length_ratio"]


class Runs:
    def __init__(self, listing: Listing, folders: dict[str, Path]):
        """`folders` go by KIND/ROW/SEED. A report gets them all, and `status` those that have finished."""
        self.listing, self.rows, self.seeds, self.folders = listing, listing.rows, listing.seeds, folders

    def having(self, kind: str) -> "Runs":
        """Only the rows that have folders of this kind."""
        keys = {names["row"] for names, _ in self.each(kind)}
        return Runs(
            self.listing.model_copy(update={"rows": [row for row in self.rows if row.key in keys]}), self.folders
        )

    @property
    def own_measures(self) -> list[str]:
        return list(dict.fromkeys(role.split("/")[1] for role in self.folders if role.startswith("own/")))

    def each(self, kind: str) -> Iterator[tuple[dict[str, Any], Path]]:
        """For every row and seed: the columns that name it, and its folder of this kind."""
        for row, seed in product(self.rows, self.seeds):
            if folder := self.folders.get(f"{kind}/{row.key}/{seed}"):
                yield {"row": row.key, "label": row.label, "seed": seed}, folder

    def measures(self, kind: str) -> pd.DataFrame:
        """One line for each run."""
        lines = [names | read_json(folder / "result.json") for names, folder in self.each(kind)]
        return pd.DataFrame(lines, columns=None if lines else [*_NAMES, "format"]).drop(columns="format")

    def sentence_nlls(
        self, kind: str = "evaluate", name: str = "test_nll"
    ) -> dict[tuple[str, int], NDArray[np.float64]]:
        """By row and seed, the NLL of each test sentence."""
        files = {(names["row"], names["seed"]): folder / f"{name}.npy" for names, folder in self.each(kind)}
        return {run: np.load(file) for run, file in files.items() if file.exists()}

    def series(self, kind: str, key: str, file: str = "result.json") -> pd.DataFrame:
        """One line for each point in each run's list `key`."""
        return pd.DataFrame(
            names | point for names, folder in self.each(kind) for point in read_json(folder / file)[key]
        )

    def trainings(self) -> pd.DataFrame:
        """One line for each run: its best evaluation, and how it was made."""
        lines = []
        for names, folder in self.each("train"):
            training, record = read_json(folder / "training.json"), records.read(folder)
            best = training["curve"][training["best"]]
            lines.append(
                names
                | {
                    "gold_share": best.get("gold_share", float("nan")),
                    "folder": str(folder),
                    **{f"best_{name}": value for name, value in best.items() if name.startswith("valid_")},
                    "best_epoch": best["epoch"],
                    "epochs": training["curve"][-1]["epoch"],
                    "converged": has_converged(training),
                    "device": record.facts["device"],
                    "precision": record.facts["precision"],
                    "seconds": round(record.facts["training_seconds"], 1),
                    "kept": record.kept is not None,
                }
            )
        return pd.DataFrame(lines)

    def evaluated(self) -> pd.DataFrame:
        """The lines of `runs.csv`."""
        results, trainings = self.measures("evaluate"), self.trainings()
        results = results.astype(dict.fromkeys(results.columns.difference(_NAMES), float))  # BSO's NLLs are null
        if not (outputs := self.outputs()).empty:
            first = outputs.drop_duplicates(_NAMES)[[*_NAMES, *OF_OUTPUTS, *self.own_measures, "cut_off"]]
            results = results.merge(first, "left", validate="1:1")
        trainings = trainings.drop(columns=["best_valid_nll", "best_valid_error"], errors="ignore")
        return results.merge(trainings.rename(columns=lambda name: name.replace("best_valid", "valid")), validate="1:1")

    def outputs(self) -> pd.DataFrame:
        """One line for each run, test set, beam and length penalty. Users' measures have only the first beam's."""
        lines = []
        for names, folder in self.each("decode"):
            run, result = f"{names['row']}/{names['seed']}", read_json(folder / "result.json")
            own = {name: own_values(self.folders[f"own/{name}/{run}"])[1] for name in self.own_measures}
            for line in result["results"]:
                measured = {name: np.mean(values.pop(line["test"], np.nan)) for name, values in own.items()}
                places = {"file": str(folder / line["file"]), "folder": str(self.folders[f"train/{run}"])}
                lines.append(names | line | result["tests"][line["test"]] | measured | places)
        return pd.DataFrame(lines)

    @cached_property
    def tokenizers(self) -> dict[str, tuple[str | None, ...]]:
        """By row, the checksums of its vocabulary and its test text. Rows that differ in those have other NLLs."""
        made = ((names["row"], records.read(folder)) for names, folder in self.each("train"))
        files = ("vocabulary.txt", "test.npy")
        return {row: tuple(map(record.checksums.get("corpus", {}).get, files)) for row, record in made}

    def tokenizer_notice(self) -> str | None:
        groups = defaultdict(list)
        for row in self.rows:
            groups[self.tokenizers[row.key]].append(row.label)
        if len(groups) == 1:
            return None
        listed = "; ".join(f"({number}) {', '.join(labels)}" for number, labels in enumerate(groups.values(), 1))
        return (
            "These groups of rows use different tokenisers or test texts, so the NLLs of one group cannot be "
            f"compared with those of another: {listed}."
        )

    def kept_notice(self) -> str | None:
        kept = [names["label"] for names, folder in self.each("train") if records.read(folder).kept]
        if not kept:
            return None
        return (
            f"{len(kept)} of these runs were made by other code than the present, and were kept by "
            f"`exposure-bias keep` or an upgrade. Their rows: {', '.join(dict.fromkeys(kept))}."
        )

    def by_row(self, frame: pd.DataFrame) -> Iterator[tuple[ShownRow, pd.DataFrame]]:
        return ((row, frame[frame["row"] == row.key]) for row in self.rows)


def own_values(folder: Path) -> tuple[str | None, dict[Any, list[float]]]:
    """What a user's measure gave: which direction is better, and each text's value by decoder, temperature or test."""
    result, values = read_json(folder / "result.json"), defaultdict(list)
    for entry in result["values"]:
        values[entry["group"]].append(entry["value"])
    return result["better"], values


def has_converged(training: dict[str, Any]) -> bool:
    """The first release does not say so of a run on pairs, which always used up its epochs."""
    return training.get("converged", False)
