"""Pairs in a temporary file, with only their digests in memory. So a million of them fit, however long they are."""

import hashlib
import pickle
from array import array
from collections.abc import Iterable
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import NDArray

from exposure_bias.data.pairs import Pair

Numbers = NDArray[np.intp]  # of pairs in the store
_KEYS = np.dtype([("group", np.uint64), ("input", np.uint64), ("sides", np.uint64)])


class PairStore:
    def __init__(self, seed: int):
        self._file, self._salt = TemporaryFile(), str(seed).encode()  # noqa: SIM115
        self._starts, self._keys = array("q"), array("Q")

    def add(self, pairs: Iterable[Pair]) -> Numbers:
        first = len(self._starts)
        start = self._file.seek(0, 2)
        for pair in pairs:
            self._starts.append(start)
            start += self._file.write(pickle.dumps(tuple(pair._replace(whole=""))))
            given = self.digest(pair.input.lower())
            self._keys.extend(
                (self.digest(pair.whole) if pair.whole else given, given, self.digest(pair.input, pair.output))
            )
        return np.arange(first, len(self._starts))

    def __getitem__(self, number: int) -> Pair:
        self._file.seek(self._starts[number])
        return Pair(*pickle.load(self._file))

    def digest(self, *texts: str) -> int:
        return int.from_bytes(hashlib.blake2b("\n".join(texts).encode(), digest_size=8, key=self._salt).digest())

    def keys(self, numbers: Numbers) -> NDArray[np.void]:
        """For each pair, the digests of its `input`, of both its `sides`, and of the `group` that it must stay with."""
        return np.frombuffer(self._keys, _KEYS)[numbers]
