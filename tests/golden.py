"""The golden values: what every kind of job and every method computes in a small study."""

import json
import math
import zlib
from contextlib import chdir
from pathlib import Path

import numpy as np
import torch
import yaml
from pretrained_models import save_model
from texts import sentences, tokenised

from exposure_bias.stages.decoding.plan import decoded
from exposure_bias.stages.likelihood.plan import evaluate
from exposure_bias.stages.questions import Settings, Study
from exposure_bias.store import runner
from exposure_bias.store.plan import Work
from exposure_bias.study.rows import Row

RECORDED = Path(__file__).parent / "recorded"
GOLDEN = RECORDED / "golden.json"
_BASICS = ("corpus", "vectors", "model", "training", "seeds")
TOLERANCE = 2e-4  # for another processor's rounding


def compute(folder):
    """By name, each job's revisions, the names of its inputs, and the numbers in its files."""
    found, names = {}, {}
    with chdir(folder):
        _write_inputs()
        for name, study, wanted in _studies():
            for job in study.plan.needed_by(*wanted):
                if not job.is_report and job.folder not in names:
                    _call(job)
                    key = f"{name}: {job.title}"
                    key += " (another)" * (key in found)
                    names[job.folder] = key
                    found[key] = {
                        "revisions": job.code.get("revisions", {}),
                        "inputs": [names[folder] for folder in job.inputs.values()],
                        "values": _numbers(Path(job.folder)),
                    }
    return found


def differences(values, recorded):
    def agree(new, old):
        if isinstance(new, float) and isinstance(old, float):
            return math.isclose(new, old, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
        return new == old

    pairs = {name: (values.get(name), recorded.get(name)) for name in values | recorded}
    return {name: pair for name, pair in pairs.items() if not agree(*pair)}


def _call(job):
    """Adagrad's first step turns a gradient's rounding into a whole step, so the LSTM's jobs run in float64."""
    torch.set_default_dtype(torch.float64 if "models.lstm" in job.ids else torch.float32)
    try:
        runner.call(job, Work(Path(job.folder), {role: Path(folder) for role, folder in job.inputs.items()}))
    finally:
        torch.set_default_dtype(torch.float32)


def _write_inputs():
    lines = sentences(400)
    Path("text.txt").write_text("\n".join(lines), "utf-8")
    words, draws = sorted({word for line in tokenised(lines) for word in line}), np.random.RandomState(0)
    Path("vectors.txt").write_text("".join(f"{word} {' '.join(map(str, draws.randn(8)))}\n" for word in words), "utf-8")
    starts = [" ".join(line.split()[:4]) for line in lines]
    for split, part in {"train": starts[:300], "valid": starts[300:320], "test": starts[320:340]}.items():
        Path(f"{split}.target").write_text("\n".join(part), "utf-8")
        Path(f"{split}.source").write_text("\n".join(line.upper().replace("A", "O") for line in part), "utf-8")
    save_model(Path("model"))


def _studies():
    content = yaml.safe_load((RECORDED / "params.yaml").read_text("utf-8"))

    def study_with(**sections):
        return Study(
            Settings.model_validate(content | {name: content[name] | changes for name, changes in sections.items()})
        )

    study = study_with()
    yield "text", study, [study.report("page"), study.report("oracle")]

    files = {split: [f"{split}.source", f"{split}.target"] for split in ("train", "valid", "test")}
    rows, corpus = content["rows"], {"task": "pairs", "source": files, "deduplicate": False, "vocabulary": 10_000}
    rates = {"learning_rate": 0.2, "output_learning_rate": 0.2}
    start = rows["pretraining"] | {"training": rows["pretraining"]["training"] | rates}
    start["corpus"] = corpus | {"references": "tokenized", "layout": "lines"}
    bso = rows["BSO"] | {"cost": "bleu", "bso_adagrad": "continued"}
    study = study_with(rows={"pretraining": start, "BSO": bso, "ConBSO": bso | {"first_beam": 3}})
    yield (
        "translation",
        study,
        [decoded(study, {key: study.settings.rows[key]})[f"decode/{key}/1"] for key in ("seq2seq", "BSO")],
    )

    model = {"kind": "transformer", "heads": 2, "layers": 1, "dropout": 0.1}
    first = {"method": "likelihood", "corpus": corpus | {"deduplicate": True}, "model": model}
    first["training"] = {"label_smoothing": 0.1, "criterion": "chrf"}
    then = {"method": "bso", "start_from": "first", "training": {"max_epochs": 1, "learning_rate": 0.002}}
    study = study_with(
        rows={"first": first, "then": then, "risk": then | {"method": "mrt"}}, decoding={"length_penalties": [1]}
    )
    yield "transformer", study, decoded(study, {key: study.settings.rows[key] for key in ("then", "risk")}).values()

    row = first | {"corpus": corpus | {"characters": True, "max_tokens": 40}, "model": model | {"kind": "causal"}}
    row["training"] = {"criterion": "edit_distance", "evaluate_every": 7}
    strategies = {"strategies": [{"top_k": 3, "samples": 2}, {"mbr": 3}], "max_tokens": 12}
    of_outputs = {"decoding": strategies, "evaluation": {"measures": ["exact", "rouge"]}}
    study = Study(
        Settings.model_validate({name: content[name] for name in _BASICS} | of_outputs | {"rows": {"a": row}})
    )
    yield "characters", study, decoded(study, study.settings.rows).values()

    records = ({"prompt": f"{n} + 1", "chosen": str(n + 1), "rejected": str(n)} for n in range(100))
    Path("sums.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    row = {"corpus": {"task": "pairs", "source": "sums.jsonl", "characters": True}, "model": model}
    study = study_with(rows={name: row | {"method": name} for name in ("dpo", "ocd")})
    yield "records", study, [study.train(study.settings.rows[name], 1) for name in ("dpo", "ocd")]

    study = study_with(corpus={"subwords": True}, vectors={"source": "word2vec", "dimensions": 8, "epochs": 2})
    yield "subwords", study, [study.vectors(study.settings.corpus)]

    row = {"method": "word_dropout", "keep": 0.8, "model": {"pretrained": "./model"}, "training": {"max_epochs": 1}}
    study = study_with(rows={"tuned": row})
    vectors = study.materials(Row(label="RAML", method="raml", temperature=1, model=row["model"]))["vectors"]
    yield "pretrained", study, [evaluate(study, study.train(study.settings.rows["tuned"], 1)), vectors]


def _numbers(folder):
    """Ids and words count exactly, through a checksum. Weights count through the losses that they give."""
    numbers = {}
    for file in sorted(folder.iterdir()):
        if file.name in ("training.json", "result.json"):
            numbers |= _flat(json.loads(file.read_bytes()), "")
        elif file.suffix == ".npy" and (array := np.load(file)).dtype.kind == "f":
            numbers[file.name] = float(np.abs(array).mean())
        elif file.suffix in (".npy", ".txt") and folder.parent.name == "data":
            content = np.load(file).astype(np.int64).tobytes() if file.suffix == ".npy" else file.read_bytes()
            numbers[file.name] = f"{zlib.crc32(content):08x}"
    return {name: float(f"{value:.7g}") if isinstance(value, float) else value for name, value in numbers.items()}


def _flat(value, name):
    """A list of numbers counts through its mean."""
    if isinstance(value, list) and value and all(isinstance(item, int | float) for item in value):
        return {name: float(np.mean(value))}
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: number for at, item in items for key, number in _flat(item, f"{name}.{at}".lstrip(".")).items()}
    return {name: value} if isinstance(value, float) else {}
