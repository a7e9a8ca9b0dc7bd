"""The `exposure-bias` command. Argument handling only: each subcommand imports what it needs."""

import argparse
import atexit
import gc
import io
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from exposure_bias import model_commands
from exposure_bias.errors import UserError
from exposure_bias.project import commands as project
from exposure_bias.project.template import PRESETS
from exposure_bias.version import VERSION

Options = argparse.Namespace
AddArgument = Callable[..., Any]
AddCommand = Callable[[str, str, Callable[[Options], None] | None], AddArgument]


def main(arguments: Sequence[str] | None = None) -> None:
    gc.set_threshold(100_000)  # by default, a fifth of a short command goes into scanning the libraries' objects
    atexit.register(gc.freeze)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    parser, commands = _parser()
    try:
        if not arguments or arguments[0] not in commands:
            parser.parse_args(arguments)
        if arguments[0] == "run" and not {"-h", "--help"} & set(arguments):
            project.run(arguments[1:])
        options = commands[arguments[0]].parse_intermixed_args(arguments[1:])
        options.act(options)
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        sys.exit(f"exposure-bias: {error}")


def _parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="exposure-bias",
        description="Compare ways to train text generators. The file params.yaml describes a study. Each of its rows "
        "is one training method, and a run is one row trained with one seed.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, about: str, act: Callable[[Options], None] | None) -> AddArgument:
        sub = commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")
        sub.set_defaults(act=act)
        return sub.add_argument

    _add_project_commands(command)
    _add_model_commands(command)
    _add_compare_command(command)
    _add_speed_commands(command)

    add = command("job", "run a single job of the last workflow; the workflow's rules call this", _job)
    add("folder", help="the folder that the job writes, such as runs/likelihood-det-seed1-0123456789ab")
    add("--log", type=Path, help="also write the job's messages to this file")
    add("--gpus", default="", help="the ids of the GPUs that the job may choose from, separated by commas")
    return parser, dict(commands.choices)


def _add_project_commands(command: AddCommand) -> None:
    add = command("init", "create a new project", lambda options: project.init(options.folder, options.preset))
    add("folder", type=Path, help="where to create it; no existing file is overwritten")
    add("--preset", choices=list(PRESETS), default="sample", help="the study to start from (default: sample)")

    add = command("run", "run the workflow on all cores, and pass any flags on to Snakemake", None)
    add(
        "target",
        nargs="?",
        help="what to make: all (the default), table1, figure4, comparisons, generation, continuations, table2, "
        "oracle or tune",
    )

    add = command(
        "preview",
        "show how the corpus would be read, without training anything",
        lambda options: project.preview(options.source, options.count, options.all),
    )
    add("source", nargs="?", help="a file, folder or glob to read instead of `corpus.source`")
    add("-n", "--count", type=int, default=10, help="how many sentences to show (default: 10)")
    add("--all", action="store_true", help="read the whole corpus instead of its first 20,000 sentences")

    add = command(
        "try",
        "run a few training steps of one row here and now, and store no run",
        lambda options: project.try_row(options.row, options.steps, options.device),
    )
    add("row", help="a row's key or label")
    add("--steps", type=int, default=5, help="how many steps to run (default: 5)")
    add("--device", choices=["auto", "cpu", "cuda"], help="where to compute (default: `training.device`)")

    command("status", "show the workflow's progress, and Table 1 for the runs so far", lambda _: project.status())

    add = command(
        "keep",
        "keep the trained runs after a change of code, instead of training them again",
        lambda options: project.keep(options.rows),
    )
    add(
        "rows",
        nargs="*",
        help="the keys or labels of the rows to keep (default: all rows), and a run's folder to choose among several",
    )

    command("use-best", "write each row's best point of `tune` into params.yaml", lambda _: project.use_best())

    command("pull", "after `git pull`, fetch a co-author's runs and keep your own", lambda _: project.pull())

    add = command("export", "write the tables, figures, appendix and scores for an anonymous submission", _export)
    add("folder", type=Path, help="where to write them: a new or empty folder, or an earlier export")
    add("--with-text", action="store_true", help="include the tables and files that quote the corpus or the models")
    add("--with-names", action="store_true", help="leave your name where it stands, as for the final version")

    command("upgrade", "update a project that an earlier version made, and keep its runs", lambda _: project.upgrade())

    add = command(
        "prune",
        "list the runs and data that params.yaml no longer uses",
        lambda options: project.prune(options.delete),
    )
    add("--delete", action="store_true", help="delete them as well")


