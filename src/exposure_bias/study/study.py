"""The reports of a study, and the jobs that each of them rests on."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from exposure_bias.data.locations import short_name
from exposure_bias.errors import UserError
from exposure_bias.measures import continued, exposure, generate, marginal, prompts
from exposure_bias.methods.measure import measure_class
from exposure_bias.methods.registry import UNTRAINED
from exposure_bias.reports import (
    average,
    comparisons,
    continuations,
    figure4,
    generation,
    oracle,
    page,
    table1,
    table2,
    tune,
)
from exposure_bias.settings import Section, explain
from exposure_bias.store.plan import BUILT, Hardware, Job
from exposure_bias.study import checks, grids
from exposure_bias.study.jobs import Jobs
from exposure_bias.study.rows import Row
from exposure_bias.study.sections import Continuations, Figure4, Oracle
from exposure_bias.study.settings import IN_ALL, REPORTS

Planned = tuple[Section, Mapping[str, Job]]  # a report's settings, and its inputs by role


class Study(Jobs):
    def report(self, name: str) -> Job:
        """The method `_NAME` plans it, and `reports/NAME.py` writes it."""
        if name not in self.plan.reports:
            settings, inputs = getattr(self, f"_{name}")()
            self.plan.reports[name] = self.namer.add(
                f"reports.{name}", str(BUILT / name), name, settings, inputs
            ).folder
        return self.plan.jobs[self.plan.reports[name]]

    def plan_everything(self) -> dict[str, str]:
        """Name every job that the file asks for. Returns the fault of each report that cannot be planned."""
        faults = {}
        for name in filter(self.settings.asks_for, REPORTS):
            try:
                self.report(name)
            except UserError as error:
                faults[name] = str(error)
        return faults

    def _average(self) -> Planned:
        rows = self.settings.rows_of_table1()
        has_all = self.settings.rows_of_table2().keys() <= rows.keys()
        return average.Settings(listing=self.listing(rows), has_all_outputs=has_all), self._numbers(rows)

    def _figure4(self) -> Planned:
        sweep: Figure4 = self.section("figure4")
        fixed = {"method": "erpo", "latent": True, "beta": sweep.beta}
        rows = {
            f"point{number}": Row.model_validate({"label": f"ERPO alpha={alpha}", "alpha": alpha, **fixed})
            for number, alpha in enumerate(sorted(sweep.alphas))
        }
        return figure4.Settings(listing=self.listing(rows)), self._numbers(rows)

    def _numbers(self, rows: Mapping[str, Row]) -> dict[str, Job]:
        """What the lines of Table 1 are made from."""
        return self.runs(rows, evaluate=self.evaluate) | self.decoded(rows, first_only=True)

    def _table1(self) -> Planned:
        given, rows = self.settings, self.settings.rows_of_table1()
        # The heading describes the sections, unless no row is like them.
        plain = Row.plain()
        alike = [
            row
            for row in rows.values()
            if (given.model_of(row).pretrained, given.corpus_of(row))
            == (given.model.pretrained, given.corpus_of(plain))
        ]
        is_fitting = given.model_of(plain).of_kind.module(given.corpus_of(plain).task) is not None
        described = plain if alike and is_fitting else (alike or list(rows.values()))[0]
        inputs = self._numbers(rows) | {"corpus": self.materials(described)["corpus"]}
        if vectors := [jobs["vectors"] for jobs in map(self.materials, alike) if "vectors" in jobs]:
            inputs["vectors"] = vectors[0]
        corpora = [
            self.materials(row)["corpus"] for row in rows.values() if given.corpus_of(row) == given.corpus_of(described)
        ]
        inputs["corpus/shown"] = max(
            [inputs["corpus"], *corpora], key=lambda job: job.kind == "tokenize"
        )  # has no <unk>
        latent = any(row.latent for row in rows.values())
        settings = table1.Settings(
            listing=self.listing(rows),
            model=given.model_of(described),
            training=given.training_of(described.model_copy(update={"latent": latent})),
            model_name=short_name(given.model_of(described).pretrained or ""),
            corpus=given.corpus_of(described).name,
            vectors=short_name(given.vectors.source),
            normalization=given.vectors.normalization,
        )
        return settings, {"average": self.report("average"), **inputs}

    def _comparisons(self) -> Planned:
        given, weighting = self.settings, self.settings.evaluation.part(marginal.Settings)
        with_nll = {key: row for key, row in given.rows_of_table1().items() if not row.has_raw_scores}
        inputs = self.runs(given.rows)
        inputs |= self.runs(
            with_nll, evaluate=self.evaluate, marginal=lambda run: self.measure(marginal, run, weighting)
        )
        inputs |= {name: self.report(name) for name in ("figure4", *comparisons.SOURCES) if given.asks_for(name)}
        return comparisons.Settings(listing=self.listing(given.rows), weighting=weighting), inputs

    def _generation(self) -> Planned:
        sampling, rows = self.section("generation"), self.settings.rows_on_text()
        inputs = self.runs(rows, generate=lambda run: self.measure(generate, run, sampling))
        real = {"corpus": self.input_of(next(iter(inputs.values())), "corpus")}  # in the tokens of the first row
        inputs["reference"] = self.namer.add(
            "measures.reference", "measures/reference", "reference text", sampling, real
        )
        settings = generation.Settings(
            listing=self.listing(rows), sampling=sampling, own_measures=self.own_measure_names
        )
        return settings, inputs | self.own_measures(inputs, "generate", "reference")

    def _continuations(self) -> Planned:
        section: Continuations = self.section("continuations")
        stock = {"label": section.oracle, "method": UNTRAINED, "model": {"pretrained": section.oracle}}
        judge = self.settings.rows.get(section.oracle) or Row.model_validate(stock)
        if section.protocol and not judge.is_trained:
            raise UserError(
                "Under `continuations.protocol: arora` the oracle is fine-tuned on the corpus. Add a likelihood row "
                "with the larger model, and give its key as `continuations.oracle`."
            )
        rows, truth = self._judged_by(judge, "continuations.oracle", section.rows)
        given, decoding = self.measure(prompts, truth, section.part(prompts.Settings)), section.part(continued.Settings)
        inputs = self.runs(
            rows, continued=lambda run: self.measure(continued, run, decoding, oracle=truth, prompts=given)
        )
        settings = continuations.Settings(
            listing=self.listing(rows),
            oracle=judge.label,
            protocol=section.protocol,
            own_measures=self.own_measure_names,
        )
        return settings, {"prompts": given, **inputs, **self.own_measures(inputs, "continued")}

    def _oracle(self) -> Planned:
        section: Oracle = self.section("oracle")
        known, measuring = self.settings.rows_on_text(), section.part(exposure.Settings)
        if section.corrupt_at >= self.settings.corpus.max_tokens:
            raise UserError("`oracle.corrupt_at` must be below `corpus.max_tokens`.")
        judge = self.row("oracle.teacher", section.teacher or min(known, key=lambda key: known[key].latent))
        rows, truth = self._judged_by(judge, "oracle.teacher", section.rows)
        made_from, code = {"run": truth, "corpus": self.input_of(truth, "corpus")}, self.loading(truth)
        corpus = self.namer.add(
            "jobs.oracle_corpus",
            "data/oracle",
            "oracle corpus",
            Section(),
            made_from | self.bases_of(made_from),
            **code,
        )
        inputs = self.runs(rows, corpus, exposure=lambda run: self.measure(exposure, run, measuring, oracle=truth))
        return oracle.Settings(listing=self.listing(rows), measuring=measuring, teacher=judge.label), inputs

    def _judged_by(self, judge: Row, setting: str, keys: list[str] | None) -> tuple[dict[str, Row], Job]:
        """The rows that an oracle judges, and its run. Whether two pretrained models share a tokeniser shows later."""
        known, model_of = self.settings.rows, self.settings.model_of
        rows = {key: self.row(f"{setting.partition('.')[0]}.rows", key) for key in keys or self.settings.rows_on_text()}
        if others := [row.label for row in (judge, *rows.values()) if self.settings.decodes(row)]:
            raise UserError(f"`{setting}` is about text that has no input, and {others[0]} has inputs.")
        if judge.latent:
            raise UserError(f"`{setting}`: {judge.label} is latent, and an oracle must be deterministic.")
        if others := [
            key for key, row in rows.items() if bool(model_of(row).pretrained) != bool(model_of(judge).pretrained)
        ]:
            hint = f" '{judge.label}' is no row's key, so it was taken for one." if judge not in known.values() else ""
            raise UserError(
                f"`{setting}` needs the vocabulary of the rows {', '.join(others)}, but only one side is a pretrained "
                f"model.{hint}"
            )
        return rows, self.train(judge, self.settings.seeds[0])

    def _table2(self) -> Planned:
        if not (rows := self.settings.rows_of_table2()):
            raise UserError(
                "Table 2 has the rows that decode an input, and there is none. Set `corpus.task`, or a row's."
            )
        corpora = {f"corpus/{key}": self.materials(row)["corpus"] for key, row in rows.items()}
        settings = table2.Settings(listing=self.listing(rows), own_measures=self.own_measure_names)
        return settings, self.decoded(rows) | corpora

    def _tune(self) -> Planned:
        rows = {}
        trials: list[tune.Trials] = []
        self.section("tune")
        for name, grid in self.settings.grids.items():
            base, points, lines = self.row("tune.row", name), {}, {}
            for number, point in enumerate(grids.points(grid)):
                key = f"{name}_{number}"
                label = " ".join([base.label, *(f"{setting}={value}" for setting, value in point.items())])
                try:
                    rows[key] = row = base.changed(point | {"label": label})
                    checks.check_row(self.settings, name, row)
                except ValueError as error:
                    why = explain(error) if isinstance(error, ValidationError) else f"  {error}"
                    raise UserError(f"`tune.grid` does not fit the row {name}:\n{why}") from error
                points[key], lines[key] = point, row.written() | {"label": base.label}
            criterion, better = self._criterion_of_grid([rows[key] for key in points])
            ranking = {"criterion": criterion, "better": better}
            trials.append(tune.Trials(row=name, label=base.label, grid=grid, points=points, lines=lines, **ranking))
        return tune.Settings(listing=self.listing(rows), trials=trials), self.runs(rows)

    def _criterion_of_grid(self, points: list[Row]) -> tuple[str, str]:
        """Its name, and whether lower or higher is better."""
        criterion, *others = {self.settings.training_of(row).criterion for row in points}
        corpora = {self.settings.corpus_of(row).model_dump_json() for row in points}
        if others or (criterion == "nll" and len(corpora) > 1):
            raise UserError(
                "`tune.grid`: points cannot be ranked by different criteria, or by the NLL of different corpora."
            )
        if criterion.endswith(".py"):
            return Path(criterion).stem, str(measure_class(criterion).better)
        return criterion, "lower" if criterion == "nll" else "higher"

    def _page(self) -> Planned:
        sections = self.settings.model_dump(
            mode="json",
            include={
                "corpus",
                "vectors",
                "model",
                "training",
                "evaluation",
                *(["decoding"] if self.settings.asks_for("table2") else []),
            },
            exclude={
                "corpus": {"source", "address", "extra_tests"},
                "vectors": {"source"},
                "training": set(Hardware.model_fields),
            },
        )
        names = list(filter(self.settings.asks_for, IN_ALL))
        settings = page.Settings(
            reports=names, sections={name: section for name, section in sections.items() if section}
        )
        return settings, {name: self.report(name) for name in names}
