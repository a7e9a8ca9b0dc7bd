"""Writing files whole or not at all, and reading versioned ones."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from exposure_bias.base.errors import UserError


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only once it is complete and on disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some disk space or mend the permissions, then run the same command again."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


def copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, writing(target) as file:
        shutil.copyfileobj(original, file, 1 << 20)


def link(source: Path, target: Path) -> None:
    """Make `target` a hard link to `source`, or a copy where the file system cannot link them."""
    draft = target.with_name(f".{target.name}.{os.getpid()}.link")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.hardlink_to(source.resolve())
        draft.replace(target)
    except OSError:
        copy(source, target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, as_json(content))


def as_json(content: Any) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def read_json(path: Path, newest: int = 1) -> dict[str, Any]:
    """Read a JSON object whose `format` is at most `newest`."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(path, error) from error
    return check_format(path, content, newest)


def check_format(path: Path, content: Any, newest: int) -> dict[str, Any]:
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise damaged(path, "it has no format version")
    if content["format"] > newest:
        raise UserError(
            f"{path} has format {content['format']}, and this version reads up to {newest}. Upgrade exposure-bias."
        )
    return content


def damaged(path: Path, cause: object) -> UserError:
    return UserError(
        f"{path} is missing or damaged ({cause}). If DVC has it, run `dvc checkout --force .exposure-bias/versioned` "
        f"and then the workflow. Otherwise delete the folder {path.parent} to have it made again."
    )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
