"""The commands that use a trained model: what they read, and what they print."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer

from exposure_bias.base.errors import UserError

if TYPE_CHECKING:
    from exposure_bias.commands.api import TextModel

app = Typer()
Name = Annotated[str, Argument(metavar="MODEL", help="A row's key or label, or the folder of a run.")]
Files = Annotated[list[str] | None, Argument(help="Files with one sentence per line. By default, standard input.")]
RunSeed = Annotated[int | None, Option(help="Use the run that was trained with this seed, and not the first.")]
Device = Annotated[Literal["cpu", "cuda", "auto"], Option(help="Where to compute.")]
AsJson = Annotated[bool, Option("--json", help="Print the results as a JSON list.")]
Seed = Annotated[int, Option(help="The seed of this command's random draws.")]
Temperature = Annotated[float, Option(help="0 always takes the most likely word.")]
MaxTokens = Annotated[
    int | None, Option(help="The most tokens to write. By default, twice `corpus.max_tokens` or more.")
]


@app.command()
def sample(
    name: Name,
    count: Annotated[int, Option("-n", "--count", help="How many sentences to generate.")] = 10,
    temperature: Temperature = 1.0,
    top_k: Annotated[int | None, Option(help="Sample only from this many of the most likely words.")] = None,
    top_p: Annotated[float | None, Option(help="Sample only from the likeliest words with this total share.")] = None,
    prefix: Annotated[str, Option(help="The words that each sentence starts with.")] = "",
    input: Annotated[str | None, Option(help="On pairs, the input that the sentences are outputs for.")] = None,
    max_tokens: MaxTokens = None,
    seed: Seed = 0,
    run_seed: RunSeed = None,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Generate sentences from a trained row."""
    texts = _model(name, run_seed, device).sample(
        count,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        prefix=prefix,
        input=input,
        max_tokens=max_tokens,
        seed=seed,
    )
    _print(as_json, texts)


@app.command()
def score(
    name: Name,
    files: Files = None,
    inputs: Annotated[str | None, Option(help="On pairs, a file of inputs. Else a line is INPUT, tab, OUTPUT.")] = None,
    samples: Annotated[int, Option(help="The number of importance samples, for a VAE.")] = 50,
    seed: Seed = 0,
    run_seed: RunSeed = None,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Print each sentence's negative log-likelihood and perplexity."""
    model = _model(name, run_seed, device)
    given, outputs = _pairs(inputs, files) if model.has_inputs or inputs else (None, _sentences(files))
    scores = model.score(outputs, inputs=given, samples=samples, seed=seed)
    if as_json:
        print(json.dumps(list(map(dataclasses.asdict, scores)), ensure_ascii=False, indent=2))
        return
    for score in scores:
        print(f"{score.nll:.2f}\t{score.perplexity:.2f}\t{score.text}")
    if unknown := sum(score.unknown for score in scores):
        print(f"Words outside the vocabulary, scored as <unk>: {unknown}", file=sys.stderr)


@app.command()
def reconstruct(
    name: Name,
    files: Files = None,
    temperature: Temperature = 0.0,
    seed: Seed = 0,
    run_seed: RunSeed = None,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Encode sentences with a VAE, and decode them."""
    model, lines = _model(name, run_seed, device), _sentences(files)
    _print(as_json, model.reconstruct(lines, temperature=temperature, seed=seed), lines)


@app.command()
def interpolate(
    name: Name,
    files: Files = None,
    steps: Annotated[int, Option(help="How many sentences to print, including both ends.")] = 5,
    temperature: Temperature = 0.0,
    seed: Seed = 0,
    run_seed: RunSeed = None,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Decode the codes that lie between two sentences."""
    model, lines = _model(name, run_seed, device), _sentences(files)
    if len(lines) != 2:
        raise UserError(f"interpolate takes two lines of input, not {len(lines)}.")
    _print(as_json, model.interpolate(lines[0], lines[1], steps, temperature=temperature, seed=seed))


@app.command()
def decode(
    name: Name,
    files: Files = None,
    beam: Annotated[int, Option(help="The width of the beam.")] = 5,
    length_penalty: Annotated[float | None, Option(help="0 ranks by log-probability, and 1 by its mean.")] = None,
    strategy: Annotated[
        str | None, Option(help="In place of the beam, as in `decoding`: greedy, or '{mbr: 16}'.")
    ] = None,
    max_tokens: MaxTokens = None,
    run_seed: RunSeed = None,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Print the best output for each input, such as its translation. The length penalty is the study's first."""
    model, lines = _model(name, run_seed, device), _lines(files)
    outputs = model.decode(
        lines, beam=beam, length_penalty=length_penalty, strategy=_parsed(strategy), max_tokens=max_tokens
    )
    _print(as_json, outputs, [line for line in lines for _ in range(len(outputs) // len(lines))])


def _parsed(strategy: str | None) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        found = YAML(typ="safe").load(strategy or "")
    except YAMLError:
        return strategy
    return found if isinstance(found, dict) else strategy


@app.command()
def convert(
    name: Name, folder: Annotated[Path, Argument(help="It must be new or empty.")], run_seed: RunSeed = None
) -> None:
    """Write a trained Transformer as a folder that `from_pretrained` opens."""
    from exposure_bias.commands import converting
    from exposure_bias.modeling.training import devices
    from exposure_bias.project.opening import open_model

    converting.convert(open_model(name, run_seed, Path(), devices.choose("cpu"), True).trained, folder)
    print(f"Wrote {folder}.")


def _model(name: str, run_seed: int | None, device: str) -> "TextModel":
    from exposure_bias.commands.api import load

    return load(name, seed=run_seed, device=device)


def _lines(files: list[str] | None) -> list[str]:
    from exposure_bias.data.archives import read_lines
    from exposure_bias.data.encoding import Text

    lines: list[str] = []
    for name in files or ["-"]:
        if name == "-":
            lines += Text.of_bytes("standard input", sys.stdin.buffer.read(), advice="Send it as UTF-8.")
        else:
            lines += read_lines(Path(name), advice="Save it as UTF-8.")
    return lines


def _sentences(files: list[str] | None) -> list[str]:
    return [line for line in _lines(files) if line.strip()]


def _pairs(inputs: str | None, files: list[str] | None) -> tuple[list[str], list[str]]:
    if inputs:
        return _lines([inputs]), _lines(files)
    pairs = [line.split("\t") for line in _sentences(files)]
    if any(len(pair) != 2 for pair in pairs):
        raise UserError("This row needs inputs. Give --inputs FILE, or an input, a tab and an output on each line.")
    return [given for given, _ in pairs], [wanted for _, wanted in pairs]


def _print(as_json: bool, texts: list[str], inputs: list[str] | None = None) -> None:
    if not as_json:
        texts = [" ".join(text.splitlines()) for text in texts]  # a pretrained model may write line breaks
    else:
        records = [({"input": inputs[at]} if inputs else {}) | {"text": text} for at, text in enumerate(texts)]
        texts = [json.dumps(records, ensure_ascii=False, indent=2)]
    for text in texts:
        print(text)
