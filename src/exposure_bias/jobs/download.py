"""Fetch one file."""

from exposure_bias.data.download import download
from exposure_bias.data.settings import Download
from exposure_bias.store.work import Work


def run(work: Work, settings: Download) -> None:
    expected = work.pinned.get(settings.address) if settings.address else settings.sha256
    found = download(settings.fetch_from, expected, work.folder / "download")
    if settings.address:
        work.fetched[settings.address] = found
