"""The section `table2` of formats 1 and 2, whose systems are now rows."""

from typing import Any

from ruamel.yaml.comments import CommentedMap

from exposure_bias.base.errors import UserError
from exposure_bias.store.migrations import round_trip
from exposure_bias.store.migrations.systems import KEPT, SPLITS, TRAINING

_DEFAULTS: dict[str, Any] = {
    **{"task": "ordering", "hidden": 96, "layers": 1, "dropout": 0.2, "initialization": "uniform", "batch_size": 64},
    **{"clip": 5, "learning_rates": [0.05, 0.1], "bso_learning_rates": [0.02, 0.2], "bso_adagrad": "fresh"},
    **{"pretrain_epochs": 4, "epochs": 7, "first_beam": 2, "last_beam": 6, "epochs_per_beam": 1, "cost": "one"},
    **{"bleu_context": True, "valid_beam": 5, "valid_sentences": 1000, "test_beams": [1, 5, 10], "translation": None},
}
_TRANSLATION = {**dict.fromkeys(SPLITS), "tokenize": "auto", "lowercase": True, "max_tokens": 50, "vocabulary": 10_000}
_BSO = ("cost", "first_beam", "last_beam", "epochs_per_beam", "bleu_context", "bso_adagrad")
_PAIRS = {
    **{"format": "text", "layout": "lines", "language": "en", "unit": "sentence", "min_tokens": 1, "sentences": None},
    **{"deduplicate": False, "subwords": False, "references": "tokenized"},
}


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

    model = {"kind": "lstm", **{name: table[name] for name in KEPT[:4]}, "tied": False}
    training = {
        "max_epochs": table["pretrain_epochs"],
        **rates("learning_rates"),
        **{name: table[name] for name in KEPT[4:8]},
    }
    start = _add(rows, "pretraining", method="likelihood", corpus=corpus, model=model, training=training | TRAINING)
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
