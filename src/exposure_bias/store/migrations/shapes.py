"""A checkpoint's content with each tensor as its shape, for planning, which must not load PyTorch."""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any
from zipfile import ZipFile


class _Shapes(pickle.Unpickler):
    """It imports and runs nothing that the file names."""

    def find_class(self, module: str, name: str) -> Any:
        if name == "_rebuild_tensor_v2":
            return lambda _storage, _offset, shape, *_: shape
        return OrderedDict if name == "OrderedDict" else lambda *_: None

    def persistent_load(self, pid: Any) -> None:
        return None


def shapes_in(checkpoint: Path) -> dict[str, Any]:
    with ZipFile(checkpoint) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        with archive.open(name) as file:
            return _Shapes(file).load()
