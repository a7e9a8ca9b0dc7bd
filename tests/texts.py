"""Made-up text, and running single steps on it."""

import io
import random
import shutil
import tarfile
import textwrap
from pathlib import Path

from nltk.tokenize import NLTKWordTokenizer

from exposure_bias.data.corpus import Corpus
from exposure_bias.data.reader import Reader
from exposure_bias.data.settings import ReadSettings
from exposure_bias.modeling.measures.registry import BUILT_IN, USUAL
from exposure_bias.modeling.measures.scoring import with_references
from exposure_bias.project.params import load_settings
from exposure_bias.stages.questions import Settings, Study
from exposure_bias.store import runner
from exposure_bias.store.plan import Work

ROOT = Path(__file__).parents[1]

_WHO = ["The pilot", "My neighbour", "A naïve clerk", "Mr. Ashby", "The café's owner", "Nobody"]
_DID = ["painted", "didn't mend", "carried", "forgot", "sold", "could not find"]
_WHAT = ["the gate", "a lantern", "her old map", "the blue kettle", "two ladders", "the résumé"]
_WHEN = ["at dawn", "in March", "before the storm", "again", "after a long, quiet week", "for nothing"]


def sentences(count, seed=0):
    pick = random.Random(seed).choice
    forms = ["{} {} {} {}.", "{} {} {} {}.", "{} {} {} {}!", '"{} {} {} {}," said Ann.']
    return [pick(forms).format(*map(pick, (_WHO, _DID, _WHAT, _WHEN))) for _ in range(count)]


def pairs(count, seed=0):
    """A toy translation: each word is spelled backwards, and the first comes last."""
    pick = random.Random(seed)
    words = [
        "pilot",
        "neighbour",
        "clerk",
        "owner",
        "painted",
        "carried",
        "forgot",
        "sold",
        "gate",
        "lantern",
        "map",
        "kettle",
        "ladder",
        "storm",
        "week",
    ]
    outputs = [pick.choices(words, k=pick.randint(2, 9)) for _ in range(count)]
    inputs = [[word[::-1] for word in (*line[1:], line[0])] for line in outputs]
    return [tuple(f"{' '.join(side).capitalize()}." for side in pair) for pair in zip(inputs, outputs, strict=True)]


def write_pairs(folder, **sizes):
    """As aligned files. Returns `corpus.source`."""
    for seed, (name, size) in enumerate(sizes.items()):
        for side, lines in zip(("de", "en"), zip(*pairs(size, seed), strict=True), strict=True):
            (folder / f"{name}.{side}").write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return {name: [str(folder / f"{name}.{side}") for side in ("de", "en")] for name in sizes}


def paragraphs(lines):
    return [" ".join(lines[start : start + 6]) for start in range(0, len(lines), 6)]


def prose(lines):
    return "\n\n".join(textwrap.fill(paragraph, 70) for paragraph in paragraphs(lines)) + "\n"


def tiny_settings(**sections):
    content = load_settings(ROOT / "workflow/presets/tiny.yaml").model_dump(exclude={"corpus": {"source"}})
    content["corpus"]["source"] = "lee"
    for name, changes in sections.items():
        content[name] = content[name] | changes if isinstance(changes, dict) and name != "tune" else changes
    return Settings.model_validate(content)


def run_jobs(folder, study, last):
    """Call the jobs behind `last` in this process, as the plan describes them."""
    for job in study.plan.needed_by(last):
        shutil.rmtree(folder / job.folder, ignore_errors=True)
        runner.call(job, Work(folder / job.folder, {name: folder / other for name, other in job.inputs.items()}))
    return folder / last.folder


def prepare(folder, **changes):
    study = Study(tiny_settings(corpus={"sentences": None, "max_tokens": 30} | changes))
    return Corpus.load(run_jobs(folder, study, study.corpus(study.settings.corpus)))


def planned(settings):
    """A study with all its jobs named."""
    study = Study(settings)
    assert study.plan_everything() == {}
    return study


def text_of(prepared):
    return {
        name: [" ".join(prepared.vocabulary.decode(ids)) for ids in split] for name, split in prepared.splits.items()
    }


def read(folder, content, name="text", **how):
    """The words of each sentence in a file with this content."""
    return read_with_facts(folder, content, name, **how)[0]


def read_with_facts(folder, content, name="text", **how):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    reader = Reader(ReadSettings(**how))
    return [sentence.words for sentence in reader.files({name: folder / name})], reader.read[0]


def tokenised(lines):
    return [[word.lower() for word in NLTKWordTokenizer().tokenize(line)] for line in lines]


def tarred(files, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, content in files.items():
            item = tarfile.TarInfo(name)
            item.size = len(content)
            tar.addfile(item, io.BytesIO(content))
    return buffer.getvalue()


def generated_for(references, texts):
    return with_references([{"text": text, "tokens": [], "item": at} for at, text in enumerate(texts)], references)


def usual_scores(references, texts):
    """Of outputs for the first pairs, with BLEU's and chrF's signatures."""
    generated = generated_for(references, texts)
    values = {name: BUILT_IN[name]().of_corpus(generated).value for name in USUAL}
    return values | {f"{name}_signature": BUILT_IN[name]().signature(generated) for name in ("bleu", "chrf")}
