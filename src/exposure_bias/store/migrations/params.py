"""`params.yaml`, rewritten with its comments so that it asks for the same study as before."""

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml.comments import CommentedMap

from exposure_bias.store.migrations import defaults, dvc_lock, round_trip, table2
from exposure_bias.store.migrations.names import without

FORMAT = 4
ENCODING = "cp1252"  # of an old file that is not Unicode

# What format 1 meant by leaving a setting out, where that is not today's default.
_DEFAULTS_OF_FORMAT_1: dict[str, dict[str, Any]] = {
    "model": {"embeddings": "reward", "embedding_scale": 1},
    "training": {"evaluations_per_epoch": 1, "patience": 2, "average": 0, "weight_decay": 0},
    "table2": {
        "initialization": "pytorch",
        "bso_learning_rates": [0.15, 0.3],
        "bso_adagrad": "continued",
        "bleu_context": False,
    },
}
_DEFAULTS_OF_METHODS: dict[str, dict[str, float]] = {"tailr": {"gamma": 0.1, "floor": 0.1}, "distillation": {"beta": 0}}


class Migrated(NamedTuple):
    text: str
    encoding: str  # `corpus.encoding` as it was
    notes: list[str]  # for the user
    format: int  # as it was


def is_old(content: dict[str, Any], project: Path) -> bool:
    return _format_of(content, project) in range(1, FORMAT)


def _format_of(content: dict[str, Any], project: Path) -> Any:
    """A file without `format` is current, unless it uses what has gone or an earlier version ran its project last."""
    if "format" in content:
        return 2 if content["format"] in (3, FORMAT) and "table2" in content else content["format"]
    if "table2" in content or any(_uses_of_reward(content)):
        return 2
    if _json(project / ".exposure-bias/plan.json").get("format") == FORMAT:
        return FORMAT
    runs = [_json(path).get("format", FORMAT) for path in project.glob("runs/*/job.json")]
    pulled = [_json(path).get("format", FORMAT) for path in project.glob(".exposure-bias/versioned/*/job.json")]
    return max(runs or pulled, default=3 if dvc_lock.is_old(project, with_runs=True) else FORMAT)


def migrate(text: str, project: Path, source_in: Callable[[str], dict[str, Any]]) -> Migrated:
    """`source_in` takes the text of a current file, and gives the setting `source` of its job `subset`."""
    content, notes, encoding = round_trip.load(text), list[str](), "auto"
    if (stored := _format_of(content, project)) < 3:
        encoding = _to_format_3(content, project, source_in, notes)
    if written := defaults.write_out(content):
        notes.append(f"It now states {' and '.join(written)}, which its runs were made with. The defaults are new.")
    round_trip.put(content, "format", FORMAT)
    return Migrated(round_trip.dump(content), encoding, notes, stored)


def _to_format_3(content: Any, project: Path, source_in: Callable[[str], dict[str, Any]], notes: list[str]) -> str:
    """Adds to `notes`, and returns `corpus.encoding` as it was."""
    if content.get("format") == 1:
        for name, values in _DEFAULTS_OF_FORMAT_1.items():
            if name != "table2" or content.get(name) is not None:
                for key, value in reversed(values.items()):
                    if key not in round_trip.section(content, name):
                        round_trip.put(round_trip.section(content, name), key, value)
        notes.append("It now spells out the defaults of format 1, with which its runs were made.")

    vectors = content.get("vectors")
    normalization = vectors.get("normalization", "whiten") if isinstance(vectors, dict) else "whiten"
    for holder, key in reversed(list(_uses_of_reward(content))):
        if isinstance(holder, list) and normalization in holder:
            del holder[key]
        else:
            holder[key] = normalization

    rows = content.get("rows")
    for row in rows.values() if isinstance(rows, dict) else ():
        for key, value in _DEFAULTS_OF_METHODS.get(str(row.get("method")), {}).items() if isinstance(row, dict) else ():
            if key not in row:
                round_trip.append(row, key, value)

    if keys := table2.to_rows(content):
        notes.append(f"The section `table2` has become the rows {', '.join(keys)}.")

    corpus = content.get("corpus")
    if isinstance(corpus, dict) and isinstance(corpus.get("source"), dict) and corpus.get("deduplicate") is not False:
        round_trip.put(round_trip.section(content, "corpus"), "overlap", "keep")
        notes.append(
            "`corpus.overlap: keep` leaves held-out texts in the training split, as they were. Consider deleting it."
        )
    encoding = str(corpus.get("encoding", "auto")) if isinstance(corpus, dict) else "auto"
    round_trip.put(content, "format", FORMAT)
    pages = _code_pages(project, source_in(round_trip.dump(content))) if encoding == "auto" else []
    if len(pages) > 1:
        notes.append(f"The corpus was read as {' and '.join(pages)}. To prepare it again, save its files as UTF-8.")
    elif pages:
        if isinstance(corpus, str):
            content["corpus"] = CommentedMap(source=corpus)
        round_trip.put(round_trip.section(content, "corpus"), "encoding", pages[0])
        notes.append(f"The corpus was read as {pages[0]}, a guess that `corpus.encoding` now states. Check it.")

    with suppress(LookupError):  # as `auto` is
        encoding = codecs.lookup(encoding).name
    return encoding


def _uses_of_reward(value: Any, name: str = "") -> Iterator[tuple[Any, Any]]:
    """Where `model.embeddings` is `reward`: in the section, in a row or in a grid. Each is a holder and its key."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            inner = f"{name}.{key}" if isinstance(value, dict) else name
            if item == "reward" and inner.endswith(".model.embeddings"):
                yield value, key
            yield from _uses_of_reward(item, inner)


def _code_pages(project: Path, source: dict[str, Any]) -> list[str]:
    """Those that were guessed for the files of this source."""

    def plain(origins: dict[str, Any]) -> dict[str, Any]:
        return {part: without(origin, "kinds") for part, origin in origins.items()}

    names = set()
    for facts in (*project.glob("data/subset-*/subset.json"), *project.glob("data/corpus-*/corpus.json")):
        settings = _json(facts.with_name("job.json")).get("settings", {})
        if settings.get("encoding") == "auto" and plain(settings["source"]) == plain(source):
            names |= {codecs.lookup(file["encoding"]).name for file in _json(facts).get("read", [])}
    return sorted(name for name in names if not name.startswith(("utf", "ascii")))


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):  # the workflow reports a damaged file when it needs it
        return {}
