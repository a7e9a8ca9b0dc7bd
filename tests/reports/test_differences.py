import math
from types import SimpleNamespace

import pandas as pd
import pytest

from exposure_bias.reports.listing import ShownRow
from exposure_bias.reports.verdicts import forest
from exposure_bias.stages.likelihood import scores


def test_importance_weighting_decides_only_where_one_of_the_two_rows_is_latent():
    rows = [
        ShownRow(key="lm", label="LM"),
        ShownRow(key="dropout", label="DROPOUT", baseline="lm"),
        ShownRow(key="vae", label="VAE", latent=True, baseline="lm"),
        ShownRow(key="twin", label="TWIN", baseline="vae"),
    ]
    runs = SimpleNamespace(rows=rows, tokenizers={row.key: "same" for row in rows})
    gaps = pd.DataFrame(
        {"row": row.key, "measure": measure} for row in rows[1:] for measure in ("test_nll", "importance_nll")
    )
    shown = scores.deciding(runs, gaps).groupby("measure")["row"].agg(list).to_dict()
    assert shown == {"test_nll": ["dropout"], "importance_nll": ["vae", "twin"]}


@pytest.mark.parametrize("width", [0.05, math.nan], ids=["intervals", "one seed"])
@pytest.mark.parametrize(
    ("means", "off_the_scale"),
    [
        ([0.1, -0.2, 0.3, 0.4], []),
        ([0.1, -0.2, 0.3, -7], ["-7.00"]),
        ([0.1, -0.2, 7], []),  # too few rows to tell what is usual
        ([0.1, 7, -0.2, 0.3, 0, 8, 0.1, -1], ["7.00", "8.00"]),
        ([0.1, -0.2, 7, 8], []),  # half of the rows are no outliers
    ],
)
def test_a_few_far_rows_are_written_out_and_do_not_flatten_the_forest_plot(means, off_the_scale, width):
    lines = pd.DataFrame({"label": list("ABCDEFGH"[: len(means)]), "baseline": "LM", "reading": "worse", "mean": means})
    lines = lines.assign(low=lines["mean"] - width, high=lines["mean"] + width)
    lines = lines.assign(measure="test_nll", title="NLL", decoder="", effect=0.1, p=0.01, task="", better="lower")
    [(figure, _)] = forest._figures(lines, 397)
    (axes,) = figure.axes
    assert [
        text.get_text().split()[3].replace("\N{MINUS SIGN}", "-").strip("+") for text in axes.texts
    ] == off_the_scale
    left, right = axes.get_xlim()
    assert [f"{mean:.2f}" for mean in means if not left <= mean <= right] == off_the_scale
