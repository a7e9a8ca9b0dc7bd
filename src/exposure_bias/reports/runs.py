"""The result files behind a report, gathered from the plan and never by looking around on disk."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from exposure_bias.base.files import read_json
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.listing import Listing, ShownRow, on_task
from exposure_bias.store import manifests
from exposure_bias.store.migrations import job_json

_NAMES = ["row", "label", "seed"]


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

    def each(self, kind: str) -> Iterator[tuple[dict[str, Any], Path]]:
        """For every row and seed: the columns that name it, and its folder of this kind."""
        for row, seed in product(self.rows, self.seeds):
            if folder := self.folders.get(f"{kind}/{row.key}/{seed}"):
                yield {"row": row.key, "label": row.label, "seed": seed}, folder

    def results(self, kind: str) -> pd.DataFrame:
        """One line for each run."""
        lines = [names | read_json(folder / "result.json") for names, folder in self.each(kind)]
        return pd.DataFrame(lines, columns=None if lines else [*_NAMES, "format"]).drop(columns="format")

    def series(self, kind: str, key: str, file: str = "result.json") -> pd.DataFrame:
        """One line for each point in each run's list `key`."""
        return pd.DataFrame(
            names | point for names, folder in self.each(kind) for point in read_json(folder / file, newest=2)[key]
        )

    def trainings(self) -> pd.DataFrame:
        """One line for each run: its best evaluation, and how it was made."""
        lines = []
        for names, folder in self.each("train"):
            training, manifest = training_of(folder), manifests.read(folder)
            best = training["curve"][training["best"]]
            lines.append(
                names
                | {
                    "gold_share": best.get("gold_share", float("nan")),
                    "folder": str(folder),
                    **{f"best_{name}": value for name, value in best.items() if name.startswith("valid_")},
                    "best_epoch": best["epoch"],
                    "epochs": training["curve"][-1]["epoch"],
                    "converged": training["converged"],
                    "device": manifest.facts["device"],
                    "precision": manifest.facts["precision"],
                    "seconds": round(manifest.facts["training_seconds"], 1),
                    "operations": training["operations"],
                    "kept": manifest.kept is not None,
                }
            )
        return pd.DataFrame(lines)

    def further_scores(self) -> Iterator[tuple[dict[str, Any], MeasureInfo, dict[str, Any]]]:
        """What the jobs that score text gave: the names of a run, the measure, and a group of texts' scores."""
        for name in dict.fromkeys(role.split("/")[1] for role in self.folders if role.startswith("own/")):
            for names, folder in self.each(f"own/{name}"):
                yield from ((names, self.listing.measures[group["measure"]], group) for group in groups_in(folder))

    def corpus_facts(self, row: str) -> dict[str, Any]:
        """The groups and the sizes of a row's corpus, which a report may have without its text."""
        return read_json(self.folders[f"groups/{row}"] / "result.json")

    def groups(self, row: str, test: str) -> list[int] | None:
        """As in `ItemScores`."""
        return self.corpus_facts(row)["groups"][test]

    def by_task(self, frame: pd.DataFrame) -> pd.DataFrame:
        """For a CSV file: each row goes by its own key and label, and its task has a column."""
        rows = frame["row"].map({row.key: row for row in self.rows})
        frame = frame.assign(
            row=[on_task(row.key, "") for row in rows], task=frame.get("task", [row.on_task for row in rows])
        )
        return frame.assign(**{name: [row.name for row in rows] for name in ("label", "system") if name in frame})

    def of_first_task(self) -> "Runs":
        rows = [row for row in self.rows if row.on_task == self.rows[0].on_task]
        return Runs(self.listing.model_copy(update={"rows": rows}), self.folders)

    @cached_property
    def tokenizers(self) -> dict[str, str]:
        """By row, the checksums of its vocabulary and its test text. Rows that differ in those have other NLLs."""
        made = {
            names["row"]: manifests.read(folder).checksums.get("corpus", {}) for names, folder in self.each("train")
        }
        return {row: f"{files.get('vocabulary.txt')} {files.get('test.npy')}" for row, files in made.items()}

    def tokenizer_notice(self) -> str | None:
        groups = defaultdict(list)
        for row in self.of_first_task().rows:
            groups[self.tokenizers[row.key]].append(row.name)
        if len(groups) == 1:
            return None
        listed = "; ".join(f"({number}) {', '.join(labels)}" for number, labels in enumerate(groups.values(), 1))
        return (
            "These groups of rows use different tokenisers or test texts, so the NLLs of one group cannot be "
            f"compared with those of another: {listed}."
        )

    def kept_notice(self) -> str | None:
        kept = [names["label"] for names, folder in self.each("train") if manifests.read(folder).kept]
        if not kept:
            return None
        return (
            f"{len(kept)} of these runs were made by other code than the present, and were kept by "
            f"`exposure-bias keep` or an upgrade. Their rows: {', '.join(dict.fromkeys(kept))}."
        )

    def by_row(self, frame: pd.DataFrame) -> Iterator[tuple[ShownRow, pd.DataFrame]]:
        return ((row, frame[frame["row"] == row.key]) for row in self.rows)


def groups_in(folder: Path) -> list[dict[str, Any]]:
    """Of a job that scored texts."""
    return read_json(folder / "result.json", newest=2)["groups"]


def training_of(folder: Path) -> dict[str, Any]:
    return job_json.training_json(read_json(folder / "training.json"))
