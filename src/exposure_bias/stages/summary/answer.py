"""How a report opens: the study's answer on its main measure, in a sentence for each row and one table."""

from collections.abc import Iterable, Iterator

import pandas as pd

from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.listing import ALL_TASKS, ShownRow
from exposure_bias.reports.render.document import Document, counted, in_prose, listed
from exposure_bias.reports.render.table import Cell, Number, mean_of, number
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import judging, rule, wording
from exposure_bias.reports.verdicts.scores import ItemScores
from exposure_bias.stages.likelihood import scores as nlls

_VERBS = {
    "better": "is better than",
    "worse": "is worse than",
    rule.AS_GOOD: "is as good as",
    rule.UNCLEAR: "cannot be told from",
    judging.WITHHELD: "gets no verdict against",
}


class Answer:
    def __init__(self, document: Document, runs: Runs, table: Iterable[ItemScores], lines: pd.DataFrame):
        """`table` and its judged `lines` may hold other measures too."""
        self._document, self._runs, self.measure = document, runs, runs.listing.measures[runs.listing.main]
        if self.measure.name == "nll":
            own = [(each, nlls.test_of(each.measure.name)) for each in table if each.measure.name != nlls.WEIGHTED]
            lines = nlls.deciding(runs, lines, further=True)
            lines = lines.assign(test=lines["measure"].map(nlls.test_of), title=self.measure.title)
        else:
            own = [(each, each.test) for each in table if each.measure.name == self.measure.name]
            lines = lines[lines["measure"] == self.measure.name]
        lines = lines.sort_values("test", key=lambda tests: tests != "test", kind="stable")
        self._rows = {row.key: row for row in runs.rows if any(each.row == row.key for each, _ in own)}
        self._scores = pd.DataFrame(
            [
                (row.name, row.on_task, test, each.seed, each.value)
                for each, test in own
                for row in [self._rows[str(each.row)]]
            ],
            columns=["label", "task", "test", "seed", "value"],
        )
        self.lines, self._caveats = lines.assign(decoder=lines["test"]), wording.Caveats(document, lines)
        self._decimals = min(wording.decimals_of(lines), 3)

    @property
    def title(self) -> str:
        tasks, data = (
            self._runs.listing.tasks,
            dict.fromkeys(row.data for row in self._rows.values() or self._runs.rows),
        )
        return f"{self.measure.title} on {counted(len(tasks), 'task') if tasks else listed(data)}"

    def add_sentences(self) -> None:
        self._document.text(self._lead())
        first = {row.name: row for row in reversed(self._rows.values())}
        self._document.items(self._sentence(first[name]) for name in self._scores["label"].unique())
        self._caveats.state()

    def add_table(self) -> None:
        """With one test set, each row's score and its difference. Otherwise a column for each test set and task."""
        sets = list(dict.fromkeys(zip(self._scores["task"], self._scores["test"], strict=True)))
        if self._runs.listing.tasks:
            sets += [(ALL_TASKS, "test")]
        titles = [", ".join(filter(None, [task, "" if task and test == "test" else test])) for task, test in sets]
        header = titles if len(sets) > 1 else [self.measure.title, "Difference (interval)", "Reading"]
        cells = ([name, *self._cells(name, sets)] for name in self._scores["label"].unique())
        kind = "task" if self._runs.listing.tasks else "test set"
        spread = " ± is the standard deviation over seeds." * (len(sets) == 1 < len(self._runs.seeds))
        words = f" Each column is a {kind}, and any word beside a score is its verdict there." * (len(sets) > 1)
        caption = " ".join([f"{self.title}.{spread}{words}", self._lead(), *self._caveats.sentences()])
        self._document.table("answer", caption, ["Row", *header], cells)
        if words:
            self._document.text(words.strip())

    def _lead(self) -> str:
        listing, tasks = self._runs.listing, self._runs.listing.tasks
        what = "the NLL of a test sentence" if self.measure.name == "nll" else in_prose(self.measure.title)
        how = "" if self.measure.name == "nll" else f" on the test set, with {listing.decoding}"
        text = f"The score is {what}{how}, and {self.measure.better} is better."
        if self.lines.empty:
            return text
        sources = [counted(len(listing.seeds), "seed")] * (len(listing.seeds) > 1)
        sources += ["the test items", *["the tasks"] * bool(tasks), "the number of rows"]
        text += " All tasks have the same weight." * bool(tasks)
        text += f" Each difference has a 95% interval that allows for {listed(sources)}."
        is_weighted = nlls.WEIGHTED in set(self.lines["measure"])
        return text + " A latent row's score is a bound, so its difference uses a tighter estimate." * is_weighted

    def _sentence(self, row: ShownRow) -> str:
        task = ALL_TASKS if len(self._runs.listing.tasks) > 1 else row.on_task
        score = number(self._seeds(row.name, task, "test").mean(), self._decimals)
        start = f"{row.name} {'averages' if task == ALL_TASKS else 'scores'} {score}"
        if (line := self._line(row.name, task, "test")) is None:
            return f"{start}."
        own = self.lines[(self.lines["label"] == row.name) & (self.lines["test"] == "test")]
        tally = f" It {wording.tally(judging.of_single_tasks(own))}." if task == ALL_TASKS else ""
        verdict = f"{_VERBS[line['reading']]} {line['baseline']}{self._caveats.on(line)}"
        return f"{start} and {verdict}: {self._difference(line)}.{tally}"

    def _cells(self, name: str, sets: list[tuple[str, str]]) -> Iterator[Cell]:
        measure: MeasureInfo = self.measure._replace(decimals=self._decimals)
        for task, test in sets:
            seeds, line = self._seeds(name, task, test), self._line(name, task, test)
            reading = line["reading"] + self._caveats.on(line) if line else ""
            if seeds.empty:
                yield ""
            elif len(sets) == 1:
                yield from (mean_of(seeds, measure), self._difference(line) if line else "", reading)
            else:
                mean, reading = (
                    round(seeds.mean(), measure.decimals),
                    reading.removeprefix(rule.UNCLEAR).strip(),
                )
                yield Number(f"{number(mean, measure.decimals)} {reading}".strip(), mean, measure.better)

    def _difference(self, line: wording.Line) -> str:
        return "+" * (round(line["mean"], self._decimals) > 0) + wording.interval_of(line).show(self._decimals)

    def _seeds(self, name: str, task: str, test: str) -> pd.Series:
        own = self._scores[(self._scores["label"] == name) & (self._scores["test"] == test)]
        return own[(own["task"] == task) | (task == ALL_TASKS)].groupby("seed")["value"].mean()

    def _line(self, name: str, task: str, test: str) -> wording.Line | None:
        own = self.lines[(self.lines["label"] == name) & (self.lines["task"] == task) & (self.lines["test"] == test)]
        return next(iter(own.to_dict("records")), None)
