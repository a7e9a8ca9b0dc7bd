"""Made-up text, and running single steps on it."""

import io
import random
import tarfile
import textwrap
from pathlib import Path

from exposure_bias.config import load_settings
from exposure_bias.data.corpus import Corpus
from exposure_bias.plan import Experiment
from exposure_bias.settings import Settings
from exposure_bias.steps import corpus, download
from exposure_bias.steps.work import Work

ROOT = Path(__file__).parents[1]

_WHO = ["The pilot", "My neighbour", "A naïve clerk", "Mr. Ashby", "The café's owner", "Nobody"]
_DID = ["painted", "didn't mend", "carried", "forgot", "sold", "could not find"]
_WHAT = ["the gate", "a lantern", "her old map", "the blue kettle", "two ladders", "the résumé"]
_WHEN = ["at dawn", "in March", "before the storm", "again", "after a long, quiet week", "for nothing"]


def sentences(count, seed=0):
    pick = random.Random(seed).choice
    forms = ["{} {} {} {}.", "{} {} {} {}.", "{} {} {} {}!", '"{} {} {} {}," said Ann.']
    return [pick(forms).format(*map(pick, (_WHO, _DID, _WHAT, _WHEN))) for _ in range(count)]


def paragraphs(lines):
    return [" ".join(lines[start : start + 6]) for start in range(0, len(lines), 6)]


def prose(lines):
    return "\n\n".join(textwrap.fill(paragraph, 70) for paragraph in paragraphs(lines)) + "\n"


def tiny_settings(**sections):
    content = load_settings(ROOT / "workflow/presets/tiny.yaml").model_dump(exclude={"corpus": {"source"}})
    content["corpus"]["source"] = "lee"
    for name, changes in sections.items():
        content[name] = content[name] | changes if isinstance(changes, dict) else changes
    return Settings.model_validate(content)


def prepare(folder, **changes):
    """Run the download and corpus steps as the plan describes them."""
    experiment = Experiment(tiny_settings(corpus={"sentences": None, "max_tokens": 30} | changes))
    for job in experiment.graph.plan.needed_by(experiment.corpus):
        inputs = {name: folder / other for name, other in job.inputs.items()}
        {"download": download, "corpus": corpus}[job.step].run(
            Work(folder / job.folder, job.settings, job.options, inputs)
        )
    return Corpus.load(folder / experiment.corpus.folder)


def text_of(prepared):
    return {
        name: [" ".join(prepared.vocabulary.decode(ids)) for ids in split] for name, split in prepared.splits.items()
    }


def tarred(files, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, content in files.items():
            item = tarfile.TarInfo(name)
            item.size = len(content)
            tar.addfile(item, io.BytesIO(content))
    return buffer.getvalue()
