"""`exposure-bias preview`: how the corpus would be read, from its first sentences."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from exposure_bias.data import doubts, languages, subset
from exposure_bias.data.reader import Reader, Sentence
from exposure_bias.data.settings import CorpusSettings, SubsetSettings
from exposure_bias.data.vocabulary import UNKNOWN, Vocabulary
from exposure_bias.errors import UserError
from exposure_bias.jobs.subset import sentences_of
from exposure_bias.reports.parts.data_facts import LAYOUTS, left_out
from exposure_bias.store import records, runner
from exposure_bias.store.plan import Hardware
from exposure_bias.study.data import subset_job
from exposure_bias.study.naming import Namer

SENTENCES = 20_000  # read from each part of the source
FILES = 10  # listed


def preview(corpus: CorpusSettings, shown: int, everything: bool) -> Iterator[str]:
    """The lines to print. It writes nothing, unless the corpus must first be downloaded."""
    namer = Namer(Hardware())
    job = subset_job(namer, corpus)
    for download in (namer.plan.jobs[folder] for folder in job.inputs.values() if not records.exists(folder)):
        yield f"Downloading the corpus to {download.folder}, where the workflow will find it."
        runner.run_job(download, namer.plan, devices=[])

    settings, limit = SubsetSettings.model_validate(job.arguments), None if everything else SENTENCES
    reader = Reader(settings.reading)
    sentences: list[Sentence] = []
    for part, origin in settings.source.items():
        fetched = Path(job.inputs[part]) if part in job.inputs else None
        with closing(sentences_of(origin, fetched, reader, settings.drawing)) as stream:
            sentences += (found := list(islice(stream, limit)))
        if len(found) == limit:
            yield f"Only the first {limit:,} sentences of {corpus.source[part]} were read. --all reads everything."
    yield from _decisions(reader)

    tally = subset.Tally()
    fitting = list(subset.within_length(sentences, corpus.min_tokens, corpus.max_tokens, tally))
    kept = subset.draw(fitting, None, corpus.deduplicate, corpus.seed, tally.dropped)
    facts = {"read": reader.read, "skipped": reader.skipped, "unit": corpus.unit, **tally.facts()}
    tokens = sum(len(line.split()) for line in kept)
    yield f"Kept {len(kept):,} of {len(sentences):,} {corpus.unit}s, with {tokens:,} tokens."
    yield from left_out(facts)
    yield f"\nThe first {corpus.unit}s, as tokens:"
    yield from (f"  {line}" for line in fitting[:shown])
    if not kept:
        raise UserError("No text is left to train on.")
    language = languages.code_of(corpus.language)
    found_doubts = [] if reader.as_published else doubts.about_reading(facts, kept[:20_000], language)
    if len(kept) >= 20 and not corpus.subwords:
        found_doubts += doubts.about_vocabulary(_unknown_share(kept, corpus.vocabulary))
    yield from (f"\nWarning: {doubt}" for doubt in found_doubts)


def _decisions(reader: Reader) -> Iterator[str]:
    for file in reader.read[:FILES]:
        how = [file["encoding"], file["format"], LAYOUTS[file["layout"]], "raw" if file["tokenize"] else "tokenised"]
        yield f"{file['file']}: {'; '.join(how)}; {file['sentences']:,} sentences"
    if len(reader.read) > FILES:
        yield f"and {len(reader.read) - FILES:,} more files"


def _unknown_share(shuffled: list[str], size: int) -> float:
    train, test = subset.cut(shuffled, 0.1)
    ids = Counter(Vocabulary.most_frequent(train, size).encode(" ".join(test).split()))
    return ids[UNKNOWN] / ids.total()
