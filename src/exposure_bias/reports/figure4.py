"""Figure 4: the sweep over alpha."""

from exposure_bias.reports.parts import paper_figures, style
from exposure_bias.reports.parts.document import Document, over_seeds, spread, write_csv
from exposure_bias.reports.parts.listing import Listing
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.table import Ranked
from exposure_bias.settings import Section
from exposure_bias.store.work import Work


class Settings(Section):
    listing: Listing


def run(work: Work, settings: Settings) -> None:
    runs = Runs(settings.listing, work.inputs)
    sweep = runs.evaluated()
    for name in ("beta", "alpha"):
        sweep.insert(0, name, sweep["row"].map({row.key: row.settings[name] for row in runs.rows}))
    write_csv(work.folder / "figure4.csv", sweep.drop(columns=["row", "label"]))
    style.save(paper_figures.figure4(sweep, settings.listing.width), work.folder, "figure4")

    document = Document("Figure 4: broader exploration")
    document.warning(runs.kept_notice())
    document.figure("figure4", f"Latent ERPO as the model's weight alpha grows. {over_seeds(runs.seeds)}")
    document.table(
        "figure4",
        f"Latent ERPO as alpha grows. {over_seeds(runs.seeds)}",
        ["Alpha", "Test NLL", "KL", "Gold share"],
        (
            [
                f"{row.settings['alpha']:g}",
                Ranked(spread(seeds["test_nll"]), "lower"),
                spread(seeds["kl"]),
                spread(seeds["gold_share"]),
            ]
            for row, seeds in runs.by_row(sweep)
        ),
    )
    document.save(work.folder, "figure4", markdown=False)
