"""The section `table2` of formats 1 and 2, whose systems are now rows, and the records of their runs."""

from typing import Any

from ruamel.yaml.comments import CommentedMap

from exposure_bias.errors import UserError
from exposure_bias.migrations import round_trip

SPLITS = ("train", "valid", "test")
_DEFAULTS: dict[str, Any] = {
    **{"task": "ordering", "hidden": 96, "layers": 1, "dropout": 0.2, "initialization": "uniform", "batch_size": 64},
    **{"clip": 5, "learning_rates": [0.05, 0.1], "bso_learning_rates": [0.02, 0.2], "bso_adagrad": "fresh"},
    **{"pretrain_epochs": 4, "epochs": 7, "first_beam": 2, "last_beam": 6, "epochs_per_beam": 1, "cost": "one"},
    **{"bleu_context": True, "valid_beam": 5, "valid_sentences": 1000, "test_beams": [1, 5, 10], "translation": None},
}
_TRANSLATION = {**dict.fromkeys(SPLITS), "tokenize": "auto", "lowercase": True, "max_tokens": 50, "vocabulary": 10_000}
_BSO = ("cost", "first_beam", "last_beam", "epochs_per_beam", "bleu_context", "bso_adagrad")

# What every system had, and a row would inherit otherwise.
_TRAINING = {
    **{"optimizer": "adagrad", "criterion": "bleu", "valid_length_penalty": 0, "evaluations_per_epoch": 1},
    **{"patience": None, "average": 0, "weight_decay": 0, "schedule": "constant", "warmup_steps": 0},
    **{"precision": "float32", "curve_sentences": 1000},
}
_PAIRS = {
    **{"format": "text", "layout": "lines", "language": "en", "unit": "sentence", "min_tokens": 1, "sentences": None},
    **{"deduplicate": False, "subwords": False, "references": "tokenized"},
}
# What else a run's record holds, all of it at its default.
_UNUSED = {
    "code": 32,
    "embedding_scale": 0.3,
    "label_smoothing": 0,
    "kl_warmup": 0,
    "free_bits": 0,
    "latent": False,
    "accumulate": 1,
}
_KEPT = ("hidden", "layers", "dropout", "initialization", "batch_size", "clip", "valid_beam", "valid_sentences", "seed")


def to_rows(content: CommentedMap) -> list[str]:
    """Rewrite the section as rows and `decoding`, with every value written out. Returns the new rows' keys."""
    given, rows = round_trip.remove(content, "table2"), content.get("rows")
    if given is None or not isinstance(rows, dict):
        return []
    table = _with_defaults("table2", given, _DEFAULTS)
    corpus: dict[str, Any] = {"task": table["task"]}
    if table["task"] == "translation":
        files = _with_defaults("table2.translation", table["translation"] or {}, _TRANSLATION)
        corpus = {"task": "pairs", "source": {split: files.pop(split) for split in SPLITS}, **files, **_PAIRS}

    def rates(name: str) -> dict[str, Any]:
        if not isinstance(table[name], list) or len(table[name]) != 2:
            raise UserError(f"`table2.{name}` must be two numbers.")
        return {"learning_rate": table[name][0], "output_learning_rate": table[name][1]}

    model = {"kind": "lstm", **{name: table[name] for name in _KEPT[:4]}, "tied": False}
    training = {
        "max_epochs": table["pretrain_epochs"],
        **rates("learning_rates"),
        **{name: table[name] for name in _KEPT[4:8]},
    }
    start = _add(rows, "pretraining", method="likelihood", corpus=corpus, model=model, training=training | _TRAINING)
    longer, search = {"max_epochs": table["epochs"]}, {name: table[name] for name in _BSO}
    added = [start, _add(rows, "seq2seq", method="likelihood", start_from=start, training=longer)]
    for label in ("BSO", "ConBSO")[: 2 if table["task"] == "ordering" else 1]:
        own = {"constrained": label == "ConBSO", **search, "training": longer | rates("bso_learning_rates")}
        added.append(_add(rows, label, method="bso", start_from=start, baseline=added[1], **own))
    beams = table["test_beams"]
    if isinstance(beams, list) and beams and all(isinstance(beam, int) for beam in beams):
        beams = [max(beams), *sorted(beams)[:-1]]  # the finding was about the widest
    round_trip.append(content, "decoding", {"beams": beams, "length_penalties": [0]})
    return added


def _with_defaults(name: str, given: Any, defaults: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(given, dict) or given.keys() - defaults.keys():
        raise UserError(f"`{name}` cannot be upgraded. It may hold only these settings: {', '.join(defaults)}.")
    return defaults | round_trip.plain(given)


def _add(rows: Any, label: str, **row: Any) -> str:
    names = {str(name).lower() for key, other in rows.items() for name in (key, dict(other or {}).get("label"))}
    while label.lower() in names:
        label += "_2"
    round_trip.append(rows, label.lower(), {"label": label, **row})
    return label.lower()


def as_row(system: dict[str, Any]) -> dict[str, Any]:
    """From the settings in a system's record to those in a row's."""
    method = system["objective"] and system["objective"] | {
        "bso_adagrad": "fresh" if system["fresh_adagrad"] else "continued"
    }
    settings = {name: system.get(name) for name in _KEPT} | _TRAINING | _UNUSED | {"kind": "lstm", "tied": False}
    settings |= dict(zip(("learning_rate", "output_learning_rate"), system["learning_rates"], strict=True))
    settings |= {"method": method, "max_epochs": system["epochs"]}
    return {name: value for name, value in settings.items() if value is not None}


def as_system(row: dict[str, Any], method: str) -> dict[str, Any] | None:
    """The reverse, if a system could have had these settings."""
    if row.get("kind") != "lstm" or method not in ("methods.likelihood", "methods.bso"):
        return None
    system = {name: row.get(name) for name in _KEPT} | {
        "method": "bso" if method == "methods.bso" else "seq2seq",
        "objective": {name: value for name, value in row["method"].items() if name != "bso_adagrad"},
        "learning_rates": [row["learning_rate"], row.get("output_learning_rate")],
        "fresh_adagrad": row["method"].get("bso_adagrad") == "fresh",
        "epochs": row["max_epochs"],
    }
    return system if as_row(system) == row else None


_FILES = {
    f"{split}.{old}.npy": f"{split}{new}.npy" for split in SPLITS for old, new in (("source", ".input"), ("target", ""))
}


def as_files_of_corpus(checksums: dict[str, str]) -> dict[str, str]:
    """The ids of a folder of pairs, under the names that a corpus gives them."""
    return {new: checksums[old] for old, new in _FILES.items()}


def as_files_of_pairs(checksums: dict[str, str]) -> dict[str, str]:
    """The reverse, if these are the files of a corpus of pairs."""
    return {old: checksums[new] for old, new in _FILES.items()} if "train.input.npy" in checksums else checksums
