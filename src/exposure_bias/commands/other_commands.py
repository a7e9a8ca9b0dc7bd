"""The commands that need no project, and the one that the rules call."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from exposure_bias.base.errors import UserError

app = Typer()
_SYSTEMS = (
    "A table with the columns row, seed, item and value; or the systems, each as a file of outputs or as NAME=FILES "
    "with a file for each seed, such as base=base.*.txt or base=a.txt,b.txt."
)


@app.command()
def compare(
    files: Annotated[list[str], Argument(help=_SYSTEMS)],
    references: Annotated[list[str] | None, Option("-r", "--references", help="Repeat it for several.")] = None,
    baseline: Annotated[str | None, Option(help="What the others are compared with. By default the first.")] = None,
    effect: Annotated[float | None, Option(help="The least difference that matters; by default 0.5 BLEU.")] = None,
    output: Annotated[Path | None, Option(help="Also write compare.md, .csv, .pdf and LaTeX to this folder.")] = None,
    width: Annotated[str, Option(help="The figure's: acl, acl-wide, neurips or a number of points.")] = "neurips",
    higher_is_better: Annotated[bool, Option("--higher-is-better", help="For a table of scores.")] = False,
    language: Annotated[str, Option(help="That of the references, which picks BLEU's tokeniser.")] = "en",
    lowercase: Annotated[bool, Option("--lowercase", help="Ignore case.")] = False,
    tokenized: Annotated[bool, Option("--tokenized", help="The files are tokenised, and BLEU leaves them so.")] = False,
    unchecked: Annotated[bool, Option("--no-alignment-check", help="Accept files that look shifted.")] = False,
) -> None:
    """Give verdicts on outputs or scores from any toolkit. It needs no project."""
    from exposure_bias.commands.compare.command import Options, run

    print(
        run(
            Options(
                files,
                references,
                baseline,
                effect,
                output,
                width,
                higher_is_better,
                language,
                lowercase,
                tokenized,
                not unchecked,
            )
        )
    )


@app.command()
def bench(
    project: Annotated[str, Argument(help="With --pairs. By default it is made from the translation preset.")] = "",
    corpus: Annotated[str | None, Option(help="This text, or a data/vectors-* folder, for synthetic words.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to compute.")] = "auto",
    precision: Annotated[Literal["auto", "float32", "bfloat16"], Option(help="As `training.precision`.")] = "auto",
    threads: Annotated[int, Option(min=1, help="The number of CPU threads.")] = 2,
    rounds: Annotated[int, Option(min=1, help="How many steps to time for each method.")] = 12,
    train: Annotated[int | None, Option(min=1, help="Instead, train so many steps and print the NLLs.")] = None,
    pretrained: Annotated[str | None, Option(help="Instead, time this model's step against a plain loop.")] = None,
    pairs: Annotated[bool, Option("--pairs", help="Instead, time a project's first row against its peers.")] = False,
    toolkit: Annotated[Path | None, Option(help="A Python with TRL for --pretrained, or Eole for --pairs.")] = None,
    words: Annotated[int, Option(min=10, max=800, help="Against TRL, the most words in an answer.")] = 200,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Time each method's training step on a model with 40,000 words and 256 units."""
    from exposure_bias.commands.bench import command

    if project and not pairs:
        raise UserError("A project needs --pairs.")
    if toolkit and not (pairs or pretrained):
        raise UserError("--toolkit needs --pairs or --pretrained.")
    result = command.run(
        corpus, device, precision, threads, rounds, train, pretrained, project if pairs else None, toolkit, words
    )
    print(json.dumps(result, indent=2) if as_json else command.table(result))


@app.command()
def gpu_check(
    device: Annotated[Literal["cuda", "cpu"], Option(help="The device to check.")] = "cuda",
    steps: Annotated[int, Option(min=20, help="How many steps to train each method for.")] = 200,
    jobs: Annotated[int, Option(min=1, max=64, help="How many jobs to time together on the device.")] = 4,
) -> None:
    """Check that training on this GPU agrees with the CPU, and time it."""
    from exposure_bias.commands.bench.gpu_check import Check, report
    from exposure_bias.store.runner import start_logging

    start_logging()
    for line in report(Check(device, steps, jobs, timed=min(Check.timed, steps // 5))):
        print(line, flush=True)


@app.command()
def job(
    folder: Annotated[str, Argument(help="The one that it writes, such as runs/likelihood-det-seed1-0123456789ab.")],
    log: Annotated[Path | None, Option(help="Also write the job's messages to this file.")] = None,
    gpus: Annotated[str, Option(help="The ids of the GPUs that it may choose from, separated by commas.")] = "",
) -> None:
    """Run a single job of the last workflow. The rules call this."""
    from exposure_bias.store.runner import run_frozen

    run_frozen(folder, log, gpus.split(",") if gpus else [])
