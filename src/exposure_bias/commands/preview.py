"""`exposure-bias preview`: how the corpus would be read, from its first sentences."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.data import checks, languages, pair_subset, subset
from exposure_bias.data.pairs import Pair
from exposure_bias.data.reader import Reader
from exposure_bias.data.settings import CorpusSettings, PairSubsetSettings, SubsetSettings
from exposure_bias.data.vocabulary import UNKNOWN, Vocabulary
from exposure_bias.reports.data_facts import LAYOUTS, left_out
from exposure_bias.stages.data.plan import subset_job
from exposure_bias.stages.data.subsets import draw_part, sentences_of
from exposure_bias.store import manifests, runner
from exposure_bias.store.plan import Hardware, Job
from exposure_bias.study.naming import Namer

SENTENCES = 20_000  # read from each part of the source
FILES = 10  # listed


def preview(corpus: CorpusSettings, shown: int, everything: bool) -> Iterator[str]:
    """The lines to print. It writes nothing, unless the corpus must first be downloaded."""
    namer = Namer(Hardware())
    job = subset_job(namer, corpus)
    for download in (namer.plan.jobs[folder] for folder in job.inputs.values() if not manifests.exists(folder)):
        yield f"Downloading the corpus to {download.folder}, where the workflow will find it."
        runner.run_job(download, namer.plan, devices=[])

    yield from (_pairs if corpus.task == "pairs" else _text)(corpus, job, shown, None if everything else SENTENCES)


def _pairs(corpus: CorpusSettings, job: Job, shown: int, limit: int | None) -> Iterator[str]:
    settings, downloads = PairSubsetSettings.model_validate(job.arguments), {k: Path(v) for k, v in job.inputs.items()}
    prepared = pair_subset.prepare(settings, downloads, limit)
    if limit and any(
        file["sentences"] + prepared.facts["dropped"]["empty"] >= limit for file in prepared.facts["read"]
    ):
        yield f"Only the first {limit:,} pairs of each file were read. --all reads and checks everything."
    yield from _decisions(prepared.facts["read"])
    yield f"Kept {', '.join(f'{len(pairs):,} pairs for {name}' for name, pairs in prepared.splits.items())}."
    yield from left_out(prepared.facts)
    yield prepared.references["test"].treatment()
    train = list(map(Pair.unpacked, prepared.splits["train"]))
    if corpus.subwords:
        yield "\nThe first training pairs, before they are cut into subwords:"
        sides = [[pair.written[side].replace(subset.LINE_BREAK, "\\n") for pair in train[:shown]] for side in (0, 1)]
    else:
        yield "\nThe first training pairs, as tokens:"
        sides = [_as_seen([pair.output if side else pair.input for pair in train], corpus, shown) for side in (0, 1)]
    yield from (f"  input:  {given}\n  output: {wanted}" for given, wanted in zip(*sides, strict=True))
    yield from (f"\nWarning: {warning}" for warning in prepared.facts["warnings"])


def _as_seen(lines: list[str], corpus: CorpusSettings, shown: int) -> list[str]:
    vocabulary = Vocabulary.most_frequent(lines, corpus.vocabulary, corpus.min_count or 1)
    return [vocabulary.text(vocabulary.encode(line.split())) for line in lines[:shown]]


def _text(corpus: CorpusSettings, job: Job, shown: int, limit: int | None) -> Iterator[str]:
    settings = SubsetSettings.model_validate(job.arguments)
    reader = Reader(settings.reading, corpus.unit == "record")
    tally, count = subset.Tally(), 0
    fitting: list[str] = []
    kept: list[str] = []
    for part, origin in settings.source.items():
        fetched = Path(job.inputs[part]) if part in job.inputs else None
        with closing(sentences_of(origin, fetched, reader, settings.drawing)) as stream:
            count += len(found := list(islice(stream, limit)))
        if len(found) == limit:
            yield (
                f"Only the first {limit:,} sentences of {corpus.parts[part][0]} were read, and the counts below are of "
                "those. --all reads everything."
            )
        fitting += (own := list(subset.within_length(found, corpus.min_tokens, corpus.max_tokens, tally)))
        kept += draw_part(part, own, settings.drawing, tally)
    yield from _decisions(reader.read)

    facts = {"read": reader.read, "skipped": reader.skipped, "unit": corpus.unit, **tally.facts()}
    tokens = sum(len(line.split()) for line in kept)
    yield f"Kept {len(kept):,} of {count:,} {corpus.unit}s, with {tokens:,} tokens."
    yield from left_out(facts)
    yield f"\nThe first {corpus.unit}s, as tokens:"
    yield from (f"  {line}" for line in fitting[:shown])
    if not kept:
        raise UserError("No text is left to train on." if count else reader.why_empty())
    language = languages.code_of(corpus.language)
    warnings = [] if reader.as_published else checks.about_reading(facts, kept[:20_000], language)
    if len(kept) >= 20 and not corpus.subwords:
        warnings += checks.about_vocabulary(_unknown_share(kept, corpus.vocabulary))
    yield from (f"\nWarning: {warning}" for warning in warnings)


def _decisions(read: list[dict[str, Any]]) -> Iterator[str]:
    for file in read[:FILES]:
        how = [file["encoding"], file["format"], LAYOUTS[file["layout"]], "raw" if file["tokenize"] else "tokenised"]
        yield f"{file['file']}: {'; '.join(how)}; {file['sentences']:,} sentences"
    if len(read) > FILES:
        yield f"and {len(read) - FILES:,} more files"


def _unknown_share(shuffled: list[str], size: int) -> float:
    train, test = subset.cut(shuffled, 0.1)
    ids = Counter(Vocabulary.most_frequent(train, size).encode(" ".join(test).split()))
    return ids[UNKNOWN] / ids.total()
