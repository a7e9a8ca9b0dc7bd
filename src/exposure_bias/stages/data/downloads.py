"""Fetching one file, or the files of a known corpus."""

import hashlib
import io
import tarfile
from collections.abc import Iterator
from pathlib import Path

from exposure_bias.base.addresses import is_url
from exposure_bias.base.errors import UserError
from exposure_bias.base.files import writing
from exposure_bias.data import multi30k
from exposure_bias.data.archives import members
from exposure_bias.data.download import download
from exposure_bias.data.settings import Download
from exposure_bias.store.plan import Work


def fetch_file(work: Work, settings: Download) -> None:
    expected = work.pinned.get(settings.address) if settings.address else settings.sha256
    found = download(settings.fetch_from, expected, work.folder / "download")
    if settings.address:
        work.fetched[settings.address] = found


LARGEST = 10**7  # bytes, which is more than any of its files has


def fetch_multi30k(work: Work, settings: Download) -> None:
    """A file is known by its checksum, so a copy may name and arrange the files in any way."""
    names, scratch = {checksum: name for name, checksum in multi30k.CHECKSUMS.items()}, work.folder / "part"
    found = {}
    for content in _contents(settings.fetch_from, scratch):
        if name := names.get(hashlib.sha256(content).hexdigest()):
            found[name] = content
    scratch.unlink(missing_ok=True)
    if missing := [multi30k.published_name(name) for name in multi30k.CHECKSUMS if name not in found]:
        raise UserError(
            f"{settings.fetch_from} has no file with the checksum of Multi30k's {missing[0]} at commit "
            f"{multi30k.COMMIT[:7]}. Check `corpus.address`."
        )
    with writing(work.folder / "download") as file, tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in sorted(found.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def _contents(address: str, scratch: Path) -> Iterator[bytes]:
    """Of the files at an address that ends in a slash, in a folder, or in an archive."""
    if is_url(address) and address.endswith("/"):
        for name, checksum in multi30k.CHECKSUMS.items():
            download(address + multi30k.published_name(name), checksum, scratch)
            yield scratch.read_bytes()
            scratch.unlink()
    elif (folder := Path(address).expanduser()).is_dir():
        files = (file for file in folder.rglob("*") if file.suffix in (".de", ".en") and file.is_file())
        yield from (file.read_bytes() for file in files if file.stat().st_size < LARGEST)
    else:
        download(address, None, scratch)
        yield from (member.stream.read(LARGEST) for member in members(scratch))
