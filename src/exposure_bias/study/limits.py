"""The largest study that is accepted. A larger one is more likely a slip than a plan, and is refused at once."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from exposure_bias.models.settings import ModelSettings

if TYPE_CHECKING:
    from exposure_bias.study.settings import Settings

MAX_RUNS = 2_000
MAX_PARAMETERS = 2 * 10**9  # of a model from scratch. Training holds about 20 bytes for each


def check_runs(settings: Settings) -> None:
    for_each_seed = {
        "rows": len(settings.rows),
        "figure4": len(settings.figure4.alphas) if settings.figure4 else 0,
        "table2": 4 if settings.table2 else 0,
        "oracle": len(settings.oracle.rows or settings.rows) if settings.oracle else 0,
        "tune": sum(math.prod(map(len, tuning.grid.values())) for tuning in settings.tune or ()),
    }
    if (runs := len(settings.seeds) * sum(for_each_seed.values())) > MAX_RUNS:
        parts = ", ".join(f"{count:,} in {name}" for name, count in for_each_seed.items() if count)
        raise ValueError(
            f"seeds: {len(settings.seeds):,} seeds for each of {parts} make {runs:,} runs, and the limit is "
            f"{MAX_RUNS:,}"
        )


def check_model(settings: Settings, key: str, model: ModelSettings) -> None:
    if not model.pretrained:
        layers = 12 * model.depth if model.kind == "transformer" else 3
        count = layers * model.hidden**2 + (model.hidden + settings.vectors.dimensions) * _words(settings)
        _check(f"rows.{key}", count, "model.hidden, model.layers or corpus.vocabulary")


def check_table2(settings: Settings) -> None:
    if table := settings.table2:
        words = _words(settings) if table.task == "ordering" else min(table.translation.vocabulary, _MOST_WORDS)
        _check(
            "table2", 16 * table.layers * table.hidden**2 + 3 * table.hidden * words, "table2.hidden or table2.layers"
        )


_MOST_WORDS = 1_000_000  # a larger `vocabulary` only says "all words", and no corpus has that many


def _words(settings: Settings) -> int:
    return min(settings.corpus.vocabulary, _MOST_WORDS)


def _check(name: str, count: int, remedy: str) -> None:
    if count > MAX_PARAMETERS:
        raise ValueError(
            f"{name}: the model would have about {count:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            f"Lower {remedy}"
        )
