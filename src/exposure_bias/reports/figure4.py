"""Figure 4: the sweep over alpha."""

from __future__ import annotations

from typing import TYPE_CHECKING

from exposure_bias.reports.parts import paper_figures, style
from exposure_bias.reports.parts.document import Document, over_seeds, spread, write_csv
from exposure_bias.reports.parts.runs import Listing, Runs
from exposure_bias.settings import Positive, Section, Several
from exposure_bias.store.plan import Job
from exposure_bias.store.work import Work
from exposure_bias.study.rows import Row

if TYPE_CHECKING:
    from exposure_bias.study.study import Study


class Sweep(Section):
    """The section `figure4`."""

    beta: Positive = 0.065
    alphas: Several[Positive] = [0.001, 0.01, 0.1, 1.0, 10.0]


class Settings(Section):
    listing: Listing


def plan(study: Study) -> Job:
    sweep: Sweep = study.section("figure4")
    fixed = {"method": "erpo", "latent": True, "beta": sweep.beta}
    rows = {
        f"point{number}": Row.model_validate({"label": f"ERPO alpha={alpha}", "alpha": alpha, **fixed})
        for number, alpha in enumerate(sorted(sweep.alphas))
    }
    return study.add_report("figure4", Settings(listing=study.listing(rows)), study.runs(rows, evaluate=study.evaluate))


def run(work: Work, settings: Settings) -> None:
    runs = Runs(settings.listing, work.inputs)
    sweep = runs.evaluated()
    for name in ("beta", "alpha"):
        sweep.insert(0, name, sweep["row"].map({row.key: row.settings[name] for row in runs.rows}))
    write_csv(work.folder / "figure4.csv", sweep.drop(columns=["row", "label"]))
    style.save(paper_figures.figure4(sweep), work.folder, "figure4")

    document = Document("Figure 4: broader exploration")
    document.warning(runs.kept_notice())
    document.figure("figure4", f"Latent ERPO as the model's weight alpha grows. {over_seeds(runs.seeds)}")
    document.table(
        "figure4",
        f"Latent ERPO as alpha grows. {over_seeds(runs.seeds)}",
        ["Alpha", "Test NLL", "KL", "Gold share"],
        (
            [f"{row.settings['alpha']:g}", *(spread(seeds[name]) for name in ("test_nll", "kl", "gold_share"))]
            for row, seeds in runs.by_row(sweep)
        ),
    )
    document.save(work.folder, "figure4", markdown=False)