def _add_model_commands(command: AddCommand) -> None:
    def model_command(name: str, about: str, act: Callable[[Options], None], files: bool) -> AddArgument:
        add = command(name, about, act)
        add("model", help="a row's key or label, or the folder of a run")
        if files:
            add("files", nargs="*", default=["-"], help="files with one sentence per line (default: standard input)")
        add("--run-seed", type=int, help="use the run that was trained with this seed (default: the first seed)")
        add("--device", choices=["cpu", "cuda", "auto"], default="cpu", help="where to compute (default: cpu)")
        add("--json", action="store_true", help="print the results as a JSON list")
        if name != "decode":
            add("--seed", type=int, default=0, help="the seed of this command's random draws (default: 0)")
        return add

    greedy = "the sampling temperature (default: 0, which always takes the most likely word)"

    add = model_command("sample", "generate sentences from a trained row", model_commands.sample, files=False)
    add("-n", "--count", type=int, default=10, help="how many sentences to generate (default: 10)")
    add("--temperature", type=float, default=1.0, help="0 always takes the most likely word (default: 1)")
    add("--top-k", type=int, help="sample only from this many of the most likely words")
    add("--top-p", type=float, help="sample only from the most likely words that together have this probability")
    add("--prefix", default="", help="the words that each sentence starts with")
    add("--input", help="for a row that was trained on pairs, the input that the sentences are outputs for")
    add("--max-tokens", type=int, help="the most tokens after the prefix (default: twice `corpus.max_tokens`)")

    add = model_command(
        "score", "print each sentence's negative log-likelihood and perplexity", model_commands.score, files=True
    )
    add(
        "--inputs",
        help="on pairs, a file with each sentence's input (default: each line is an input, a tab and an output)",
    )
    add("--samples", type=int, default=50, help="the number of importance samples, for a VAE (default: 50)")

    add = model_command(
        "reconstruct", "encode sentences with a VAE, and decode them", model_commands.reconstruct, files=True
    )
    add("--temperature", type=float, default=0.0, help=greedy)

    add = model_command(
        "interpolate", "decode the codes that lie between two sentences", model_commands.interpolate, files=True
    )
    add("--steps", type=int, default=5, help="how many sentences to print, including both ends (default: 5)")
    add("--temperature", type=float, default=0.0, help=greedy)

    add = model_command(
        "decode", "print the best output for each input, such as its translation", model_commands.decode, files=True
    )
    add("--beam", type=int, default=5, help="the width of the beam (default: 5)")
    add(
        "--length-penalty",
        type=float,
        help="0 ranks by log-probability, and 1 by its mean (default: the study's first)",
    )
    add("--max-tokens", type=int, help="the most tokens of an output (default: at least twice `corpus.max_tokens`)")

    add = command(
        "convert", "write a trained Transformer as a folder that `from_pretrained` opens", model_commands.convert
    )
    add("model", help="a row's key or label, or the folder of a run")
    add("folder", type=Path, help="where to write it, which must be new or empty")
    add("--run-seed", type=int, help="use the run that was trained with this seed (default: the first seed)")


