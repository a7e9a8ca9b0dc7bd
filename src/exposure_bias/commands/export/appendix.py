"""The appendix that answers section C of the Responsible NLP checklist, on computational experiments."""

from collections.abc import Iterator
from pathlib import Path

from exposure_bias.base.settings import Section
from exposure_bias.base.version import VERSION
from exposure_bias.commands.export import citations, facts
from exposure_bias.data.locations import short_name
from exposure_bias.project import git
from exposure_bias.reports.data_facts import scoring_lines
from exposure_bias.reports.listing import Listing
from exposure_bias.reports.render import latex
from exposure_bias.reports.render.document import Document, listed
from exposure_bias.reports.render.latex import escape_latex
from exposure_bias.reports.rows import add_rows, describe
from exposure_bias.reports.runs import Runs
from exposure_bias.stages.decoding.scores import outputs_of
from exposure_bias.stages.questions import Study
from exposure_bias.store.plan import Hardware, Job
from exposure_bias.study.rows import Row


def appendix(study: Study, reports: dict[str, Job], checksums: dict[str, str]) -> str:
    """`checksums` go by the names that the export shows."""
    paragraphs = (rf"\paragraph{{{title}}} {text}" for title, text in _paragraphs(study, reports))
    tables = map(latex.floats, _tables(study, reports, checksums).tables)
    return "\n\n".join([r"\section{Reproducibility}\label{sec:reproducibility}", *paragraphs, *tables])


def _paragraphs(study: Study, reports: dict[str, Job]) -> Iterator[tuple[str, str]]:
    cited = citations.used(study)

    def citing(topic: str, start: str) -> str:
        names = [rf"{escape_latex(each.name)}~\cite{{{each.key}}}" for each in cited if each.topic == topic]
        return f" {start} {listed(names)}." if names else ""

    yield (
        "Methods.",
        rf"{_table('rows')} gives each row's method and its settings, and {_table('settings')} the settings that the "
        "rows share." + citing("method", "We use"),
    )
    yield (
        "Data.",
        escape_latex(" ".join(facts.corpora(study)))
        + citing("data", "The data come from")
        + rf" {_table('sources')} identifies the sources.",
    )
    yield (
        "Model size and budget (C1).",
        f"{_table('parameters')} counts the parameters. {_table('compute')} counts all the computation that the "
        "project has a record of, with tuning and with runs that we do not report.",
    )
    tuned = (
        f"{_table('grids')} gives every search and its best point, by the mean over the seeds on the validation set."
    )
    yield (
        "Search for settings (C2).",
        (tuned if "tune" in reports else "The project records no finished search.")
        + " Each run's checkpoint is the best of its evaluations on the validation set.",
    )
    seeds = study.settings.seeds
    yield (
        "Statistics (C3).",
        (
            f"Every row was trained with the seeds {listed(map(str, seeds))}. Tables give the mean and the standard "
            "deviation over them. An interval allows for the seeds and for the choice of test items"
            if len(seeds) > 1
            else f"Every row was trained once, with the seed {seeds[0]}, so a difference is one between two models and "
            "not two methods. An interval allows for the choice of test items"
        )
        + r", and is corrected for the number of rows that are compared. Its level is 95\%."
        + citing("measure", "We use"),
    )
    jobs = study.plan.needed_by(*reports.values())
    runs = _runs_of(reports["table2"]) if "table2" in reports else None
    scoring = scoring_lines(outputs_of(runs), runs.listing) if runs else []
    software = (
        f"The reports were written by exposure-bias {VERSION}{_commit(study, reports)}. "
        f"Jobs ran with {facts.libraries(jobs)}."
    )
    yield (
        "Software (C4).",
        escape_latex(" ".join([software, *scoring])).replace(r"\textbar{}", r"\textbar\allowbreak{}"),
    )


def _runs_of(report: Job) -> Runs:
    folders = {role: Path(folder) for role, folder in report.inputs.items()}
    return Runs(Listing.model_validate(report.arguments["listing"]), folders)


def _table(name: str) -> str:
    return rf"Table~\ref{{tab:appendix_{name}}}"


def _commit(study: Study, reports: dict[str, Job]) -> str:
    if not (commit := git.ask("rev-parse", "--short=12", "HEAD")):
        return ""
    is_changed = any(
        git.ask("status", "--porcelain", "--", path) for path in ("params.yaml", *facts.users_code(study, reports))
    )
    changes = " with changes that are not committed" if is_changed else ""
    return f", from commit {commit.strip()} of the study{changes}"


def _tables(study: Study, reports: dict[str, Job], checksums: dict[str, str]) -> Document:
    document = Document("Reproducibility")
    add_rows(document, "appendix_rows", study.listing(study.settings.rows).rows)
    caption = "The settings that the rows share. The file params.yaml repeats the study."
    document.table("appendix_settings", caption, ["Section", "Settings"], _shared_settings(study), words=2)
    document.table(
        "appendix_parameters",
        "The size of each row's model, and the mean length of its training, less that of any row that it starts from.",
        ["Row", "Parameters", "Trained", "Epochs", "Minutes"],
        facts.parameters(study),
    )
    document.table(
        "appendix_compute",
        "All computation, as the sum of the jobs' durations. Several jobs may have shared one device.",
        ["Purpose", "Device", "Jobs", "Hours"],
        facts.compute(study, reports),
        words=2,
    )
    if "tune" in reports:
        header = ["Row", "Searched", "Best point", "Judged by", "Trials", "Seeds"]
        caption = "The settings that were searched: on a grid, or by quasi-random trials where there is a range."
        document.table("appendix_grids", caption, header, facts.grids(reports["tune"]), words=4)
    caption = "The SHA-256 of each file, download and prepared corpus, and the revision of each pretrained model."
    lines = [[short_name(source), version] for source, version in checksums.items()]
    lines += map(list, facts.prepared(study).items())
    document.table("appendix_sources", caption, ["Source", "Checksum"], lines, words=2)
    return document


def _shared_settings(study: Study) -> Iterator[list[str]]:
    """With every default filled in. A row's differences are those from a plain likelihood row."""
    settings = study.settings
    plain = Row.plain(latent=any(row.latent for row in settings.rows.values()))
    sections: dict[str, Section] = {
        "corpus": settings.corpus_of(plain),
        "model": settings.model_of(plain),
        "training": settings.training_of(plain),
    }
    if any("vectors" in job.inputs for job in facts.first_runs(study)):
        sections["vectors"] = settings.vectors
    if settings.rows_of_table2():
        sections["decoding"] = settings.decoding
    hidden = {"source", "address", "sha256", "extra_tests", *Hardware.model_fields}
    hidden |= {"beams"} if settings.decoding.strategies else set()
    hidden |= set() if plain.latent else {"code", "kl_warmup", "free_bits"}
    for name, section in sections.items():
        yield [name, describe(section.model_dump(mode="json", exclude=hidden, exclude_none=True))]
    for task in settings.tasks or ():
        own = {"corpus": settings.corpus_of, "model": settings.model_of, "training": settings.training_of}
        values = {
            name: value
            for section, of in own.items()
            for name, value in of(plain.on(task)).model_dump(mode="json", exclude=hidden).items()
            if value != sections[section].model_dump(mode="json").get(name)
        }
        yield [f"task {task}", describe({"data": settings.corpus_of(plain.on(task)).name} | values)]
