"""Figure 4: the sweep over alpha."""

import pandas as pd
from matplotlib.figure import Figure

from exposure_bias.reports.listing import Shown
from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, over_seeds, write_csv
from exposure_bias.reports.render.table import mean_of, spread
from exposure_bias.reports.runs import Runs
from exposure_bias.stages.schmidt2019.curves import NLL
from exposure_bias.stages.summary.average import numbers_of
from exposure_bias.store.plan import Work


def run(work: Work, settings: Shown) -> None:
    runs = Runs(settings.listing, work.inputs)
    sweep = numbers_of(runs)
    for name in ("beta", "alpha"):
        sweep.insert(0, name, sweep["row"].map({row.key: row.settings[name] for row in runs.rows}))
    write_csv(work.folder / "figure4.csv", sweep.drop(columns=["row", "label"]))
    figures.save(_figure(sweep, settings.listing.width), work.folder, "figure4")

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
                mean_of(seeds["test_nll"], runs.listing.measures["nll"]),
                spread(seeds["kl"]),
                spread(seeds["gold_share"]),
            ]
            for row, seeds in runs.by_row(sweep)
        ),
    )
    document.save(work.folder, "figure4", markdown=False)


def _figure(sweep: pd.DataFrame, width: float) -> Figure:
    columns = {
        "test_nll": f"Test {NLL}",
        "kl": "KL (nats per sentence)",
        "gold_share": "Gold share of decoder inputs",
    }
    figure, panels = figures.panels(3, width, height=130)
    mean, deviation = figures.averaged(sweep, "alpha", list(columns))
    for axes, (column, label) in zip(panels, columns.items(), strict=True):
        axes.errorbar(mean.index, mean[column], deviation[column], marker="o", color="#0072b2", capsize=2)
        figures.logarithmic(axes, "x")
        axes.set(xlabel=f"alpha (beta = {sweep['beta'].iloc[0]:g})", ylabel=label)
    return figure
