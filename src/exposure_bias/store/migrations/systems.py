"""The manifests of the systems of formats 1 and 2, which are now rows."""

from typing import Any

SPLITS = ("train", "valid", "test")

# What every system had, and a row would inherit otherwise.
TRAINING = {
    **{"optimizer": "adagrad", "criterion": "bleu", "valid_length_penalty": 0, "evaluations_per_epoch": 1},
    **{"patience": None, "average": 0, "weight_decay": 0, "schedule": "constant", "warmup_steps": 0},
    **{"precision": "float32", "curve_sentences": 1000},
}
# What else a run's manifest holds, all of it at its default.
_UNUSED = {
    "code": 32,
    "embedding_scale": 0.3,
    "label_smoothing": 0,
    "kl_warmup": 0,
    "free_bits": 0,
    "latent": False,
    "accumulate": 1,
}
KEPT = ("hidden", "layers", "dropout", "initialization", "batch_size", "clip", "valid_beam", "valid_sentences", "seed")


def as_row(system: dict[str, Any]) -> dict[str, Any]:
    """From the settings in a system's manifest to those in a row's."""
    method = system["objective"] and system["objective"] | {
        "bso_adagrad": "fresh" if system["fresh_adagrad"] else "continued"
    }
    settings = {name: system.get(name) for name in KEPT} | TRAINING | _UNUSED | {"kind": "lstm", "tied": False}
    settings |= dict(zip(("learning_rate", "output_learning_rate"), system["learning_rates"], strict=True))
    settings |= {"method": method, "max_epochs": system["epochs"]}
    return {name: value for name, value in settings.items() if value is not None}


def as_system(row: dict[str, Any], method: str) -> dict[str, Any] | None:
    """The reverse, if a system could have had these settings."""
    if row.get("kind") != "lstm" or method not in ("methods.likelihood", "methods.bso"):
        return None
    system = {name: row.get(name) for name in KEPT} | {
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
