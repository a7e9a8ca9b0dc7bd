"""What the report says about the corpus and the vectors."""

from collections import Counter
from typing import Any

import pandas as pd

from exposure_bias.data.gold_share import GoldShare, too_low
from exposure_bias.data.locations import short_name
from exposure_bias.data.splits import SPLITS
from exposure_bias.reports.listing import Listing, ShownRow
from exposure_bias.reports.render.document import Document, listed

DISGUISE = 0.98  # a gold share
UNDISGUISE = " Give such a row `gold_share: 0.95` in place of its temperature or beta."
NORMALIZATIONS = {"whiten": "whitened", "center": "centred", "unit": "scaled to length 1 only"}
LAYOUTS = {
    **{"lines": "a sentence a line", "paragraphs": "a paragraph a line", "prose": "hard-wrapped prose"},
    **{"records": "whole records", "inputs": "inputs", "outputs": "outputs"},
}
_LEFT_OUT = {
    "gutenberg_lines": "lines of Project Gutenberg headers and licences",
    "headings": "headings",
    "tags": "tags of markup",
    "markers": "end-of-text markers",
    "empty_records": "records with no text",
}
_REASONS = {
    "too_short": "shorter than corpus.min_tokens",
    "too_long": "longer than corpus.max_tokens",
    "duplicate": "duplicates",
    "empty": "one side is empty",
    "held_out": "taken out of training, since they are also in a validation or test set",
    "repeated": "they repeat an input of a validation or test set, and their outputs became its further references",
    "unweighted": "turns with a weight of 0, which the model only reads",
    "unanswered": "turns after a chat's last answer, or answers that nothing comes before",
    "cut_off": "longer than the model can read",
    "not_drawn": "not drawn for the subset",
}


def corpus_line(name: str, corpus: dict[str, Any]) -> str:
    unit, symbols = (
        corpus.get("unit", "sentence"),
        next((kind for kind in ("characters", "subwords") if corpus.get(kind)), "words"),
    )
    sizes = " / ".join(f"{corpus['splits'][name]['sentences']:,}" for name in SPLITS)
    if corpus["text"].get("task") == "pairs" and symbols == "words":
        symbols = f"words for outputs and {corpus['input_vocabulary']:,} for inputs"
    return (
        f"Corpus: {name}. {corpus['sentences']:,} {unit}s of up to {corpus['text']['max_tokens']} tokens "
        f"({sizes} train / validation / test), {corpus['tokens']:,} tokens, {corpus['vocabulary']:,} {symbols}. "
        f"{corpus['test_in_train']:.1%} of the test {unit}s are also in train."
    ) + (" Wherever a table or figure says sentence, it means a passage." if unit == "passage" else "")


def scoring_lines(outputs: pd.DataFrame, listing: Listing) -> list[str]:
    """How BLEU and chrF were computed, for each test set if those differ."""
    if "bleu" not in listing.of_text:
        return []
    kinds = outputs.groupby(["treatment", "bleu_signature", "chrf_signature"], sort=False)["test"].unique()
    return [
        (f"Scores on {listed(tests)}" if len(kinds) > 1 else "Scores")
        + f": sacrebleu's BLEU ({bleu}) and chrF ({chrf}). {treatment}"
        for (treatment, bleu, chrf), tests in kinds.items()
    ]


def cut_off_line(results: pd.DataFrame, what: str = "outputs") -> str:
    """`results` has the columns `label`, `cut_off` and `lines`, which are summed over the seeds."""
    totals = results.groupby("label", sort=False)[["cut_off", "lines"]].sum()
    counts = [f"{label} {cut:,} of {lines:,}" for label, cut, lines in totals.itertuples() if cut]
    if not counts:
        return f"None of the {what} was cut off at the limit on length."
    return f"These {what} were cut off at the limit on length, over all seeds: {'; '.join(counts)}."


def reward_temperature(row: ShownRow, share: GoldShare) -> float | None:
    """None unless it draws from the word reward. `gold_share` may stand in for the temperature."""
    if not row.needs.temperature:
        return None
    if (gold_share := row.settings.get("gold_share")) is not None:
        return share.temperature_for(gold_share)
    return sum(row.settings[name] for name in row.needs.temperature)


def disguised(rows: list[ShownRow], trainings: pd.DataFrame) -> str | None:
    """For rows that drew little but gold words from the word reward."""
    shares = trainings.groupby("row")["gold_share"].mean()
    named = [
        f"{row.label} ({shares[row.key]:.1%})" for row in rows if row.needs.temperature and shares[row.key] > DISGUISE
    ]
    if not named:
        return None
    return (
        f"More than {DISGUISE:.0%} of the words drawn for {listed(named)} were the gold word. That is likelihood in "
        "disguise, and says little about the method."
    )


def add_vectors(document: Document, rows: list[ShownRow], vectors: dict[str, Any]) -> None:
    share = GoldShare(**vectors["gold_share"])
    rewarded = [(row, temperature) for row in rows if (temperature := reward_temperature(row, share))]
    document.heading("Vectors")
    document.text(
        f"They cover {vectors['word_coverage']:.1%} of the vocabulary and {vectors['token_coverage']:.1%} of its "
        "occurrences in train. Any other word has a seeded random vector."
    )
    if rewarded:
        lines = ([row.label, f"{temperature:.4f}", f"{share.at(temperature):.3f}"] for row, temperature in rewarded)
        document.table(
            "table1_vectors",
            "How often the reward alone draws the gold word.",
            ["Row", "Temperature (alpha + beta)", "Gold share from the reward alone"],
            lines,
        )
    for row, temperature in rewarded:
        if warning := too_low(share, temperature, row.settings.get("alpha", 0)):
            document.warning(f"For {row.label}, {warning}")


def add_reading(document: Document, corpus: dict[str, Any], task: str = "") -> None:
    document.heading(f"What was read for {task}" if task else "What was read")
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for file in corpus["read"]:
        how = (file["encoding"], file["format"], LAYOUTS[file["layout"]], "by us" if file["tokenize"] else "already")
        groups.setdefault(how, []).append(file)
    document.table(
        "table1_reading",
        "How the corpus was read.",
        ["Files", "Encoding", "Format", "Layout", "Tokenised", "Sentences"],
        (
            [_some([short_name(file["file"]) for file in files]), *how, f"{sum(file['sentences'] for file in files):,}"]
            for how, files in groups.items()
        ),
        words=5,
        quotes=True,
    )
    document.items([*left_out(corpus), f"{corpus['test_unknown_share']:.1%} of the test tokens are the unknown word."])


def left_out(corpus: dict[str, Any]) -> list[str]:
    unit = corpus.get("unit", "sentence")
    lines = [f"Dropped {count:,} {unit}s: {_REASONS[why]}." for why, count in corpus["dropped"].items() if count]
    for name, what in _LEFT_OUT.items():
        if count := sum(file.get(name, 0) for file in corpus["read"]):
            lines.append(f"Dropped {count:,} {what}.")
    for why in Counter(file["why"] for file in corpus["skipped"]):
        lines.append(f"Skipped {_some([file['file'] for file in corpus['skipped'] if file['why'] == why])}: {why}.")
    return lines


def _some(names: list[str]) -> str:
    return "; ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more (see corpus.json)"
