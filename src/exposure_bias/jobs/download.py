"""Fetch one file."""

from exposure_bias.data.download import download
from exposure_bias.data.settings import Download
from exposure_bias.store.work import Work


def run(work: Work, settings: Download) -> None:
    download(settings.fetch_from, settings.sha256, work.folder / "download")
