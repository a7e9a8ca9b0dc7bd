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


class Runs:
    def __init__(self, listing: Listing, folders: dict[str, Path]):
        """`folders` go by KIND/ROW/SEED. A report gets them all, and `status` those that have finished."""
        self.rows, self.seeds, self.folders = listing.rows, listing.seeds, folders

    def each(self, kind: str) -> Iterator[tuple[dict[str, Any], Path]]:
        """For every row and seed: the columns that name it, and its folder of this kind."""
        for row, seed in product(self.rows, self.seeds):
            if folder := self.folders.get(f"{kind}/{row.key}/{seed}"):
                yield {"row": row.key, "label": row.label, "seed": seed}, folder

    def measures(self, kind: str) -> pd.DataFrame:
        """One line for each run."""
        lines = [names | read_json(folder / "result.json") for names, folder in self.each(kind)]
        return pd.DataFrame(lines).drop(columns="format")

    def sentence_nlls(self, kind: str = "evaluate") -> dict[tuple[str, int], NDArray[np.float64]]:
        """By row and seed, the NLL of each test sentence."""
        return {(names["row"], names["seed"]): np.load(folder / "test_nll.npy") for names, folder in self.each(kind)}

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
                    "best_valid_nll": best.get("valid_nll"),
                    "best_epoch": best["epoch"],
                    "epochs": training["curve"][-1]["epoch"],
                    "converged": training["converged"],
                    "device": record.facts["device"],
                    "precision": record.facts["precision"],
                    "seconds": round(record.facts["training_seconds"], 1),
                    "kept": record.kept is not None,
                }
            )
        return pd.DataFrame(lines)

    def evaluated(self) -> pd.DataFrame:
        """The lines of `runs.csv`."""
        return self.measures("evaluate").merge(self.trainings().drop(columns="best_valid_nll"), validate="1:1")

    @cached_property
    def tokenizers(self) -> dict[str, str | None]:
        """By row, the checksum of the vocabulary that it was trained with."""
        made = ((names["row"], records.read(folder)) for names, folder in self.each("train"))
        return {row: record.checksums.get("corpus", {}).get("vocabulary.txt") for row, record in made}

    def tokenizer_notice(self) -> str | None:
        groups = defaultdict(list)
        for row in self.rows:
            groups[self.tokenizers[row.key]].append(row.label)
        if len(groups) == 1:
            return None
        listed = "; ".join(f"({number}) {', '.join(labels)}" for number, labels in enumerate(groups.values(), 1))
        return (
            "These groups of rows use different tokenisers, so the numbers of one group cannot be compared with those "
            f"of another: {listed}."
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
