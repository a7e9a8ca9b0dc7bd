"""Checksummed downloads."""

import time
from pathlib import Path
from urllib.parse import urlsplit

from exposure_bias.base.addresses import filled_in, is_url
from exposure_bias.base.errors import UserError
from exposure_bias.base.files import copy, sha256
from exposure_bias.data.locations import GENSIM_DATA

RETRIES = 3
_REMEDY = "Run the same command again, or name a mirror or a local copy in `corpus.address` or `vectors.source`."


def download(address: str, checksum: str | None, target: Path) -> str:
    """Fetch an address or a local file to `target`, and return its checksum. Only a whole, matching file stays."""
    if address.startswith("conda:"):
        from rattler import Channel

        channel, _, path = address.removeprefix("conda:").partition("/")
        address = Channel(channel).base_url + path
    try:
        if is_url(address):
            _fetch(filled_in(address), target)
        elif address.startswith(GENSIM_DATA):
            copy(_from_gensim_data(address.removeprefix(GENSIM_DATA)), target)
        else:
            copy(Path(address).expanduser(), target)
    except OSError as error:
        if error.errno is not None and error.filename is None:  # our disk, not their server
            raise
        raise UserError(f"Could not fetch {address}: {_cause(error)}. {_REMEDY}") from None
    found = sha256(target)
    if checksum is not None and found != checksum:
        target.unlink()
        raise UserError(
            f"{address} has the SHA-256 checksum {found}, not {checksum}: it was cut off or has changed. "
            f"{_REMEDY} To study the new file, set `sha256` to its checksum, or end the address in #2."
        )
    return found


def _cause(error: OSError) -> str:
    """Never the HTTP library's own words, which repeat the address with its secrets."""
    if (response := getattr(error, "response", None)) is not None and not response.ok:
        return f"the server answered {response.status_code} {response.reason}"
    return error.strerror if isinstance(error.strerror, str) else f"the connection failed ({type(error).__name__})"


def _fetch(url: str, target: Path, retries: int = RETRIES) -> None:
    import requests

    is_packed = urlsplit(url).path.endswith((".gz", ".tgz"))
    try:
        with requests.get(
            url, headers={"Accept-Encoding": "identity"} if is_packed else {}, stream=True, timeout=120
        ) as answer:
            answer.raise_for_status()
            if is_packed:  # some servers call its own compression a Content-Encoding, but the checksum is of the .gz
                answer.raw.headers.discard("Content-Encoding")
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                file.writelines(answer.iter_content(1 << 20))
    except requests.RequestException:
        target.unlink(missing_ok=True)
        if not retries:
            raise
        time.sleep(1 + RETRIES - retries)
        _fetch(url, target, retries - 1)


def _from_gensim_data(name: str) -> Path:
    import gensim.downloader

    try:
        return Path(gensim.downloader.load(name, return_path=True))
    except Exception as error:  # gensim raises a bare Exception for a wrong checksum
        raise UserError(f"Could not fetch '{name}' from gensim-data: {error}") from error
