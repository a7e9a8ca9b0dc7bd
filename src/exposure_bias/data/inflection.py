"""Morphological inflection: task 1 of the CoNLL-SIGMORPHON 2017 shared task (Cotterell et al. 2017).

`inflection.json` has its languages, and the checksums that we know. Any other file is pinned when it is first used.
"""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from exposure_bias.data.languages import code_of

NAME = "inflection"
COMMIT = "519bb1677a7c747b3863d37069ffd395062288d8"
ADDRESS = f"https://raw.githubusercontent.com/sigmorphon/conll2017/{COMMIT}/"
TAGS = "<[^<>]+>"  # each is one token


@cache
def _known() -> dict[str, dict[str, str]]:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())


def name_of(language: str) -> str:
    languages = _known()["languages"]
    if (name := languages.get(language) or languages.get(code_of(language))) is None:
        raise ValueError(f"inflection has no language '{language}'. Allowed: {', '.join(sorted(languages))}")
    return name


def files(language: str, size: str) -> dict[str, tuple[str, str | None]]:
    """By split, its path in the repository and its checksum."""
    name = name_of(language)
    paths = {
        "train": f"all/task1/{name}-train-{size}",
        "valid": f"all/task1/{name}-dev",
        "test": f"answers/task1/{name}-uncovered-test",
    }
    return {split: (path, _known()["sha256"].get(path)) for split, path in paths.items()}


def records_in(content: bytes) -> Iterator[dict[str, str]]:
    """A line is a lemma, its form and its tags."""
    for lemma, form, tags in (line.split("\t") for line in content.decode().splitlines() if line.strip()):
        yield {
            "input": lemma + "".join(f"<{tag}>" for tag in tags.split(";")),
            "output": form,
            "lemma": lemma,
            "tags": tags,
        }
