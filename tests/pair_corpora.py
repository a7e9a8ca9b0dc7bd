"""Writing pairs into the working folder, and preparing their corpus."""

import csv
import io
import json
from pathlib import Path
from types import SimpleNamespace

from texts import pairs, run_jobs

from exposure_bias.data.corpus import Corpus
from exposure_bias.data.settings import CorpusSettings
from exposure_bias.stages.data.plan import corpus_job
from exposure_bias.store.plan import Hardware
from exposure_bias.study.naming import Namer

ODD = [
    ('"Ja", sagt er, 3 < 4 & 5.', '"Yes," he says; 3 < 4 & 5.'),
    ("Wo? Hier. Gut.", "Where? It is here. That is good."),
]
CLEAN = {"train": pairs(300) + ODD, "valid": pairs(30, 1), "test": ODD[:1] + pairs(40, 2)}


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def lines(texts, end="\n"):
    return "".join(f"{text}{end}" for text in texts)


def aligned(name, split):
    return [write(f"{name}.{side}", lines(texts)) for side, texts in zip("abc", zip(*split, strict=True), strict=False)]


def prepared(source=None, **settings):
    """By default the clean files. A split that is given as pairs is written as aligned files."""
    if source is None or isinstance(source, dict):
        source = CLEAN | (source or {})
        source = {name: aligned(name, x) if isinstance(x[0], tuple) else x for name, x in source.items()}
    namer = Namer(Hardware())
    job = corpus_job(namer, CorpusSettings(task="pairs", source=source, **settings))
    return Corpus.load(run_jobs(Path(), SimpleNamespace(plan=namer.plan), job))


def seen(corpus, name):
    split = corpus.splits[name]
    return list(zip(map(corpus.input_vocabulary.text, split.inputs), map(corpus.vocabulary.text, split), strict=True))


def content_of(corpus):
    return {name: seen(corpus, name) for name in corpus.splits}, corpus.references, corpus.facts["text"]


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


def jsonl(name, records):
    return write(name, lines(map(json.dumps, records)))


def kept(corpus, name):
    """Each pair's input and references, as measures get them."""
    references = corpus.references[name]
    return [(references.inputs[at], *references.texts[at]) for at in range(len(corpus.splits[name]))]
