"""Reading the text or the pairs, drawing the subset and splitting it."""

import logging
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

from exposure_bias.base.effort import with_progress
from exposure_bias.base.errors import UserError
from exposure_bias.base.files import write_json, write_text, writing
from exposure_bias.data import checks, known, languages, pair_subset, subset
from exposure_bias.data.reader import Reader, Sentence
from exposure_bias.data.references import record_line, records_file
from exposure_bias.data.settings import Drawing, Origin, PairSubsetSettings, SubsetSettings
from exposure_bias.data.splits import SPLITS, in_order, refuse_tests_that_validate
from exposure_bias.data.subset import FEWEST
from exposure_bias.store.plan import Work

log = logging.getLogger(__name__)


def of_text(work: Work, settings: SubsetSettings) -> None:
    reader, drawing = Reader(settings.reading, settings.drawing.unit == "record"), settings.drawing
    tally = subset.Tally()

    def draw(part: str) -> list[str]:
        stream = sentences_of(settings.source[part], work.inputs.get(part), reader, drawing)
        kept = subset.within_length(stream, drawing.min_tokens, drawing.max_tokens, tally, settings.as_written)
        return draw_part(part, kept, drawing, tally)

    text = {part: draw(part) for part in settings.source}
    if "valid" in text:
        refuse_tests_that_validate({name: set(lines) for name, lines in text.items() if name != "train"})
    if "all" in text:
        text["train"], text["test"] = subset.cut(text.pop("all"), drawing.test)
    if "valid" not in text:
        text["train"], text["valid"] = subset.cut(text["train"], drawing.valid)
    if settings.without_held_out:
        held_out = {line for name in settings.source.keys() - {"all", "train"} for line in text[name]}
        tally.dropped["held_out"] = sum(line in held_out for line in text["train"])
        text["train"] = [line for line in text["train"] if line not in held_out]
    _refuse_too_small(text, reader, tally.dropped)

    for name in text:
        lines = (line.written if isinstance(line, subset.Written) else line for line in text[name])
        write_text(work.folder / f"{name}.txt", "".join(f"{line}\n" for line in lines))
    tokenized = sum(file["sentences"] * (1 if file["tokenize"] else -1) for file in reader.read) > 0
    how: dict[str, Any] = {
        "tokenize": tokenized,
        "lowercase": settings.reading.lowercase,
        "max_tokens": drawing.max_tokens,
    }
    how |= {"several": True} if reader.whole_records else {}
    language = languages.code_of(settings.reading.language)
    facts: dict[str, Any] = {"text": how | ({} if language == "en" else {"language": language}), **tally.facts()}
    facts |= {"read": reader.read, "skipped": reader.skipped, "unit": drawing.unit}
    # A named corpus rests on no guess.
    facts["warnings"] = [] if reader.as_published else checks.about_reading(facts, text["train"][:20_000], language)
    for warning in facts["warnings"]:
        log.warning("warning: %s", warning)
    write_json(work.folder / "subset.json", {"format": 1, **facts})
    log.info("%s sentences for training, validation and test", " / ".join(f"{len(text[name]):,}" for name in SPLITS))


def draw_part(part: str, sentences: Iterable[str], drawing: Drawing, tally: subset.Tally) -> list[str]:
    if part in ("all", "train"):
        return subset.draw(sentences, drawing.sentences, drawing.deduplicate, drawing.seed, tally.dropped)
    return subset.draw(sentences, None, False, drawing.seed, tally.dropped)  # ready-made held-out files are not thinned


def sentences_of(
    origin: Origin, download: Path | None, reader: Reader, drawing: Drawing
) -> Generator[Sentence, None, None]:
    stream = with_progress(_stream(origin, download, reader), "sentences read")
    yield from subset.passages(stream, drawing.max_tokens) if drawing.unit == "passage" else stream


def _stream(origin: Origin, download: Path | None, reader: Reader) -> Iterator[Sentence]:
    if origin.name == "lee":
        return known.lee(reader)
    if download is None:
        for stray in origin.strays:
            reader.skip(stray, "not part of the text")
        return reader.files({path: Path(path) for path in origin.paths})
    if origin.name is None:
        return reader.files({str(origin.file): download / "download"})
    return {"austen": known.austen, "bookcorpus": known.bookcorpus}[origin.name](reader, download / "download")


def _refuse_too_small(text: dict[str, list[str]], reader: Reader, dropped: Counter[str]) -> None:
    if all(len(lines) >= FEWEST.get(name, 1) for name, lines in text.items()):
        return
    read = sum(file["sentences"] for file in reader.read)
    if not read:
        raise UserError(reader.why_empty())
    sizes = ", ".join(f"{name} has {len(text[name])} (needs {FEWEST.get(name, 1)})" for name in in_order(text))
    reasons = ", ".join(f"{count} {why.replace('_', ' ')}" for why, count in dropped.items())
    raise UserError(
        f"The corpus is too small: {sizes}. Of {read} sentences read, these were dropped: {reasons}. "
        "Check `corpus.max_tokens`, `corpus.layout`, `corpus.valid` and `corpus.test`."
    )


def of_pairs(work: Work, settings: PairSubsetSettings) -> None:
    prepared = pair_subset.prepare(settings, work.inputs)
    for name in prepared.splits:
        given: list[str] = []
        wanted: list[list[str]] = []
        with (
            writing(work.folder / f"{name}.input.txt") as inputs,
            writing(work.folder / f"{name}.txt") as outputs,
            writing(records_file(work.folder, name)) as records,
        ):
            for pair in prepared.pairs(name):
                for file, text in zip(
                    (inputs, outputs), pair.written if settings.as_written else pair[:2], strict=False
                ):
                    file.write(text.replace("\n", subset.LINE_BREAK).encode() + b"\n")
                text, references = prepared.scored_as(pair)
                records.write(record_line(text, references, pair.record, pair.chat))
                if name != "train":
                    given.append(text)
                    wanted.append(references)
        prepared.references(name, given, wanted).save(work.folder, name)
    for warning in prepared.facts["warnings"]:
        log.warning("warning: %s", warning)
    write_json(work.folder / "subset.json", {"format": 1, **prepared.facts})
    sizes = " / ".join(f"{len(prepared.splits[name]):,}" for name in SPLITS)
    log.info("%s pairs for training, validation and test", sizes)
