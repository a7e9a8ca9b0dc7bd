"""A file whose every line counts, blank or not: one side of parallel text, or a trained model's input."""

from pathlib import Path, PurePosixPath

from exposure_bias.data.archives import members
from exposure_bias.data.encoding import ADVICE
from exposure_bias.data.locations import is_stray
from exposure_bias.errors import UserError


def read_lines(path: Path, encoding: str | None = None, advice: str = ADVICE) -> list[str]:
    files = [
        list(member.text(str(path), advice))
        for member in members(path, encoding)
        if not (member.name and is_stray(PurePosixPath(member.name)))
    ]
    if len(files) != 1:
        raise UserError(f"{path} holds {len(files)} files. Unpack it, and name one.")
    return files[0]
