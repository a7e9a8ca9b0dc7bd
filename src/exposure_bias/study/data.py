"""The jobs that prepare the corpus and the vectors."""

import re
from pathlib import Path

from exposure_bias.addresses import is_url
from exposure_bias.data import locations, multi30k
from exposure_bias.data.settings import (
    CorpusSettings,
    Download,
    Drawing,
    Normalizing,
    Origin,
    Pairing,
    PairSubsetSettings,
    Reading,
    Shuffling,
    SubsetSettings,
    SubwordLearning,
    VectorFile,
    VectorSettings,
    VocabularySize,
    Word2Vec,
)
from exposure_bias.data.splits import EXTRA, refuse_tests_that_validate
from exposure_bias.errors import UserError
from exposure_bias.files import sha256
from exposure_bias.store.plan import Job
from exposure_bias.study.naming import Namer

_GENSIM_DATA = re.compile(r"(glove|word2vec|fasttext|conceptnet)(-[a-z0-9]+)+")


def corpus_job(namer: Namer, corpus: CorpusSettings) -> Job:
    if corpus.task == "ordering":
        inputs = {"corpus": corpus_job(namer, corpus.model_copy(update={"task": "text"}))}
        return namer.add("jobs.ordering", "data/pairs", "word ordering", Shuffling(seed=corpus.seed), inputs)
    inputs = {"subset": subset_job(namer, corpus, as_written=corpus.subwords)}
    if corpus.subwords:
        return namer.add("jobs.subwords", "data/corpus", "subwords", corpus.part(SubwordLearning), inputs)
    return namer.add("jobs.vocabulary", "data/corpus", "vocabulary", corpus.part(VocabularySize), inputs)


def subset_job(namer: Namer, corpus: CorpusSettings, as_written: bool = False) -> Job:
    origins: dict[str, list[Origin]] = {}
    contents: dict[str, list[str]] = {}  # the checksums of each part's files, or their addresses
    downloads = {}
    for part, sources in sorted(corpus.parts.items()):
        for index, source in enumerate(sources):
            origin, download = _origin(namer, corpus, source, part)
            origins.setdefault(part, []).append(origin)
            contents.setdefault(part, []).extend(origin.sha256 or [source])
            if download:
                downloads[f"{part}/{index}" if corpus.task == "pairs" else part] = download
    checksums = {path: sha for each in origins.values() for origin in each for path, sha in origin.checksums().items()}
    refuse_tests_that_validate({part: {tuple(each)} for part, each in contents.items()})
    shared = {"reading": corpus.part(Reading), "drawing": corpus.part(Drawing), "as_written": as_written}
    has_own_tests = bool(corpus.parts.keys() - {"all"})
    shared["without_held_out"] = (corpus.deduplicate and corpus.overlap == "remove" and has_own_tests) or None
    if corpus.task == "pairs":
        of_pairs = PairSubsetSettings.model_validate(shared | {"pairing": corpus.part(Pairing), "source": origins})
        return namer.add("jobs.subset_pairs", "data/subset", "subset", of_pairs, downloads, sources=checksums)
    settings = SubsetSettings.model_validate(shared | {"source": {part: origin for part, (origin,) in origins.items()}})
    return namer.add("jobs.subset", "data/subset", "subset", settings, downloads, sources=checksums)


def _origin(namer: Namer, corpus: CorpusSettings, source: str, part: str) -> tuple[Origin, Job | None]:
    """With the job that downloads it, if any."""
    address, checksum = (corpus.address, corpus.sha256) if part == "all" else (None, None)
    if source == multi30k.NAME:
        settings = Download(sha256=None, address=None, fetch_from=address or multi30k.ADDRESS)
        return Origin(name=source), namer.add("jobs.multi30k", "data/download", "download", settings, {})
    if source in locations.KNOWN_CORPORA:
        known = locations.KNOWN_DOWNLOADS.get(source)
        return Origin(name=source), _download(namer, address or known.url, checksum or known.sha256) if known else None
    if is_url(source):
        return Origin(file=locations.short_name(source) or "download"), _download(namer, address or source, checksum)
    return _local(namer, "corpus.extra_tests" if part.startswith(EXTRA) else "corpus.source", source), None


def vectors_job(namer: Namer, vectors: VectorSettings, corpus: Job, encoding: str | None) -> Job:
    inputs = {"corpus": corpus, "raw": _raw_vectors(namer, vectors, corpus, encoding)}
    return namer.add("jobs.normalize", "data/vectors", "vectors", vectors.part(Normalizing), inputs)


def _raw_vectors(namer: Namer, vectors: VectorSettings, corpus: Job, encoding: str | None) -> Job:
    source, inputs = vectors.source, {"corpus": corpus}
    if source == "word2vec":
        return namer.add("jobs.word2vec", "data/word2vec", "word2vec", vectors.part(Word2Vec), inputs)
    if is_url(source):
        origin, inputs["download"] = Origin(), _download(namer, source, vectors.sha256)
    elif Path(source).expanduser().is_file() or source in namer.files:
        origin = _local(namer, "vectors.source", source)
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
    is_known = checksum in (known.sha256 for known in locations.KNOWN_DOWNLOADS.values())
    is_public = is_known or address.startswith(locations.GENSIM_DATA)  # any other address may need a password
    return namer.add("jobs.download", "data/download", "download", settings, {}, is_private=not is_public)


def _local(namer: Namer, setting: str, source: str) -> Origin:
    is_text = setting != "vectors.source"
    companions = None if is_text else ".*.npy"  # gensim keeps large arrays beside its file
    try:
        origin = local_files(setting, source, companions)
    except UserError:
        if not (known := namer.files.get(source)):
            raise
        return Origin(**known, paths=[source] * len(known["sha256"]))
    if is_text and any(kinds := list(map(locations.kind_by_name, origin.paths))):
        origin = origin.model_copy(update={"kinds": kinds})
    namer.files[source] = origin.identity()
    return origin


def local_files(setting: str, source: str, companions: str | None = None) -> Origin:
    try:
        files, strays = locations.find_files(source)
        if companions:
            files += sorted(files[0].parent.glob(files[0].name + companions))
        return Origin(sha256=list(map(sha256, files)), paths=list(map(str, files)), strays=list(map(str, strays)))
    except (UserError, OSError) as error:
        raise UserError(f"`{setting}`: {error}") from error
