"""A file whose every line counts, blank or not: one side of parallel text, or a trained model's input."""

from pathlib import Path, PurePosixPath

from exposure_bias.data.archives import members
from exposure_bias.data.encoding import Text
from exposure_bias.data.locations import is_stray
from exposure_bias.errors import UserError


def read_lines(path: Path) -> list[str]:
    files = [
        list(Text(str(path), member, advice="Save it as UTF-8."))
        for member in members(path)
        if not (member.name and is_stray(PurePosixPath(member.name)))
    ]
    if len(files) != 1:
        raise UserError(f"{path} holds {len(files)} files. Unpack it, and name one.")
    return files[0]
