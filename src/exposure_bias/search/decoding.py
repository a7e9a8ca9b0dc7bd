"""Ordering or translating many sentences with a system of Table 2."""

from collections import defaultdict, deque

import numpy as np

from exposure_bias.data.corpus import Sentences
from exposure_bias.models.seq2seq import SourceBatch
from exposure_bias.models.system import System
from exposure_bias.search.beam import search
from exposure_bias.search.constraints import Permutation

HYPOTHESES = 512  # decoded at once


def best_ids(system: System, sources: Sentences, width: int) -> list[list[int]]:
    outputs: list[list[int]] = [[] for _ in range(len(sources))]
    by_length, size = np.argsort(sources.lengths, kind="stable"), max(1, HYPOTHESES // width)
    for start in range(0, len(sources), size):
        indices = by_length[start : start + size]
        source = SourceBatch.of(sources, indices, system.model.device)
        constraint = Permutation(source) if system.task == "ordering" else None
        for index, found in zip(indices, search(system.model, source, width, system.raw, constraint), strict=True):
            outputs[index] = found[0].words if found else []
    return outputs


def best_texts(system: System, sources: Sentences, width: int) -> list[str]:
    return [" ".join(system.target_vocabulary.decode(ids)) for ids in best_ids(system, sources, width)]


def decode_words(system: System, lines: list[list[str]], width: int) -> list[str]:
    """In ordering, words outside the vocabulary come back as they were given, in their source order."""
    sources = Sentences.of(map(system.source_vocabulary.encode, lines))
    if system.task != "ordering":
        return [text if words else "" for words, text in zip(lines, best_texts(system, sources, width), strict=True)]
    texts = []
    for words, source, output in zip(lines, sources, best_ids(system, sources, width), strict=True):
        spellings: dict[int, deque[str]] = defaultdict(deque)
        for index, word in zip(source, words, strict=True):
            spellings[index].append(word)
        texts.append(" ".join(spellings[index].popleft() for index in output))
    return texts
