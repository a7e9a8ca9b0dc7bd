"""The digests by which the first two releases named their code. Later releases name it by revisions, and need none.

A release's file holds the digest and the imports of each of its modules, and never changes.
"""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from exposure_bias.store.code.digests import digest_of


def code_digest(release: str, roots: Iterable[str], users: Iterable[str]) -> str:
    """Of the release's modules behind these roots, together with the digests of a user's files."""
    modules, found, waiting = _modules(release), {}, list(roots)
    while waiting:
        if (name := waiting.pop().removeprefix("exposure_bias.")) in modules and name not in found:
            found[name] = modules[name]["digest"]
            waiting += modules[name]["imports"]
    return digest_of(sorted([*found.values(), *users]))


@cache
def _modules(release: str) -> dict[str, dict[str, Any]]:
    return json.loads(Path(__file__).with_name(f"{release}.json").read_bytes())
