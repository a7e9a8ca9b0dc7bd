"""Read the vectors of the vocabulary's words from a file, a download or gensim-data."""

from pathlib import Path

from exposure_bias.data import vectors
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.settings import VectorFile
from exposure_bias.data.vector_files import read_vectors
from exposure_bias.files import write_json
from exposure_bias.store.work import Work


def run(work: Work, settings: VectorFile) -> None:
    path = work.inputs["download"] / "download" if "download" in work.inputs else Path(settings.source.paths[0])
    found = read_vectors(path, Corpus.load(work.inputs["corpus"]).vocabulary, settings.encoding)
    vectors.save_found(work.folder, found.vectors)
    write_json(work.folder / "others.json", {"format": 1, "words": found.others})
