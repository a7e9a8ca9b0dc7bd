"""A file whose every line counts, blank or not: one side of parallel text, or a trained model's input."""

from pathlib import Path, PurePosixPath

from exposure_bias.data.archives import members
from exposure_bias.data.encoding import Lines
from exposure_bias.data.locations import is_stray
from exposure_bias.errors import UserError


def read_lines(path: Path) -> list[str]:
    files = [
        list(Lines(str(path), chunks, "auto", advice="Save it as UTF-8."))
        for name, chunks in members(path)
        if not (name and is_stray(PurePosixPath(name)))
    ]
    if len(files) != 1:
        raise UserError(f"{path} holds {len(files)} files. Unpack it, and name one.")
    return files[0]
