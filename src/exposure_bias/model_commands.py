"""The commands that use a trained model: what they read, and what they print."""

import dataclasses
import json
import sys
from argparse import Namespace as Options
from pathlib import Path
from typing import TYPE_CHECKING

from exposure_bias.errors import UserError

if TYPE_CHECKING:
    from exposure_bias.api import TextModel


def sample(options: Options) -> None:
    names = ("temperature", "top_k", "top_p", "prefix", "input", "max_tokens", "seed")
    _print(options, _model(options).sample(options.count, **{name: getattr(options, name) for name in names}))


def score(options: Options) -> None:
    model = _model(options)
    inputs, outputs = _pairs(options) if model.has_inputs or options.inputs else (None, _sentences(options))
    scores = model.score(outputs, inputs=inputs, samples=options.samples, seed=options.seed)
    if options.json:
        print(json.dumps(list(map(dataclasses.asdict, scores)), ensure_ascii=False, indent=2))
        return
    for score in scores:
        print(f"{score.nll:.2f}\t{score.perplexity:.2f}\t{score.text}")
    if unknown := sum(score.unknown for score in scores):
        print(f"Words outside the vocabulary, scored as <unk>: {unknown}", file=sys.stderr)


def reconstruct(options: Options) -> None:
    model, lines = _model(options), _sentences(options)
    _print(options, model.reconstruct(lines, temperature=options.temperature, seed=options.seed), lines)


def interpolate(options: Options) -> None:
    model, lines = _model(options), _sentences(options)
    if len(lines) != 2:
        raise UserError(f"interpolate takes two lines of input, not {len(lines)}.")
    _print(
        options,
        model.interpolate(lines[0], lines[1], options.steps, temperature=options.temperature, seed=options.seed),
    )


def decode(options: Options) -> None:
    model, lines = _model(options), _lines(options.files)
    outputs = model.decode(
        lines, beam=options.beam, length_penalty=options.length_penalty, max_tokens=options.max_tokens
    )
    _print(options, outputs, lines)


def convert(options: Options) -> None:
    from exposure_bias.project import converting, opening
    from exposure_bias.training import devices

    opened = opening.open_model(options.model, options.run_seed, Path(), devices.choose("cpu"), True)
    converting.convert(opened.trained, options.folder)
    print(f"Wrote {options.folder}.")


def _model(options: Options) -> "TextModel":
    from exposure_bias.api import load

    return load(options.model, seed=options.run_seed, device=options.device)


def _lines(files: list[str]) -> list[str]:
    from exposure_bias.data.encoding import Text
    from exposure_bias.data.lines import read_lines

    lines: list[str] = []
    for name in files:
        if name == "-":
            lines += Text.of_bytes("standard input", sys.stdin.buffer.read(), advice="Send it as UTF-8.")
        else:
            lines += read_lines(Path(name), advice="Save it as UTF-8.")
    return lines


def _sentences(options: Options) -> list[str]:
    return [line for line in _lines(options.files) if line.strip()]


def _pairs(options: Options) -> tuple[list[str], list[str]]:
    if options.inputs:
        return _lines([options.inputs]), _lines(options.files)
    pairs = [line.split("\t") for line in _sentences(options)]
    if any(len(pair) != 2 for pair in pairs):
        raise UserError("This row needs inputs. Give --inputs FILE, or an input, a tab and an output on each line.")
    return [given for given, _ in pairs], [wanted for _, wanted in pairs]


def _print(options: Options, texts: list[str], inputs: list[str] | None = None) -> None:
    if not options.json:
        texts = [" ".join(text.splitlines()) for text in texts]  # a pretrained model may write line breaks
    else:
        records = [({"input": inputs[at]} if inputs else {}) | {"text": text} for at, text in enumerate(texts)]
        texts = [json.dumps(records, ensure_ascii=False, indent=2)]
    for text in texts:
        print(text)
