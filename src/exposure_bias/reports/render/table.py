"""A table of a report, before it has a form."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from exposure_bias.modeling.measures.base import MeasureInfo


def number(value: float | None, decimals: int = 2) -> str:
    return "" if value is None or pd.isna(value) else f"{value:z,.{decimals}f}"


def spread(values: pd.Series, decimals: int = 2) -> str:
    """The mean and the sample standard deviation. One value has no deviation."""
    mean = number(values.mean(skipna=False), decimals)
    return f"{mean} ± {number(values.std(), decimals)}" if mean and len(values) > 1 else mean


class Number(NamedTuple):
    """A cell that competes with the others in its column."""

    text: str
    value: float | None  # rounded as it is printed, so that numbers which look equal are equal
    better: str | None  # lower or higher; None where neither is simply better
    among: Hashable = ""  # it competes only with cells that have the same value here
    reading: str = ""  # its verdict against its baseline


def mean_of(seeds: pd.Series, measure: MeasureInfo, among: Hashable = "", reading: str = "") -> Number:
    text = spread(seeds, measure.decimals)
    return Number(text, round(float(seeds.mean()), measure.decimals) if text else None, measure.better, among, reading)


Cell = str | Number


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    words: int = 1  # so many columns on the left hold text, and the others numbers

    def direction(self, column: int) -> str | None:
        return next((cell.better for cell in self._ranked(column)), None)

    def is_best(self, cell: Cell, column: int) -> bool:
        """Where all rivals are equal, or there is none, no cell is."""
        if isinstance(cell, str) or cell.better is None:
            return False
        values = {
            value for rival in self._ranked(column) if rival.among == cell.among and (value := rival.value) is not None
        }
        return len(values) > 1 and cell.value == (min if cell.better == "lower" else max)(values)

    def _ranked(self, column: int) -> list[Number]:
        return [cell for row in self.rows if isinstance(cell := row[column], Number)]
