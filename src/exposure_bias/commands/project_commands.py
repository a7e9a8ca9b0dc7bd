"""The commands that work on a project."""

import os
import sys
from bdb import BdbQuit
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

from typer import Argument, Option, Typer

from exposure_bias.base.errors import UserError
from exposure_bias.project.template import PRESETS

if TYPE_CHECKING:
    from exposure_bias.stages.questions import Study

app = Typer()
_TARGETS = "What to make: all (the default), or a report such as table1, table2, comparisons or tune."


@app.command()
def init(
    folder: Annotated[Path, Argument(help="Where to create it. No existing file is overwritten.")],
    preset: Annotated[str, Option(help=f"The study to start from: {', '.join(PRESETS)}.")] = "sample",
) -> None:
    """Create a new project."""
    from exposure_bias.project.init import init

    init(folder, preset)
    print(f"Made a project in {folder}. Edit params.yaml there, then run `exposure-bias run`.")


@app.command()
def run(targets: Annotated[list[str] | None, Argument(help=_TARGETS)] = None) -> NoReturn:
    """Run the workflow on all cores, and pass any flags on to Snakemake."""
    from exposure_bias.project.upgrade import is_due

    _require_project()
    if is_due():
        upgrade()
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", "--cores=all", *(targets or ())])


@app.command()
def preview(
    source: Annotated[str | None, Argument(help="A file, folder or glob to read instead of `corpus.source`.")] = None,
    shown: Annotated[int, Option("-n", "--count", help="How many sentences to show.")] = 10,
    everything: Annotated[bool, Option("--all", help="Read the whole corpus, and not only its start.")] = False,
) -> None:
    """Show what each row's model would read, without training anything."""
    from pydantic import ValidationError

    from exposure_bias.base.settings import explain
    from exposure_bias.commands.preview import preview
    from exposure_bias.data.settings import CorpusSettings, implied_by
    from exposure_bias.project.params import PARAMS, load_settings

    settings = load_settings() if source is None or PARAMS.exists() else None
    readers: dict[str, tuple[CorpusSettings, dict[str, Any]]] = {}  # each corpus with the models that read it
    if source is not None:
        others = settings.corpus.model_dump(exclude={"address", "sha256", "extra_tests", "size"}) if settings else {}
        try:
            corpus = CorpusSettings.model_validate(others | implied_by(source) | {"source": source})
        except ValidationError as error:
            raise UserError(explain(error).strip()) from None
    for row in settings.rows.values() if settings else ():
        assert settings is not None
        own = settings.corpus_of(row)
        if own.task == "ordering":  # it shuffles the words of the text
            own = own.model_copy(update={"task": "text"})
        own = own if source is None else corpus
        readers.setdefault(own.model_dump_json(), (own, {}))[1][row.label] = settings.model_of(row)
    for own, models in list(readers.values()) or [(corpus, {})]:
        if len(readers) > 1:
            print(f"\n# {', '.join(models)}")
        for line in preview(own, models, max(0, shown), everything):
            print(line)


@app.command("try")
def try_row(
    row: Annotated[str, Argument(help="A row's key or label.")],
    steps: Annotated[int, Option(help="How many steps to run.")] = 5,
    device: Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="By default `training.device`.")] = None,
) -> None:
    """Run a few training steps of one row here and now, and store no run."""
    from exposure_bias.project.params import load_settings
    from exposure_bias.stages.questions import Study
    from exposure_bias.store import failures
    from exposure_bias.store.code.file_guard import only_tracked_files

    if steps < 1:
        raise UserError(f"--steps must be at least 1, not {steps}.")
    study = Study(load_settings())
    job = study.train(study.row_named(row), study.settings.seeds[0])
    from exposure_bias.commands.trial import try_row  # with torch, for which a wrong setting need not wait

    try:
        with only_tracked_files(job.roots, job.readable):
            for line in try_row(study, row, steps, device):
                print(line, flush=True)
    except BdbQuit:
        return
    except Exception as error:
        if cause := failures.explain(job, error):
            raise UserError(cause) from error
        raise


@app.command()
def status() -> None:
    """Show the workflow's progress, and Table 1 for the runs so far."""
    from exposure_bias.project.status import status

    print(status(_study(needs_text=False)))


@app.command()
def keep(
    names: Annotated[
        list[str] | None,
        Argument(help="The rows to keep, by default all; and a run's folder, to choose among several."),
    ] = None,
) -> None:
    """Keep the trained runs after a change of code, instead of training them again."""
    from exposure_bias.store import keep, locks, manifests, spares

    study, names = _study(), names or []
    study.plan_everything()
    places = {name: place for name in names for place in (spares.of(name), Path(name)) if manifests.exists(place)}
    rows = [study.row_named(name) for name in names if name not in places]
    runs = [study.train(row, seed) for row in rows for seed in study.settings.seeds] if rows else None
    count = 0
    with locks.workflow():
        for job, stored in keep.keep(study.plan, runs, like=list(map(manifests.read, places.values()))):
            print(f"Kept {job.title}: took {stored.manifest.folder} as {job.folder}")
            count += 1
    print(f"Kept {count} runs. Reports will say so." if count else "No run differs only in its code.")


@app.command()
def use_best() -> None:
    """Write each row's best point of `tune` into params.yaml."""
    from exposure_bias.commands.use_best import use_best

    for line in use_best():
        print(line)


@app.command()
def pull() -> None:
    """After `git pull`, fetch a co-author's runs and keep your own."""
    from exposure_bias.project.pulling import pull

    _require_project()
    for line in pull():
        print(line, flush=True)


@app.command()
def export(
    folder: Annotated[Path, Argument(help="A new or empty folder, or an earlier export.")],
    with_text: Annotated[bool, Option("--with-text", help="Include what quotes the corpus or the models.")] = False,
    with_names: Annotated[bool, Option("--with-names", help="Leave your name where it stands.")] = False,
) -> None:
    """Write the tables, figures, appendix and scores for an anonymous submission."""
    from exposure_bias.commands.export.command import export

    for line in export(folder, with_text, with_names):
        print(line)


@app.command()
def upgrade() -> None:
    """Update a project that an earlier version made, and keep its runs."""
    from exposure_bias.project.upgrade import upgrade

    _require_project()
    for line in upgrade():
        print(line, flush=True)


@app.command()
def prune(delete: Annotated[bool, Option("--delete", help="Delete them as well.")] = False) -> None:
    """List the runs and data that params.yaml no longer uses."""
    from exposure_bias.store import locks, prune

    study = _study()
    faults = study.plan_everything()
    for target, fault in faults.items():
        if target != "page":
            print(f"The runs of {target} count as unused until this is mended: {fault}", file=sys.stderr)
    if delete and faults:
        raise UserError("Nothing was deleted. Mend params.yaml first.")
    folders = prune.unused(study.plan)
    for folder, size in folders.items():
        print(f"{size / 1e6:10.1f} MB  {folder}")
    total = f"{len(folders)} unused folders, {sum(folders.values()) / 1e6:.1f} MB"
    if delete:
        with locks.workflow():
            prune.delete(list(folders))
        print(f"Deleted {total}.")
    else:
        print(f"{total}. Add --delete to delete them." if folders else "Nothing is unused.")


def _study(needs_text: bool = True) -> "Study":
    from exposure_bias.project.params import load_settings
    from exposure_bias.stages.questions import Study

    return Study(load_settings(), needs_text)


def _require_project() -> None:
    if not Path("Snakefile").exists():
        raise UserError(
            "There is no Snakefile here. Change to a project's folder, or make one with `exposure-bias init`."
        )
