"""The BLEU that Wiseman and Rush (2016) published."""

from exposure_bias.reports.render.document import Document
from exposure_bias.reports.runs import Runs

PUBLISHED = {  # at test beams 1, 5 and 10
    "ordering": (
        "word ordering on the Penn Treebank",
        [["seq2seq", "25.2", "29.8", "31.0"], ["BSO", "28.0", "33.2", "34.3"], ["ConBSO", "28.6", "34.3", "34.5"]],
    ),
    "pairs": (
        "IWSLT 2014 German to English",
        [["seq2seq", "22.53", "24.03", "23.87"], ["BSO", "23.83", "26.36", "25.48"]],
    ),
}


def add_published(document: Document, runs: Runs) -> None:
    """Only for a study that has the paper's method on the paper's model."""
    for task in [row.task for row in runs.rows if (row.method, row.kind) == ("bso", "lstm")][:1]:
        data, published = PUBLISHED[task]
        document.heading("Published figures, from other data")
        document.text(f"Wiseman and Rush (2016), {data}. These are not results of this run.")
        caption = f"BLEU published by Wiseman and Rush (2016): {data}."
        document.table("table2_published", caption, ["System", "Beam 1", "Beam 5", "Beam 10"], published)
