"""The `exposure-bias` command. Argument handling only: each subcommand imports what it needs."""

import argparse
import sys
from pathlib import Path

from exposure_bias.errors import UserError


def main() -> None:
    parser = argparse.ArgumentParser(prog="exposure-bias")
    job = parser.add_subparsers(required=True).add_parser("job")
    job.add_argument("folder")
    job.add_argument("--log", type=Path)
    job.add_argument("--gpus", default="")
    arguments = parser.parse_args()
    from exposure_bias.workflow.runner import run_job

    try:
        run_job(arguments.folder, arguments.log, arguments.gpus.split(",") if arguments.gpus else [])
    except UserError as error:
        sys.exit(f"exposure-bias: {error}")
