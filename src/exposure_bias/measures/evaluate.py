"""A run's numbers for Table 1, from its best checkpoint."""

import numpy as np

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
    bounds = {name: bound(trained.model, sentences, trained.seed) for name, sentences in splits.items()}
    result = {f"{name}_nll": value.nll.mean().item() for name, value in bounds.items()}
    write_json(work.folder / "result.json", {"format": 1, **result, "kl": bounds["test"].kl.mean().item()})
    with writing(work.folder / "test_nll.npy") as file:
        np.save(file, bounds["test"].nll.numpy())
