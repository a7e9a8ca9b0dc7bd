"""The `exposure-bias` command. Each subcommand imports what it needs, so that the others start quickly."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

from typer import Exit, Option, Typer

from exposure_bias.base.errors import UserError
from exposure_bias.base.version import VERSION
from exposure_bias.commands import model_commands, other_commands, project_commands

app = Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "terminal_width": 110},
)
for commands in (project_commands, model_commands, other_commands):
    app.add_typer(commands.app)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"exposure-bias {VERSION}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Compare ways to train text generators. The file params.yaml describes a study. Each of its rows is one training
    method, and a run is one row trained with one seed.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    gc.set_threshold(100_000)  # by default, a fifth of a short command goes into scanning the libraries' objects
    atexit.register(gc.freeze)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        if arguments[:1] == ["run"] and not {"-h", "--help"} & set(arguments):  # they are Snakemake's, and not ours
            project_commands.run(arguments[1:])
        app(arguments, prog_name="exposure-bias")
    except (UserError, OSError) as error:
        sys.exit(f"exposure-bias: {error}")
    except SystemExit as stop:
        if stop.code:
            raise
