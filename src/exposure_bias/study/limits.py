"""The largest study that is accepted. A larger one is more likely a slip than a plan, and is refused at once."""

from exposure_bias.data.settings import CorpusSettings
from exposure_bias.models.settings import ModelSettings

MAX_RUNS = 2_000
MAX_PARAMETERS = 2 * 10**9  # of a model from scratch. Training holds about 20 bytes for each
_MOST_WORDS = 500_000  # a larger `vocabulary` usually just means all the words


def check_runs(seeds: int, of_a_seed: dict[str, int]) -> None:
    if (runs := seeds * sum(of_a_seed.values())) > MAX_RUNS:
        parts = ", ".join(f"{count:,} in {name}" for name, count in of_a_seed.items() if count)
        raise ValueError(f"seeds: {seeds:,} seeds times {parts} make {runs:,} runs, and the limit is {MAX_RUNS:,}")


def check_model(key: str, model: ModelSettings, corpus: CorpusSettings, dimensions: int) -> None:
    sides = 1 if corpus.task == "text" else 2
    squares = sides * model.depth * model.of_kind.layer_size((model.feed_forward or 4 * model.hidden) / model.hidden)
    count = round(squares * model.hidden**2) + (sides * model.hidden + dimensions) * min(corpus.vocabulary, _MOST_WORDS)
    if count > MAX_PARAMETERS and not model.pretrained:
        raise ValueError(
            f"rows.{key}: about {count:,} parameters exceed the limit of {MAX_PARAMETERS:,}. Lower model.hidden, "
            "model.layers or corpus.vocabulary"
        )
