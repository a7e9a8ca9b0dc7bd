"""Systems' output files and their references, checked line by line."""

import glob
import unicodedata
from pathlib import Path

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.data import tokens
from exposure_bias.data.archives import read_lines

CLEARLY = 0.15  # by which another reference must fit an output better than its own does
RUN = 8  # lines, net, that must fit a neighbour clearly better
_OVERRULE = "If the files are right as they are, add --no-alignment-check."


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
    if len({len(files) for files in systems.values()}) > 1:
        counts = ", ".join(f"{name} has {len(files)}" for name, files in systems.items())
        raise UserError(
            f"Every system needs a file for each seed, but {counts}. For a system that is not trained, name its one "
            "file as often."
        )
    return systems


def _files(pattern: str) -> list[str]:
    if not (files := [pattern] if Path(pattern).is_file() else sorted(glob.glob(str(Path(pattern).expanduser())))):  # noqa: PTH207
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
    lines = (unicodedata.normalize("NFC", line) for line in read_lines(Path(file), advice="Save it as UTF-8."))
    return [tokens.joined(tokens.on_one_line(line)) for line in lines]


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
