"""The jobs that prepare the corpus, the word vectors and pretrained models."""

import re
from pathlib import Path

from exposure_bias.base.addresses import is_url
from exposure_bias.base.errors import UserError
from exposure_bias.base.files import sha256
from exposure_bias.base.settings import Section
from exposure_bias.data import inflection, locations, multi30k
from exposure_bias.data.generated import source_class
from exposure_bias.data.settings import (
    CharacterSet,
    CorpusSettings,
    Download,
    Drawing,
    Generating,
    KnownFile,
    Normalizing,
    Origin,
    Pairing,
    PairSubsetSettings,
    ReadSettings,
    Shuffling,
    SubsetSettings,
    SubwordLearning,
    VectorFile,
    VectorSettings,
    VocabularySize,
    Word2Vec,
)
from exposure_bias.data.splits import EXTRA, SPLITS, refuse_tests_that_validate
from exposure_bias.modeling.models.settings import ModelSettings, Pretrained, Prompting
from exposure_bias.store.code.digests import Root
from exposure_bias.store.plan import Job
from exposure_bias.study.naming import JobKind, Namer
from exposure_bias.study.user_files import checksums, local_files

DOWNLOAD = JobKind("jobs.download", "stages.data.downloads:fetch_file", "data/download", "download")
MULTI30K = JobKind("jobs.multi30k", "stages.data.downloads:fetch_multi30k", "data/download", "download")
INFLECTION = JobKind("jobs.inflection", "stages.data.downloads:fetch_inflection", "data/download", "download")
GENERATE = JobKind("jobs.records", "stages.data.downloads:generate", "data/download", "generate records")
SUBSET = JobKind("jobs.subset", "stages.data.subsets:of_text", "data/subset", "subset", revision=2)
SUBSET_PAIRS = JobKind("jobs.subset_pairs", "stages.data.subsets:of_pairs", "data/subset", "subset", revision=3)
VOCABULARY = JobKind("jobs.vocabulary", "stages.data.vocabularies:of_words", "data/corpus", "vocabulary", unread=())
SUBWORDS = JobKind("jobs.subwords", "stages.data.vocabularies:of_subwords", "data/corpus", "subwords", unread=())
CHARACTERS = JobKind(
    "jobs.characters", "stages.data.vocabularies:of_characters", "data/corpus", "characters", unread=()
)
ORDERING = JobKind("jobs.ordering", "stages.data.vocabularies:for_ordering", "data/pairs", "word ordering", unread=())
WORD2VEC = JobKind("jobs.word2vec", "stages.data.word_vectors:word2vec", "data/word2vec", "word2vec")
VECTOR_FILE = JobKind(
    "jobs.vector_file", "stages.data.word_vectors:from_file", "data/vector_file", "vector file", revision=2
)
NORMALIZE = JobKind("jobs.normalize", "stages.data.word_vectors:normalize", "data/vectors", "vectors")
PRETRAINED = JobKind("jobs.pretrained", "stages.data.models:fetch", "data/pretrained", "pretrained", revision=2)
EMBEDDINGS = JobKind("jobs.embeddings", "stages.data.models:embeddings", "data/embeddings", "embeddings")
TOKENIZE = JobKind("jobs.tokenize", "stages.data.tokenize:run", "data/tokens", "tokenize", unread=())

_GENSIM_DATA = re.compile(r"(glove|word2vec|fasttext|conceptnet)(-[a-z0-9]+)+")


def corpus_job(namer: Namer, corpus: CorpusSettings) -> Job:
    if corpus.task == "ordering":
        inputs = {"corpus": corpus_job(namer, corpus.model_copy(update={"task": "text"}))}
        return namer.add(ORDERING, Shuffling(seed=corpus.seed), inputs)
    inputs = {"subset": subset_job(namer, corpus, as_written=bool(corpus.subwords or corpus.characters))}
    if corpus.characters:
        tags = inflection.TAGS if corpus.is_inflection else None
        return namer.add(CHARACTERS, CharacterSet(vocabulary=corpus.vocabulary, tags=tags), inputs)
    if corpus.subwords:
        return namer.add(SUBWORDS, corpus.part(SubwordLearning), inputs)
    return namer.add(VOCABULARY, corpus.part(VocabularySize), inputs)


def subset_job(namer: Namer, corpus: CorpusSettings, as_written: bool = False) -> Job:
    origins: dict[str, list[Origin]] = {}
    contents: dict[str, list[str]] = {}  # the checksums of each part's files, or their addresses
    made = _made_splits(namer, corpus)
    downloads = {f"{part}/0": job for part, job in made.items()}
    for part in made:
        origins[part] = [
            Origin(file=f"{locations.short_name(corpus.file or corpus.name)} ({part.removeprefix(EXTRA)})")
        ]
    for part, sources in sorted(corpus.parts.items()):
        if made and part == "all":
            continue
        for index, source in enumerate(sources):
            origin, download = _origin(namer, corpus, source, part)
            origins.setdefault(part, []).append(origin)
            contents.setdefault(part, []).extend(origin.sha256 or [source])
            if download:
                downloads[f"{part}/{index}" if corpus.task == "pairs" else part] = download
    read = {path: sha for each in origins.values() for origin in each for path, sha in origin.checksums().items()}
    refuse_tests_that_validate({part: {tuple(each)} for part, each in contents.items()})
    shared = {"reading": corpus.part(ReadSettings), "drawing": corpus.part(Drawing), "as_written": as_written}
    has_own_tests = bool(origins.keys() - {"all"})
    shared["without_held_out"] = (corpus.deduplicate and corpus.overlap == "remove" and has_own_tests) or None
    if corpus.task == "pairs":
        pairing = corpus.part(Pairing).overridden({"check_alignment": False} if made else {})
        of_pairs = PairSubsetSettings.model_validate(
            shared | {"pairing": pairing, "characters": corpus.characters, "source": origins}
        )
        return namer.add(SUBSET_PAIRS, of_pairs, downloads, sources=read)
    settings = SubsetSettings.model_validate(shared | {"source": {part: origin for part, (origin,) in origins.items()}})
    return namer.add(SUBSET, settings, downloads, sources=read)


