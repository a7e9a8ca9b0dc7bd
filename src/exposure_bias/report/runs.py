"""The result files behind a report, gathered from the plan and never by looking around on disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from exposure_bias.files import read_json


@dataclass(frozen=True)
class Runs:
    rows: list[dict[str, Any]]  # key, label, method, latent and settings
    seeds: list[int]
    folders: dict[str, Path]  # by KIND/ROW/SEED

    def each(self, kind: str) -> Iterator[tuple[dict[str, Any], Path]]:
        """For every row and seed: the columns that name it, and its folder of this kind."""
        for row in self.rows:
            for seed in self.seeds:
                names = {"row": row["key"], "label": row["label"], "seed": seed}
                yield names, self.folders[f"{kind}/{row['key']}/{seed}"]

    def measures(self, kind: str) -> pd.DataFrame:
        """One line for each run."""
        lines = [names | read_json(folder / "result.json") for names, folder in self.each(kind)]
        return pd.DataFrame(lines).drop(columns="format")

    def series(self, kind: str, key: str, file: str = "result.json") -> pd.DataFrame:
        """One line for each point in each run's list `key`."""
        return pd.DataFrame(
            names | point for names, folder in self.each(kind) for point in read_json(folder / file)[key]
        )

    def trainings(self) -> pd.DataFrame:
        """One line for each run: its best evaluation, and how it was made."""
        lines = []
        for names, folder in self.each("train"):
            training, record = read_json(folder / "training.json"), read_json(folder / "job.json")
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
                    "device": record["device"],
                    "precision": record["precision"],
                    "seconds": round(record["training_seconds"], 1),
                }
            )
        return pd.DataFrame(lines)

    def evaluated(self) -> pd.DataFrame:
        """The lines of `runs.csv`."""
        return self.measures("evaluate").merge(self.trainings().drop(columns="best_valid_nll"), validate="1:1")

    def by_row(self, frame: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
        return ((row, frame[frame["row"] == row["key"]]) for row in self.rows)
