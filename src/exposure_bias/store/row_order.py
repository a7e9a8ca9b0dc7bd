"""`figures.lock`: the rows in the order in which they first appeared, so that each keeps its colour and marker."""

from collections.abc import Iterable
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import read_json, write_json

LOCK = Path("figures.lock")


def _read() -> list[str]:
    try:
        return read_json(LOCK)["rows"] if LOCK.exists() else []
    except (UserError, KeyError) as error:
        raise UserError(
            f"{LOCK} cannot be read. After a merge, run `exposure-bias pull`. Otherwise delete it."
        ) from error


def order(keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*_read(), *keys]))


def remember(keys: Iterable[str]) -> None:
    if (rows := order(keys)) != _read():
        write_json(LOCK, {"format": 1, "rows": rows})
