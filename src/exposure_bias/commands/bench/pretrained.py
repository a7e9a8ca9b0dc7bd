"""Our likelihood step on a pretrained model, against the loop that one would write with the transformers library."""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers

from exposure_bias.commands.bench.measure import now
from exposure_bias.data.corpus import Corpus, Ids, Sentences
from exposure_bias.data.settings import Origin
from exposure_bias.data.splits import SPLITS
from exposure_bias.data.subwords import Subwords
from exposure_bias.modeling.models.settings import ModelSettings, Pretrained
from exposure_bias.modeling.training import devices
from exposure_bias.modeling.training.settings import RunSettings, TrainingSettings
from exposure_bias.modeling.training.update import update
from exposure_bias.stages import training
from exposure_bias.stages.data import models
from exposure_bias.store.plan import Work

PASSAGES, SHORTEST, LONGEST = 8, 96, 128  # of a batch, in tokens
RATE, CLIP = 5e-5, 1


class PlainLoop:
    """Padded batches, the model's own loss, fused AdamW, and autocast if the precision is bfloat16. Dropout is off."""

    def __init__(self, folder: Path, corpus: Corpus, precision: torch.dtype, device: torch.device):
        self.model: Any = transformers.AutoModelForCausalLM.from_pretrained(folder)
        self.model.to(device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), RATE, weight_decay=0, fused=True)
        self.texts, self.precision, self.device = list(corpus.splits["train"]), precision, device

    def __call__(self, indices: Ids) -> None:
        texts = [torch.tensor([0, *self.texts[index], 0], device=self.device) for index in indices]
        labels = torch.nn.utils.rnn.pad_sequence(texts, batch_first=True, padding_value=-100)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
            loss = self.model(input_ids=labels.clamp_min(0), labels=labels, use_cache=False).loss
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), CLIP)
        self.optimizer.step()


def against_plain(name: str, device: torch.device, precision: str, rounds: int) -> dict[str, Any]:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        origin = Origin() if Path(name).is_dir() else Origin(name=name)
        models.fetch(Work(folder), Pretrained(source=origin, revision=None, fetch_from=name))
        vocabulary, generator = Subwords.load(folder), np.random.default_rng(0)
        lengths = generator.integers(SHORTEST, LONGEST + 1, PASSAGES)
        text = Sentences.of(generator.integers(2, len(vocabulary), length - 1).tolist() for length in lengths)
        corpus = Corpus(vocabulary, dict.fromkeys(SPLITS, text), {"text": {"max_tokens": LONGEST}})
        recipe = TrainingSettings.model_validate({"learning_rate": RATE, "weight_decay": 0, "precision": precision})
        model = ModelSettings(pretrained=name)
        settings = RunSettings(model=model, training=recipe, method_name="likelihood", method={}, latent=False, seed=1)
        task = training.build_task(settings, training.Materials(corpus, pretrained=folder), device)
        plain = PlainLoop(folder, corpus, devices.precision_for(precision, device), device)

        indices = np.arange(PASSAGES)
        steps = {"plain": lambda: plain(indices), "LM": lambda: update(task, indices, 1, 0, seed=1, clip=CLIP)}
        seconds: dict[str, list[float]] = {label: [] for label in steps}
        for _ in range(rounds + 1):  # the first round only warms up
            for label, step in steps.items():
                began = now(device)
                step()
                seconds[label].append(now(device) - began)
    speed = {label: len(text.ids) / statistics.median(values[1:]) for label, values in seconds.items()}
    return {
        "pretrained": name,
        "words": len(vocabulary),
        "tokens_per_sentence": float(lengths.mean()),
        "tokens_per_second": speed,
        "speed_over_plain": speed["LM"] / speed["plain"],
    }
