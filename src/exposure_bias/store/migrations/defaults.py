"""The two defaults that changed after format 3. A study that relied on them gets their old values written out."""

from typing import Any

from exposure_bias.store.migrations import round_trip

AVERAGE = 0.997


def write_out(content: Any) -> list[str]:
    """Returns the settings that it wrote."""
    written = []
    if _has_lstm(content) and "initialization" not in _mapping(content, "model"):
        round_trip.put(round_trip.section(content, "model"), "initialization", "uniform")
        written.append("`model.initialization: uniform`")
    rows = _mapping(content, "rows")
    relying = [key for key in rows if "average" not in _overrides(rows, key, "training")]
    pretrained = [key for key in relying if _is_pretrained(_mapping(content, "model"), _overrides(rows, key, "model"))]
    if "average" not in _mapping(content, "training") and (relying != pretrained or content.get("figure4") is not None):
        trained = [key for key in pretrained if rows[key].get("method") != "none"]
        for key in trained:  # their default was 0, and still is
            own = round_trip.plain(_mapping(rows[key], "training")) | {"average": 0}
            round_trip.put(rows[key], "training", round_trip.laid_out(own))
        round_trip.put(round_trip.section(content, "training"), "average", AVERAGE)
        written.append(f"`training.average: {AVERAGE}`")
    return written


def _mapping(holder: Any, key: Any) -> dict[Any, Any]:
    """What is no mapping is left for the usual check of the settings to refuse."""
    return holder[key] if isinstance(holder, dict) and isinstance(holder.get(key), dict) else {}


def _has_lstm(value: Any) -> bool:
    """In the section `model`, in a row or in a grid."""
    if isinstance(value, dict | list):
        return any(map(_has_lstm, value.values() if isinstance(value, dict) else value))
    return value == "lstm"


def _overrides(rows: dict[Any, Any], key: Any, section: str) -> dict[Any, Any]:
    """A row's own, over those of the rows that it starts from."""
    found: dict[Any, Any] = {}
    for _ in rows:  # which ends a circle too
        found = dict(_mapping(row := _mapping(rows, key), section)) | found
        key = str(row.get("start_from"))
    return found


def _is_pretrained(section: dict[Any, Any], overrides: dict[Any, Any]) -> bool:
    inherited = None if overrides.get("kind") in ("gru", "lstm") else section.get("pretrained")
    return bool(overrides.get("pretrained", inherited))
