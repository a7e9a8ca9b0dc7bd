"""A run's numbers for Table 1, from its best checkpoint."""

import numpy as np
from numpy.typing import NDArray

from exposure_bias.data.splits import EXTRA
from exposure_bias.files import write_json, writing
from exposure_bias.settings import Count, Section
from exposure_bias.store.work import Work


class Settings(Section):
    train_sentences: Count | None = 5000


def run(work: Work, settings: Settings) -> None:
    from exposure_bias.measures.subject import subject_of
    from exposure_bias.training.bound import bound

    trained, corpus = subject_of(work)
    splits = corpus.splits | {"train": corpus.splits["train"].first(settings.train_sentences)}
    if trained.raw:  # its scores are no probabilities
        return _save(work, dict.fromkeys([*map(_column, splits), "kl"]), {"test": np.full(len(splits["test"]), np.nan)})
    bounds = {name: bound(trained.model, sentences, trained.seed) for name, sentences in splits.items()}
    result: dict[str, float | None] = {_column(name): value.nll.mean().item() for name, value in bounds.items()}
    by_sentence = {name: value.nll.numpy() for name, value in bounds.items() if name not in ("train", "valid")}
    return _save(work, result | {"kl": bounds["test"].kl.mean().item()}, by_sentence)


def _column(split: str) -> str:
    return f"{split.replace(EXTRA, 'test_')}_nll"


def _save(work: Work, result: dict[str, float | None], by_sentence: dict[str, NDArray[np.floating]]) -> None:
    write_json(work.folder / "result.json", {"format": 1, **result})
    for split, values in by_sentence.items():
        with writing(work.folder / f"{_column(split)}.npy") as file:
            np.save(file, values)
