"""Table 1 of Schmidt (2019), on one million sentences of BooksCorpus."""

from typing import NamedTuple

from exposure_bias.reports.parts.listing import ShownRow


class Published(NamedTuple):
    method: str
    latent: bool
    settings: dict[str, float]
    train_nll: float
    test_nll: float


TABLE_1 = {
    "LM": Published("likelihood", False, {}, 47.65, 53.01),
    "VAE": Published("likelihood", True, {}, 47.86, 52.66),
    "WDROP-0.99": Published("word_dropout", True, {"keep": 0.99}, 48.19, 52.86),
    "WDROP-0.9": Published("word_dropout", True, {"keep": 0.9}, 50.86, 54.65),
    "SS-0.99": Published("scheduled_sampling", True, {"keep": 0.99}, 48.11, 52.60),
    "SS-0.98": Published("scheduled_sampling", True, {"keep": 0.98}, 48.21, 52.62),
    "SS-0.95": Published("scheduled_sampling", True, {"keep": 0.95}, 48.38, 52.69),
    "SS-0.90": Published("scheduled_sampling", True, {"keep": 0.9}, 49.02, 52.89),
    "SS-0.99-DET": Published("scheduled_sampling", False, {"keep": 0.99}, 48.08, 52.90),
    "RAML": Published("raml", True, {}, 48.26, 52.56),  # the paper tuned the temperature but does not give it
    "RAML-DET": Published("raml", False, {}, 48.26, 52.86),
    "OURS": Published("erpo", True, {"alpha": 0.006, "beta": 0.067}, 48.52, 52.54),
    "OURS-B": Published("erpo", True, {"alpha": 0.01, "beta": 0.07}, 49.51, 52.61),
    "OURS-DET": Published("erpo", False, {"alpha": 0.006, "beta": 0.067}, 48.06, 52.87),
}


def paper_name(row: ShownRow) -> str | None:
    """The paper's name for the row with these settings, whatever the user has labelled it."""
    for name, entry in TABLE_1.items():
        same_kind = (entry.method, entry.latent) == (row.method, row.latent)
        if (
            same_kind
            and row.kind == "gru"
            and not row.differs
            and not row.settings.get("decay")
            and entry.settings.items() <= row.settings.items()
        ):
            return name
    return None


def paper_names(rows: list[ShownRow]) -> dict[str, str]:
    """By key, for the paper's rows. A study with only one of them has nothing to compare with the paper."""
    names = {row.key: name for row in rows if (name := paper_name(row))}
    return names if len(set(names.values())) > 1 else {}


def repeats_the_paper(rows: list[ShownRow]) -> bool:
    """With at least half of its rows, or with some of them on its corpus."""
    names = paper_names(rows)
    is_its_corpus = any(row.data == "bookcorpus" for row in rows if row.key in names)
    return is_its_corpus or 2 * len(set(names.values())) >= len(TABLE_1)