def _made_splits(namer: Namer, corpus: CorpusSettings) -> dict[str, Job]:
    """By part, for a source that brings its own splits as records."""
    if corpus.is_inflection:
        files, address = inflection.files(corpus.language, corpus.size or "low"), corpus.address or inflection.ADDRESS
        settings = {part: KnownFile(path=path, sha256=sha, fetch_from=address) for part, (path, sha) in files.items()}
        return {part: namer.add(INFLECTION, each, {}) for part, each in settings.items()}
    if not (file := corpus.file):
        return {}
    source = source_class(file)
    parts, read = (
        {name: name for name in SPLITS} | {EXTRA + name: name for name in source.extra_tests},
        checksums(source),
    )
    return {
        part: namer.add(
            GENERATE,
            Generating(file=file, split=name, seed=corpus.seed),
            {},
            more_code=[Root.of_file(file)],
            read_by_code=read,
            is_private=True,
        )
        for part, name in parts.items()
    }


def _origin(namer: Namer, corpus: CorpusSettings, source: str, part: str) -> tuple[Origin, Job | None]:
    """With the job that downloads it, if any."""
    address, checksum = (corpus.address, corpus.sha256) if part == "all" else (None, None)
    if source == multi30k.NAME:
        settings = Download(sha256=None, address=None, fetch_from=address or multi30k.ADDRESS)
        return Origin(name=source), namer.add(MULTI30K, settings, {})
    if source in locations.KNOWN_CORPORA:
        known = locations.KNOWN_DOWNLOADS.get(source)
        return Origin(name=source), _download(namer, address or known.url, checksum or known.sha256) if known else None
    if is_url(source):
        return Origin(file=locations.short_name(source) or "download"), _download(namer, address or source, checksum)
    return _local(namer, "corpus.extra_tests" if part.startswith(EXTRA) else "corpus.source", source), None


def vectors_job(namer: Namer, vectors: VectorSettings, corpus: Job, encoding: str | None) -> Job:
    inputs = {"corpus": corpus, "raw": _raw_vectors(namer, vectors, corpus, encoding)}
    return namer.add(NORMALIZE, vectors.part(Normalizing), inputs)


def _raw_vectors(namer: Namer, vectors: VectorSettings, corpus: Job, encoding: str | None) -> Job:
    source, inputs = vectors.source, {"corpus": corpus}
    if source == "word2vec":
        return namer.add(WORD2VEC, vectors.part(Word2Vec), inputs)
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
    return namer.add(VECTOR_FILE, settings, inputs, sources=origin.checksums())


def _download(namer: Namer, address: str, checksum: str | None) -> Job:
    settings = Download(sha256=checksum, address=None if checksum else address, fetch_from=address)
    is_known = checksum in (known.sha256 for known in locations.KNOWN_DOWNLOADS.values())
    is_public = is_known or address.startswith(locations.GENSIM_DATA)  # any other address may need a password
    return namer.add(DOWNLOAD, settings, {}, is_private=not is_public)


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


def pretrained_jobs(
    namer: Namer, settings: ModelSettings, corpus: CorpusSettings, normalizing: Normalizing
) -> dict[str, Job]:
    """The model, and the corpus and the vectors that go with it, by their roles in a run."""
    origin = _origin_of_model(name := str(settings.pretrained))
    fetching = Pretrained(
        source=origin,
        revision=settings.revision if origin.name else None,
        for_pairs=True if corpus.task == "pairs" else None,
        input_language=corpus.language_of_inputs if corpus.task == "pairs" else None,
        language=corpus.language if corpus.task == "pairs" else None,
        fetch_from=origin.name or str(Path(name).expanduser()),
    )
    model = namer.add(PRETRAINED, fetching, {}, sources=origin.checksums())
    inputs = {"subset": subset_job(namer, corpus, as_written=True), "pretrained": model}
    tokens = namer.add(TOKENIZE, settings.part(Prompting), inputs)
    raw = namer.add(EMBEDDINGS, Section(), {"pretrained": model})
    vectors = namer.add(NORMALIZE, normalizing, {"corpus": tokens, "raw": raw})
    return {"corpus": tokens, "pretrained": model, "vectors": vectors}


def _origin_of_model(name: str) -> Origin:
    """A folder is known by its content, and anything else is a name on the hub."""
    folder = Path(name).expanduser()
    if (folder / "config.json").is_file():
        files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
        return Origin(sha256=list(map(sha256, files)), paths=list(map(str, files)))
    if folder.exists() or name.startswith((".", "/", "~")):
        raise UserError(f"`model.pretrained`: '{name}' is not a folder with a config.json.")
    return Origin(name=name)
