"""The jobs that prepare a pretrained model, and the corpus and vectors that go with it."""

from pathlib import Path
from typing import NamedTuple

from exposure_bias.data.settings import CorpusSettings, Normalizing, Origin
from exposure_bias.errors import UserError
from exposure_bias.files import sha256
from exposure_bias.models.settings import ModelSettings, Pretrained, Prompting
from exposure_bias.settings import Section
from exposure_bias.store.plan import Job
from exposure_bias.study import data
from exposure_bias.study.naming import Namer


class PretrainedJobs(NamedTuple):
    model: Job
    corpus: Job
    vectors: Job


def pretrained_jobs(
    namer: Namer, settings: ModelSettings, corpus: CorpusSettings, normalizing: Normalizing
) -> PretrainedJobs:
    origin = _origin(name := str(settings.pretrained))
    fetching = Pretrained(
        source=origin,
        revision=settings.revision if origin.name else None,
        for_pairs=True if corpus.task == "pairs" else None,
        input_language=corpus.language_of_inputs if corpus.task == "pairs" else None,
        language=corpus.language if corpus.task == "pairs" else None,
        fetch_from=origin.name or str(Path(name).expanduser()),
    )
    model = namer.add("jobs.pretrained", "data/pretrained", "pretrained", fetching, {}, sources=origin.checksums())
    inputs = {"subset": data.subset_job(namer, corpus, as_written=True), "pretrained": model}
    tokens = namer.add("jobs.tokenize", "data/tokens", "tokenize", settings.part(Prompting), inputs)
    raw = namer.add("jobs.embeddings", "data/embeddings", "embeddings", Section(), {"pretrained": model})
    vectors = namer.add("jobs.normalize", "data/vectors", "vectors", normalizing, {"corpus": tokens, "raw": raw})
    return PretrainedJobs(model, tokens, vectors)


def _origin(name: str) -> Origin:
    """A folder is known by its content, and anything else is a name on the hub."""
    folder = Path(name).expanduser()
    if (folder / "config.json").is_file():
        files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
        return Origin(sha256=list(map(sha256, files)), paths=list(map(str, files)))
    if folder.exists() or name.startswith((".", "/", "~")):
        raise UserError(f"`model.pretrained`: '{name}' is not a folder with a config.json.")
    return Origin(name=name)
