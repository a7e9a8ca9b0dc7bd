"""Checksummed downloads."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pooch

from exposure_bias.addresses import filled_in, is_url
from exposure_bias.data.locations import GENSIM_DATA
from exposure_bias.errors import UserError
from exposure_bias.files import copy, sha256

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
            pooch.get_logger().setLevel("WARNING")  # it would log the address, which may hold credentials
            # The checksum is compared below: pooch would fetch a file that has changed again and again.
            names = {"registry": {target.name: None}, "urls": {target.name: filled_in(address)}}
            fetcher = pooch.create(target.parent, base_url="", retry_if_failed=RETRIES, **names)
            hooks = {"response": _keep_packed} if urlsplit(address).path.endswith((".gz", ".tgz")) else {}
            headers = {"Accept-Encoding": "identity"} if hooks else {}
            downloader = pooch.HTTPDownloader(timeout=120, chunk_size=1 << 20, hooks=hooks, headers=headers)
            fetcher.fetch(target.name, downloader=downloader)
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


def _keep_packed(response: Any, **_: Any) -> None:
    """Some servers call a .gz file's own compression a Content-Encoding. Its checksum is that of the packed bytes."""
    response.raw.headers.discard("Content-Encoding")


def _from_gensim_data(name: str) -> Path:
    import gensim.downloader

    try:
        return Path(gensim.downloader.load(name, return_path=True))
    except Exception as error:  # gensim raises a bare Exception for a wrong checksum
        raise UserError(f"Could not fetch '{name}' from gensim-data: {error}") from error
