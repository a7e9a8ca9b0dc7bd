"""A table of a report, before it has a form."""

import re
from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True)
class Ranked:
    """A cell that starts with a number, which competes with the others in its column."""

    text: str
    better: str | None  # lower or higher; None where neither is simply better
    among: Hashable = ""  # it competes only with cells that have the same value here
    reading: str = ""  # its verdict against its baseline

    @property
    def value(self) -> float | None:
        """As it is printed, so that numbers which look equal are equal."""
        found = re.match(r"-?\d[\d,]*(\.\d+)?", self.text)
        return float(found[0].replace(",", "")) if found else None


Cell = str | Ranked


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

    def _ranked(self, column: int) -> list[Ranked]:
        return [cell for row in self.rows if isinstance(cell := row[column], Ranked)]