def _add_compare_command(command: AddCommand) -> None:
    add = command("compare", "give verdicts on outputs or scores from any toolkit; it needs no project", _compare)
    add(
        "files",
        nargs="+",
        help="a table with the columns row, seed, item and value; or the systems, each as a file of outputs or as "
        "NAME=FILES with a file for each seed, such as base=base.*.txt or base=a.txt,b.txt",
    )
    add("-r", "--references", action="append", metavar="FILE", help="the outputs' references; repeat it for several")
    add("--baseline", help="the row or system that the others are compared with (default: the first)")
    add("--effect", type=float, help="the least difference that matters (default: 0.5 for BLEU and chrF)")
    add("--output", type=Path, metavar="FOLDER", help="also write compare.md, .csv, .pdf and LaTeX tables there")
    add("--width", default="neurips", help="the figure's: acl, acl-wide, neurips (the default) or a number of points")
    add("--higher-is-better", action="store_true", help="for a table of scores (default: lower is better)")
    add("--language", default="en", help="that of the references, which picks BLEU's tokeniser (default: en)")
    add("--lowercase", action="store_true", help="ignore case")
    add("--tokenized", action="store_true", help="the files are tokenised, and BLEU leaves them so")
    add("--no-alignment-check", dest="check_alignment", action="store_false", help="accept files that look shifted")


def _add_speed_commands(command: AddCommand) -> None:
    add = command("bench", "time each method's training step on a model with 40,000 words and 256 units", _bench)
    add("--corpus", help="use this text, or a project's data/vectors-* folder, instead of synthetic words")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto", help="where to compute (default: auto)")
    add("--precision", choices=["auto", "float32", "bfloat16"], default="auto", help="as `training.precision`")
    add("--threads", type=int, default=2, help="the number of CPU threads (default: 2)")
    add("--rounds", type=int, default=12, help="how many steps to time for each method (default: 12)")
    add("--train", type=int, metavar="STEPS", help="instead, train each method for this many steps and print its NLL")
    add("--pretrained", metavar="MODEL", help="instead, time a likelihood step on this model against a plain loop")
    add(
        "--pairs",
        nargs="?",
        const="",
        metavar="PROJECT",
        help="instead, time translation against its peers: the first row of this project, or of the translation preset",
    )
    add("--toolkit", type=Path, metavar="PYTHON", help="with --pairs, also time Eole and CTranslate2 in this Python")
    add("--json", action="store_true", help="print the results as JSON")

    add = command("gpu-check", "check that training on this GPU agrees with the CPU, and time it", _gpu_check)
    add("--device", choices=["cuda", "cpu"], default="cuda", help="the device to check (default: cuda)")
    add("--steps", type=int, default=200, help="how many steps to train each method for (default: 200)")
    add("--jobs", type=int, default=4, help="how many jobs to time together on the device (default: 4)")


def _compare(options: Options) -> None:
    from exposure_bias.comparing import command

    print(command.run(command.Options(**{name: value for name, value in vars(options).items() if name != "act"})))


def _export(options: Options) -> None:
    from exposure_bias.exporting.command import export

    for line in export(options.folder, options.with_text, options.with_names):
        print(line)


def _bench(options: Options) -> None:
    from exposure_bias.bench import command

    if min(options.threads, options.rounds) < 1 or (options.train is not None and options.train < 1):
        raise UserError("--threads, --rounds and --train must be at least 1.")
    if options.toolkit and options.pairs is None:
        raise UserError("--toolkit needs --pairs.")
    result = command.run(
        options.corpus,
        options.device,
        options.precision,
        options.threads,
        options.rounds,
        options.train,
        options.pretrained,
        options.pairs,
        options.toolkit,
    )
    print(json.dumps(result, indent=2) if options.json else command.table(result))


def _gpu_check(options: Options) -> None:
    from exposure_bias.bench import gpu_check
    from exposure_bias.store.runner import start_logging

    if options.steps < 20 or not 1 <= options.jobs <= 64:
        raise UserError("--steps must be at least 20, and --jobs between 1 and 64.")
    start_logging()
    timed = min(gpu_check.Check.timed, options.steps // 5)
    for line in gpu_check.report(gpu_check.Check(options.device, options.steps, options.jobs, timed=timed)):
        print(line, flush=True)


def _job(options: Options) -> None:
    from exposure_bias.store.runner import run_frozen

    run_frozen(options.folder, options.log, options.gpus.split(",") if options.gpus else [])
