"""The jobs that prepare the corpus and the vectors."""

import re
from pathlib import Path

from exposure_bias.addresses import is_url
from exposure_bias.data import locations
from exposure_bias.data.settings import (
    CorpusSettings,
    Download,
    Drawing,
    Normalizing,
    Origin,
    Reading,
    SubsetSettings,
    SubwordLearning,
    VectorFile,
    VectorSettings,
    VocabularySize,
    Word2Vec,
)
from exposure_bias.errors import UserError
from exposure_bias.files import sha256
from exposure_bias.store.plan import Job
from exposure_bias.study.naming import Namer

_GENSIM_DATA = re.compile(r"(glove|word2vec|fasttext|conceptnet)(-[a-z0-9]+)+")


def corpus_job(namer: Namer, corpus: CorpusSettings) -> Job:
    inputs = {"subset": subset_job(namer, corpus)}
    return namer.add("jobs.vocabulary", "data/corpus", "vocabulary", corpus.part(VocabularySize), inputs)


def subword_job(namer: Namer, corpus: CorpusSettings) -> Job:
    inputs = {"subset": subset_job(namer, corpus, as_written=True)}
    return namer.add("jobs.subwords", "data/corpus", "subwords", corpus.part(SubwordLearning), inputs)


def subset_job(namer: Namer, corpus: CorpusSettings, as_written: bool = False) -> Job:
    origins, downloads = {}, {}
    for part, source in corpus.source.items():
        if source in locations.KNOWN_CORPORA:
            origins[part] = Origin(name=source)
            if known := locations.KNOWN_DOWNLOADS.get(source):
                downloads[part] = _download(namer, corpus.address or known.url, corpus.sha256 or known.sha256)
        elif is_url(source):
            origins[part] = Origin(file=locations.short_name(source) or "download")
            downloads[part] = _download(namer, corpus.address or source, corpus.sha256)
        else:
            files = local_files("corpus.source", source)
            kinds = list(map(locations.kind_by_name, files.paths))
            origins[part] = files.model_copy(update={"kinds": kinds if any(kinds) else None})
    settings = SubsetSettings(
        reading=corpus.part(Reading),
        drawing=corpus.part(Drawing),
        as_written=as_written,
        source=dict(sorted(origins.items())),
    )
    return namer.add("jobs.subset", "data/subset", "subset", settings, downloads, sources=checksums_of(origins))


def vectors_job(namer: Namer, vectors: VectorSettings, corpus: Job, encoding: str | None) -> Job:
    inputs = {"corpus": corpus, "raw": _raw_vectors(namer, vectors, corpus, encoding)}
    return namer.add("jobs.normalize", "data/vectors", "vectors", vectors.part(Normalizing), inputs)


def _raw_vectors(namer: Namer, vectors: VectorSettings, corpus: Job, encoding: str | None) -> Job:
    source, inputs = vectors.source, {"corpus": corpus}
    if source == "word2vec":
        return namer.add("jobs.word2vec", "data/word2vec", "word2vec", vectors.part(Word2Vec), inputs)
    if is_url(source):
        origin, inputs["download"] = Origin(), _download(namer, source, vectors.sha256)
    elif Path(source).expanduser().is_file():
        origin = local_files("vectors.source", source, companions=".*.npy")  # gensim keeps large arrays beside its file
    elif _GENSIM_DATA.fullmatch(source):
        origin, inputs["download"] = Origin(name=source), _download(namer, locations.GENSIM_DATA + source, None)
    else:
        raise UserError(
            f"`vectors.source`: '{source}' is not a file. Also allowed: word2vec, an http(s) address, "
            "or a gensim-data name such as glove-wiki-gigaword-100."
        )
    settings = VectorFile(source=origin, encoding=encoding)
    return namer.add(
        "jobs.vector_file", "data/vector_file", "vector file", settings, inputs, sources=origin.checksums()
    )


def _download(namer: Namer, address: str, checksum: str | None) -> Job:
    settings = Download(sha256=checksum, address=None if checksum else address, fetch_from=address)
    return namer.add("jobs.download", "data/download", "download", settings, {})


def checksums_of(origins: dict[str, Origin]) -> dict[str, str]:
    return {path: checksum for origin in origins.values() for path, checksum in origin.checksums().items()}


def local_files(setting: str, source: str, companions: str | None = None) -> Origin:
    try:
        files, strays = locations.find_files(source)
        if companions:
            files += sorted(files[0].parent.glob(files[0].name + companions))
        return Origin(sha256=list(map(sha256, files)), paths=list(map(str, files)), strays=list(map(str, strays)))
    except (UserError, OSError) as error:
        raise UserError(f"`{setting}`: {error}") from error
