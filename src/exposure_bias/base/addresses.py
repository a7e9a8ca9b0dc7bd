"""Addresses on the web. None that we store or print holds a secret."""

import os
import re
from urllib.parse import quote, urlsplit

from exposure_bias.base.errors import UserError

# Only variables of this prefix are filled in, so a colleague's params.yaml cannot send any other to a server.
_VARIABLE = re.compile(r"\$(EXPOSURE_BIAS_\w+)")
_SECRET_NAME = re.compile(r"token|key|secret|pass|pwd|sig$|signature|credential|auth(?!or)|authoriz|session|jwt", re.I)


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def refuse_secrets(address: str) -> None:
    parts = urlsplit(address)
    if "@" in parts.netloc:
        raise ValueError(
            "holds a user name or password, but params.yaml is committed and DVC copies it. Remove them from the "
            f"address, and add this line to ~/.netrc: machine {parts.hostname} login USER password PASSWORD"
        )
    for name, _, value in (pair.partition("=") for pair in parts.query.split("&")):
        if _SECRET_NAME.search(name) and not _VARIABLE.fullmatch(value):
            raise ValueError(
                f"holds a secret in its query, but params.yaml is committed and DVC copies it. Write "
                f"{name}=$EXPOSURE_BIAS_TOKEN, and set that environment variable, or any other of that prefix"
            )


def without_secrets(address: str) -> str:
    """Without its user, password and secret parameters."""
    if not is_url(address):
        return address
    parts = urlsplit(address)
    query = "&".join(pair for pair in parts.query.split("&") if not _SECRET_NAME.search(pair.partition("=")[0]))
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl()


def filled_in(address: str) -> str:
    """With the values of its variables. Use it for the request alone."""
    for name in _VARIABLE.findall(address):
        if name not in os.environ:
            raise UserError(f"The address {address} needs the environment variable {name}, which is not set.")
    return _VARIABLE.sub(lambda found: quote(os.environ[found[1]], safe="%"), address)
