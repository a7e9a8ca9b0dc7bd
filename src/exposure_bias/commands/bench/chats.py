"""The study that is timed against TRL. As a script it trains one row, a step for each line that it reads."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from exposure_bias.base.files import write_json, write_text
from exposure_bias.commands.bench.measure import now
from exposure_bias.commands.bench.rows import peak_megabytes
from exposure_bias.modeling.training import devices
from exposure_bias.modeling.training.averaging import WeightAverage
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.modeling.training.update import update
from exposure_bias.project import trainers
from exposure_bias.project.params import PARAMS, load_settings
from exposure_bias.stages.questions import Study

RANK, SAMPLES, DRAWN, RATE = 8, 8, 32, 1e-5
BATCH_SIZES = {"full": 8, "lora": 8, "grpo": 2, "distillation": 8, "dpo": 4}
WORDS = """
the of and to in is that it for on with as was by at from this be or an are not but which have one all were when we
there can been has more if will would about up out so what time them some into only other new could these two may first
water house light river story people number world school garden market winter letter music explain describe write why
"""


def write_project(model: str, precision: str, steps: int, longest: int) -> None:
    """Each answer has from a tenth of `longest` words to all of them, and each question two fifths as many."""
    generator = np.random.default_rng(longest)

    def text(most: int) -> str:
        return " ".join(generator.choice(WORDS.split(), generator.integers(max(1, most // 10), most + 1)))

    sizes = {"train": max(3, steps) * max(BATCH_SIZES.values()), "valid": 2, "test": 2}
    for split, count in sizes.items():
        fields = {"input": 2 * longest // 5, "output": longest, "chosen": longest, "rejected": longest}
        records = ({field: text(most) for field, most in fields.items()} for _ in range(count))
        write_text(Path(f"{split}.jsonl"), "".join(json.dumps(record) + "\n" for record in records))
    methods: dict[str, dict[str, Any]] = {
        "full": {"method": "likelihood"},
        "lora": {"method": "likelihood"},
        "grpo": {"method": "grpo", "reward": "chrf", "samples": SAMPLES, "max_tokens": DRAWN},
        "distillation": {"method": "distillation", "teacher": model, "on_policy": 1},
        "dpo": {"method": "dpo"},
    }
    for name, row in methods.items():
        row["training"] = {"batch_size": BATCH_SIZES[name]}
        row |= {} if name == "full" else {"model": {"lora": {"rank": RANK}}}
    source = {split: f"{split}.jsonl" for split in sizes}
    study = {
        "format": 4,
        "corpus": {"task": "pairs", "source": source, "max_tokens": 8 * longest},
        "model": {"pretrained": model},
        "training": {"precision": precision, "learning_rate": RATE},
        "rows": methods,
        "seeds": [1],
    }
    write_json(PARAMS, study)


def task_of(row: str, device: torch.device) -> Trainer:
    study = Study(load_settings())
    return trainers.task_of(study, study.train(study.settings.rows[row], 1), device)


def main(row: str, device_name: str, threads: int) -> None:
    device = devices.set_up(device_name, threads)
    task, size = task_of(row, device), BATCH_SIZES[row]
    task.context, average = replace(task.context, max_tokens=DRAWN - 1), WeightAverage(task.model, task.settings)
    for step, _ in enumerate(sys.stdin):
        began = now(device)
        update(task, np.arange(step * size, (step + 1) * size), step, 0, task.seed, task.settings.clip)
        average.update(step + 1)
        print("timed", now(device) - began, 1e6 * peak_megabytes(device), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
