"""Reading gensim's own format. It is a pickle, which can hold code, so none of the objects in it is really made."""

import pickle
from pathlib import Path
from typing import IO, Any

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.data.vectors import Vector


class _Inert:
    """Stands for every class and function that a pickle names, and only holds what it is given."""

    def __init__(self, *arguments: Any):
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("Inert", (_Inert,), {})  # a class of its own, since a pickle can also set a class's attributes


def read(path: Path, stream: IO[bytes]) -> list[tuple[str, Vector]]:
    """The words and vectors of a `KeyedVectors` or `Word2Vec` that gensim 4 saved."""
    try:
        model = _Unpickler(stream).load().state
        keyed, within = (model["wv"].state, "wv.") if "wv" in model else (model, "")
        if "vectors" in keyed:
            _, shape, kind, by_column, content = keyed["vectors"].state
            table = np.frombuffer(content, {"f2": "<f2", "f4": "<f4", "f8": "<f8"}[kind.arguments[0]])
            table = table.reshape(shape, order="F" if by_column else "C")
        else:  # a large array is in a file of its own
            table = np.load(f"{path}.{within}vectors.npy", mmap_mode="r", allow_pickle=False)
        return [(str(word), table[row]) for row, word in enumerate(keyed["index_to_key"]) if word is not None]
    except UserError:
        raise
    except Exception as error:  # unpickling can raise anything
        raise UserError(
            f"{path} is a pickle, but not of gensim 4's vectors, or it is cut off. Opening it with gensim would run "
            "any code in it. If you trust it, convert it:\n"
            "python -c 'import sys, gensim; m = gensim.utils.SaveLoad.load("
            """sys.argv[1]); getattr(m, "wv", m).save_word2vec_format("vectors.txt")' FILE"""
        ) from error
