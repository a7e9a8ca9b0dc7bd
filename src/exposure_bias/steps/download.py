"""Fetch one file."""

from exposure_bias.data.download import download
from exposure_bias.steps.work import Work


def run(work: Work) -> None:
    download(work.options["address"], work.settings["sha256"], work.folder / "download")
