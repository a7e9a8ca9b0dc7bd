"""Checkpoint files: versioned, written whole or not at all, checked and loaded weights-only."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from exposure_bias.base.files import check_format, damaged, writing
from exposure_bias.store.migrations import checkpoints as migrations

FORMAT = 4


def save(path: Path, content: dict[str, Any]) -> None:
    with writing(path) as file:
        try:
            torch.save({"format": FORMAT, **content}, file)
        except RuntimeError as error:  # torch hides a full disk behind an obscure assertion
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def load(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums but never reads them
            if archive.testzip() is not None:
                raise ValueError("a checksum does not match")
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # unpickling can raise anything
        raise damaged(path, error) from error
    return migrations.current(check_format(path, content, FORMAT))
