"""Which texts go into which row, so that the rows are few and little is read twice."""

from dataclasses import dataclass

WORTH_SHARING = 16  # tokens


@dataclass
class _Texts:
    numbers: list[int]
    size: int

    def add(self, numbers: list[int], size: int) -> None:
        self.numbers, self.size = self.numbers + numbers, self.size + size


def divided(sizes: list[int], shared: list[int], most: int) -> list[list[int]]:
    """For sorted texts of these sizes, each of which begins with so many tokens of the one before it.

    From the largest run of texts to the smallest, each goes into the first row that has room.
    """
    by_all, rows = min(shared[1:], default=0), list[_Texts]()
    for run in sorted(_runs(sizes, shared, by_all, most), key=lambda run: -run.size):
        if row := next((row for row in rows if row.size + run.size - by_all <= most), None):
            row.add(run.numbers, run.size - by_all)
        else:
            rows.append(run)
    return [sorted(row.numbers) for row in rows]


def _runs(sizes: list[int], shared: list[int], by_all: int, most: int) -> list[_Texts]:
    """Neighbours that share more than all texts do, and so had better stay in one row."""
    runs = [_Texts([0], sizes[0])]
    for number, (size, common) in enumerate(zip(sizes[1:], shared[1:], strict=True), 1):
        added = size - common
        repeats = common > added
        fits = runs[-1].size + added <= (2 * most if repeats else most)
        if not added or (fits and (repeats or common > by_all + WORTH_SHARING)):
            runs[-1].add([number], added)
        else:
            runs.append(_Texts([number], size))
    return runs
