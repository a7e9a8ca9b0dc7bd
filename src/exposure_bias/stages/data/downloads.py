"""Fetching a file or a known corpus, or generating records."""

import hashlib
import io
import random
import reprlib
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.base.addresses import is_url
from exposure_bias.base.errors import UserError
from exposure_bias.base.files import writing
from exposure_bias.base.settings import MAX_SAMPLES
from exposure_bias.data import inflection, multi30k
from exposure_bias.data.archives import members
from exposure_bias.data.download import download
from exposure_bias.data.generated import source_class
from exposure_bias.data.records import as_json
from exposure_bias.data.settings import Download, Generating, KnownFile
from exposure_bias.store.plan import Work

LARGEST = 10**7  # bytes, which is more than any file of a known corpus has


def fetch_file(work: Work, settings: Download) -> None:
    expected = work.pinned.get(settings.address) if settings.address else settings.sha256
    found = download(settings.fetch_from, expected, work.folder / "download")
    if settings.address:
        work.fetched[settings.address] = found


def fetch_multi30k(work: Work, settings: Download) -> None:
    """A file is known by its checksum, so a copy may name and arrange the files in any way."""
    names, scratch = {checksum: name for name, checksum in multi30k.CHECKSUMS.items()}, work.folder / "part"
    found = {}
    published = {multi30k.published_name(name): checksum for name, checksum in multi30k.CHECKSUMS.items()}
    for _, content in _contents(settings.fetch_from, published, scratch):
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


def fetch_inflection(work: Work, settings: KnownFile) -> None:
    """One split, as JSON Lines. In a copy, a file is known by its checksum if we have that, and else by its name."""
    source, scratch = inflection.ADDRESS + settings.path, work.folder / "part"
    wanted = settings.sha256 or work.pinned.get(source)
    for name, content in _contents(settings.fetch_from, {settings.path: wanted}, scratch):
        checksum = hashlib.sha256(content).hexdigest()
        if checksum == wanted if wanted else Path(name).name == Path(settings.path).name:
            scratch.unlink(missing_ok=True)
            work.fetched.update({} if settings.sha256 else {source: checksum})
            return _write(inflection.records_in(content), work.folder / "download")
    raise UserError(
        f"{settings.fetch_from} lacks {settings.path} of commit {inflection.COMMIT[:7]}. Check `corpus.address`."
    )


def generate(work: Work, settings: Generating) -> None:
    """One split of a user's source, as JSON Lines. Its code may draw from Python's and NumPy's own generators too."""
    random.seed(seed := f"{settings.seed} {settings.split}")
    np.random.seed(random.getrandbits(32))
    records = iter(source_class(settings.file)().records(settings.split, random.Random(seed)))
    _write(islice(records, MAX_SAMPLES), work.folder / "download")
    if next(records, None) is not None:
        raise UserError(
            f"{settings.file} gives more than {MAX_SAMPLES:,} records for {settings.split}, which is the limit."
        )


def _write(records: Iterable[Mapping[str, Any]], path: Path) -> None:
    with writing(path) as file:
        for number, record in enumerate(records, 1):
            if not isinstance(record, Mapping):
                raise UserError(f"Record {number:,} must be a mapping, such as a dict, and is {reprlib.repr(record)}.")
            file.write(f"{as_json(dict(record))}\n".encode())


def _contents(address: str, checksums: Mapping[str, str | None], scratch: Path) -> Iterator[tuple[str, bytes]]:
    """The name and the content of these files at an address that ends in a slash, or of all in a folder or archive."""
    if is_url(address) and address.endswith("/"):
        for name, checksum in checksums.items():
            download(address + name, checksum, scratch)
            yield name, scratch.read_bytes()
    elif (folder := Path(address).expanduser()).is_dir():
        files = (file for file in folder.rglob("*") if file.is_file() and ".git" not in file.parts)
        yield from ((file.name, file.read_bytes()) for file in files if file.stat().st_size < LARGEST)
    else:
        download(address, None, scratch)
        yield from ((member.name, member.stream.read(LARGEST)) for member in members(scratch))
