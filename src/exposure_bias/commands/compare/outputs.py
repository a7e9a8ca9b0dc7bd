"""Systems' output files and their references, checked line by line."""

import glob
import re
import unicodedata
from pathlib import Path

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.commands.compare import harness
from exposure_bias.data import tokens
from exposure_bias.data.archives import read_lines

CLEARLY = 0.15  # by which another reference must fit an output better than its own does
RUN = 8  # lines, net, that must fit a neighbour clearly better
_OVERRULE = "If the files are right as they are, add --no-alignment-check."
_HYPOTHESIS = re.compile(r"([HD])-(\d+)\t\S+(?:\t(.*))?")
_TOKENIZED = re.compile(r"\w [.,](?: |$)")


def systems_of(arguments: list[str]) -> dict[str, list[str]]:
    """Each argument is a file, or NAME=FILES with a file for each seed, as a glob or separated by commas."""
    systems = {}
    for argument in arguments:
        name, _, patterns = argument.partition("=")
        if Path(argument).is_file() or not patterns:
            name, patterns = argument, glob.escape(argument)
        if name in systems:
            raise UserError(f"'{name}' names two systems.")
        systems[name] = [file for pattern in patterns.split(",") for file in _files(pattern)]
    return systems


def refuse_unequal_seeds(systems: dict[str, list[str]]) -> None:
    if len({len(files) for files in systems.values()}) > 1:
        counts = ", ".join(f"{name} has {len(files)}" for name, files in systems.items())
        raise UserError(
            f"Every system needs a file for each seed, but {counts}. For a system that is not trained, name its one "
            "file as often."
        )


def _files(pattern: str) -> list[str]:
    if Path(pattern).is_dir():  # as lm-evaluation-harness fills one
        pattern = f"{glob.escape(pattern)}/**/samples_*.jsonl"
    found = sorted(glob.glob(str(Path(pattern).expanduser()), recursive=True))  # noqa: PTH207
    if not (files := [pattern] if Path(pattern).is_file() else found):
        raise UserError(f"There is no file {pattern}.")
    return files


def references_of(files: list[str]) -> list[list[str]]:
    """For each line, its references. Only the first file must have one everywhere."""
    first = _lines(files[0])
    while first and not first[-1]:
        first.pop()
    if not first or "" in first:
        raise UserError(f"{files[0]}, line {[*first, ''].index('') + 1:,} is blank. Every output needs a reference.")
    others = (lines_like(file, len(first), files[0]) for file in files[1:])
    return [list(filter(None, texts)) for texts in zip(first, *others, strict=True)]


def lines_like(file: str, count: int, references: str) -> list[str]:
    """A line may be blank. Blank lines at the end are ignored."""
    lines = _lines(file)
    if len(lines) < count or any(lines[count:]):
        raise UserError(f"{file} has {len(lines):,} lines, and {references} has {count:,}. They must be aligned.")
    return lines[:count]


def _lines(file: str) -> list[str]:
    if harness.is_json(file):
        outputs = harness.read_samples(file).outputs
        if not all(isinstance(text, str) for text in outputs.values()):
            raise UserError(f"{file} has neither a metric for each sample, nor generated text to score.")
        lines = _in_order(file, outputs, "doc_id")
    else:
        lines = read_lines(Path(file), advice="Save it as UTF-8.")
        lines = _in_order(file, found, "output") if (found := _of_fairseq(lines)) else lines
    return list(map(cleaned, lines))


def cleaned(line: str) -> str:
    return tokens.joined(tokens.on_one_line(unicodedata.normalize("NFC", line)))


def _of_fairseq(lines: list[str]) -> dict[int, str]:
    """By number, the best output in a log of fairseq-generate: detokenised if it has those. Other files give none."""
    found: dict[str, dict[int, str]] = {"D": {}, "H": {}}
    for match in filter(None, map(_HYPOTHESIS.fullmatch, lines)):
        found[match[1]].setdefault(int(match[2]), match[3] or "")
    return found["D"] or found["H"]


def _in_order(file: str, outputs: dict[int, str], what: str) -> list[str]:
    if lacking := set(range(len(outputs))) - outputs.keys():
        raise UserError(f"{file} lacks the {what} with the number {min(lacking)}.")
    return [outputs[number] for number in range(len(outputs))]


def refuse_if_tokenized_unlike(file: str, outputs: list[str], references: list[str]) -> None:
    """BLEU's own tokeniser does not undo another's, so the same words would score far less."""
    ours, theirs = (np.mean([bool(_TOKENIZED.search(line)) for line in side]) for side in (outputs, references))
    if abs(ours - theirs) > 0.5:
        which = (
            f"{file} is tokenised and the references are not"
            if ours > theirs
            else f"the references are tokenised and {file} is not"
        )
        raise UserError(
            f"It seems that {which}. Detokenise, or else tokenise all files alike and add --tokenized. {_OVERRULE}"
        )


def refuse_if_misaligned(file: str, outputs: list[str], references: list[str]) -> None:
    """A poor output fits no reference well. A misplaced one fits another line's."""
    ours, theirs = list(map(_pieces, outputs)), list(map(_pieces, references))
    own = np.array(list(map(_overlap, ours, theirs)))
    for offset in (1, -1, 2, -2, 3, -3):
        beside = np.array([_overlap(one, theirs[(at + offset) % len(theirs)]) for at, one in enumerate(ours)])
        sums = np.cumsum(np.append(0, np.where(beside > own + CLEARLY, 1, -1)))
        if (rises := sums - np.minimum.accumulate(sums)).max() >= RUN:
            raise UserError(
                f"From about line {sums[: rises.argmax()].argmin() + 1:,}, the lines of {file} fit a nearby reference "
                f"better than their own. Look for a lost or a stray line there. {_OVERRULE}"
            )
    as_text = sorted(range(len(ours)), key=str)
    moved = [(_overlap(ours[at], theirs[home]), own[at]) for at, home in enumerate(as_text) if at != home]
    if sum(1 if there > here + CLEARLY else -1 if here > there else 0 for there, here in moved) >= max(
        RUN, len(moved) / 4
    ):
        raise UserError(
            f"The lines of {file} are in another order: their numbers were sorted as text (0, 1, 10, 11, ...). Sort "
            f"them as numbers. {_OVERRULE}"
        )
    sample, homes = range(0, len(ours), max(1, len(ours) // 30)), set()
    for at in sample if own.mean() < CLEARLY else ():
        fits = np.array([_overlap(ours[at], other) for other in theirs])
        if fits.max() > max(2 * CLEARLY, own[at] + CLEARLY):
            homes.add(fits.argmax())
    if len(homes) >= max(RUN, 0.6 * len(sample)):
        raise UserError(f"The lines of {file} seem to be in another order than the references. Sort them. {_OVERRULE}")


def _pieces(text: str) -> set[str]:
    """Of four bytes, which suits any script and any tokenisation."""
    encoded = "".join(text.lower().split()).encode().decode("latin-1")
    return {encoded[start : start + 4] for start in range(max(1, len(encoded) - 3))}


def _overlap(one: set[str], other: set[str]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared)
