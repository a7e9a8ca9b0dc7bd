"""`exposure-bias preview`: how the corpus would be read, from its first sentences."""

import json
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.data import checks, languages, pair_subset, subset
from exposure_bias.data.pairs import Pair
from exposure_bias.data.prompts import Prompts
from exposure_bias.data.reader import Reader
from exposure_bias.data.records import fields_in
from exposure_bias.data.settings import CorpusSettings, Normalizing, PairSubsetSettings, SubsetSettings
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import END, UNKNOWN, Vocabulary
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.reports.data_facts import LAYOUTS, left_out
from exposure_bias.reports.render.document import listed
from exposure_bias.stages.data.plan import pretrained_jobs, subset_job
from exposure_bias.stages.data.subsets import draw_part, sentences_of
from exposure_bias.store import manifests, runner
from exposure_bias.store.plan import Hardware, Job
from exposure_bias.study.naming import Namer

SENTENCES = 20_000  # read from each part of the source
FILES = 10  # listed
Shown = Generator[str, None, list[Pair]]  # lines to print, and then the texts that they show


def preview(corpus: CorpusSettings, models: dict[str, ModelSettings], shown: int, everything: bool) -> Iterator[str]:
    """The lines to print, for the rows that read this corpus. `models` are theirs, by label.

    It writes nothing, unless the corpus or a pretrained model must first be fetched.
    """
    namer = Namer(Hardware())
    job, limit = (
        subset_job(namer, corpus, as_written=bool(corpus.subwords or corpus.characters)),
        None if everything else SENTENCES,
    )
    yield from _fetched(namer, [namer.plan.jobs[folder] for folder in job.inputs.values()], "the corpus")
    only_pretrained = bool(models) and all(model.pretrained for model in models.values())
    first = yield from (_pairs if corpus.task == "pairs" else _text)(corpus, job, shown, limit, only_pretrained)
    readers: dict[str, list[str]] = defaultdict(list)
    for label, model in models.items():
        if model.pretrained:
            readers[model.model_dump_json(include={"pretrained", "revision", "prompt"})].append(label)
    for labels in readers.values():
        model = models[labels[0]]
        fetch = pretrained_jobs(namer, model, corpus, Normalizing())["pretrained"]
        yield from _fetched(namer, [fetch], "the model")
        yield f"\nWhat {model.pretrained} reads in {listed(labels)}, with \\n for a line break:"
        yield from _as_read_by(Path(fetch.folder), model, corpus, first)


def _fetched(namer: Namer, jobs: list[Job], what: str) -> Iterator[str]:
    for job in (job for job in jobs if not manifests.exists(job.folder)):
        yield f"Putting {what} in {job.folder}, where the workflow will find it."
        runner.run_job(job, namer.plan, devices=[])


def _as_read_by(folder: Path, model: ModelSettings, corpus: CorpusSettings, pairs: list[Pair]) -> Iterator[str]:
    subwords = Subwords.load(folder)
    if corpus.task != "pairs":
        yield from (
            f"  {_visible(subwords.text([*subwords.encode(subwords.split(pair.output)), END]))}" for pair in pairs
        )
        return
    prompts = Prompts(
        subwords, model.prompt, not json.loads((folder / "config.json").read_bytes()).get("is_encoder_decoder")
    )
    for pair in pairs:
        given, wanted, _ = prompts.example(pair.written[0], pair.written[1], json.loads(pair.chat))
        yield _both(subwords.text(given), subwords.text([*wanted, END]), corpus)
    yield from (f"\nWarning: {warning}" for warning in prompts.warnings())


def _pieces(corpus: CorpusSettings) -> str:
    return "characters" if corpus.characters else "subwords"


def _visible(text: str) -> str:
    return text.replace("\n", "\\n")


def _both(given: str, wanted: str, corpus: CorpusSettings) -> str:
    return f"  input:  {_visible(given)}" + ("" if corpus.prompts_only else f"\n  output: {_visible(wanted)}")


def _pairs(corpus: CorpusSettings, job: Job, shown: int, limit: int | None, only_pretrained: bool) -> Shown:
    settings, downloads = PairSubsetSettings.model_validate(job.arguments), {k: Path(v) for k, v in job.inputs.items()}
    prepared = pair_subset.prepare(settings, downloads, limit)
    if limit and any(
        file["sentences"] + prepared.facts["dropped"]["empty"] >= limit for file in prepared.facts["read"]
    ):
        yield f"Only the first {limit:,} pairs of each file were read. --all reads and checks everything."
    yield from _decisions(prepared.facts["read"])
    yield f"Kept {', '.join(f'{len(pairs):,} pairs for {name}' for name, pairs in prepared.splits.items())}."
    yield from left_out(prepared.facts)
    first = list(islice(prepared.pairs("train"), shown))
    if first and (record := json.loads(first[0].record)):
        yield f"Measures and methods get each record's fields: {fields_in(record)}."
    if not only_pretrained:
        yield prepared.references("test", [], []).treatment()
        if settings.as_written:
            yield f"\nThe first training pairs, before they are cut into {_pieces(corpus)}:"
            sides = [[pair.written[side] for pair in first] for side in (0, 1)]
        else:
            yield "\nThe first training pairs, as tokens:"
            sides = [
                _as_seen([pair.output if side else pair.input for pair in prepared.pairs("train")], corpus, shown)
                for side in (0, 1)
            ]
        yield from (_both(given, wanted, corpus) for given, wanted in zip(*sides, strict=True))
    yield from (f"\nWarning: {warning}" for warning in prepared.facts["warnings"])
    return first


def _as_seen(lines: list[str], corpus: CorpusSettings, shown: int) -> list[str]:
    vocabulary = Vocabulary.most_frequent(lines, corpus.vocabulary, corpus.min_count or 1)
    return [vocabulary.text(vocabulary.encode(line.split())) for line in lines[:shown]]


def _text(corpus: CorpusSettings, job: Job, shown: int, limit: int | None, only_pretrained: bool) -> Shown:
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
        fitting += (
            own := list(subset.within_length(found, corpus.min_tokens, corpus.max_tokens, tally, as_written=True))
        )
        kept += draw_part(part, own, settings.drawing, tally)
    yield from _decisions(reader.read)

    facts = {"read": reader.read, "skipped": reader.skipped, "unit": corpus.unit, **tally.facts()}
    tokens = sum(len(line.split()) for line in kept)
    yield f"Kept {len(kept):,} of {count:,} {corpus.unit}s, with {tokens:,} tokens."
    yield from left_out(facts)
    written = [
        line.written.replace(subset.LINE_BREAK, "\n") for line in fitting[:shown] if isinstance(line, subset.Written)
    ]
    if not only_pretrained:
        yield f"\nThe first {corpus.unit}s, " + (
            f"before they are cut into {_pieces(corpus)}:" if settings.as_written else "as tokens:"
        )
        yield from (f"  {_visible(line)}" for line in (written if settings.as_written else fitting[:shown]))
    if not kept:
        raise UserError("No text is left to train on." if count else reader.why_empty())
    language = languages.code_of(corpus.language)
    warnings = [] if reader.as_published else checks.about_reading(facts, kept[:20_000], language)
    if len(kept) >= 20 and not (settings.as_written or only_pretrained):
        warnings += checks.about_vocabulary(_unknown_share(kept, corpus.vocabulary))
    yield from (f"\nWarning: {warning}" for warning in warnings)
    return [Pair("", text, [], "null", "null") for text in written]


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
