"""Read the vectors of the vocabulary's words from a file, a download or gensim-data."""

from pathlib import Path

from exposure_bias.data import vectors
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.settings import Origin, VectorFile
from exposure_bias.data.vector_files import read_vectors
from exposure_bias.errors import UserError
from exposure_bias.files import write_json
from exposure_bias.store.work import Work


def run(work: Work, settings: VectorFile) -> None:
    path = work.inputs["download"] / "download" if "download" in work.inputs else _local_file(settings.source)
    found = read_vectors(path, Corpus.load(work.inputs["corpus"]).vocabulary)
    vectors.save_found(work.folder, found.vectors)
    write_json(work.folder / "others.json", {"format": 1, "words": found.others})


def _local_file(origin: Origin) -> Path:
    if origin.name is None:
        return Path(origin.paths[0])
    import gensim.downloader

    try:
        return Path(gensim.downloader.load(origin.name, return_path=True))
    except Exception as error:  # gensim raises a bare Exception for a wrong checksum
        raise UserError(f"Could not fetch '{origin.name}' from gensim-data: {error}") from error
