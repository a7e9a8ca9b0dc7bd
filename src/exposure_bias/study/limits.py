"""The largest study that is accepted. A larger one is more likely a slip than a plan, and is refused at once."""

from exposure_bias.models.settings import ModelSettings
from exposure_bias.training.settings import Table2Settings

MAX_RUNS = 2_000
MAX_PARAMETERS = 2 * 10**9  # of a model from scratch. Training holds about 20 bytes for each
_MOST_WORDS = 500_000  # a larger `vocabulary` usually just means all the words


def check_runs(seeds: int, of_a_seed: dict[str, int]) -> None:
    if (runs := seeds * sum(of_a_seed.values())) > MAX_RUNS:
        parts = ", ".join(f"{count:,} in {name}" for name, count in of_a_seed.items() if count)
        raise ValueError(f"seeds: {seeds:,} seeds times {parts} make {runs:,} runs, and the limit is {MAX_RUNS:,}")


def check_model(key: str, model: ModelSettings, words: int, dimensions: int) -> None:
    if not model.pretrained:
        squares = 12 * model.depth if model.kind == "transformer" else 3
        count = squares * model.hidden**2 + (model.hidden + dimensions) * min(words, _MOST_WORDS)
        _check(f"rows.{key}", count, "model.hidden, model.layers or corpus.vocabulary")


def check_table2(table: Table2Settings, words: int) -> None:
    words = min(words if table.task == "ordering" else table.translation.vocabulary, _MOST_WORDS)
    _check("table2", 16 * table.layers * table.hidden**2 + 3 * table.hidden * words, "table2.hidden or table2.layers")


def _check(name: str, count: int, remedy: str) -> None:
    if count > MAX_PARAMETERS:
        raise ValueError(f"{name}: about {count:,} parameters exceed the limit of {MAX_PARAMETERS:,}. Lower {remedy}")
