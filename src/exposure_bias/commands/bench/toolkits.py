"""Eole and CTranslate2, which run in an environment of their own."""

import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import write_json, write_text
from exposure_bias.commands.bench.translators import AT_ONCE, BEAM
from exposure_bias.data.corpus import Sentences
from exposure_bias.modeling.models.encoder_decoder import positions
from exposure_bias.modeling.training.trainer import Trainer

LONGEST = 80  # of an output

Decoded = tuple[float, list[list[int]]]  # the seconds that it took, and the outputs


def check(python: Path) -> None:
    """Before the minutes of training that come first."""
    if not python.is_file():
        raise UserError(f"--toolkit: there is no {python}. Give the Python of an environment that has Eole.")
    with TemporaryDirectory() as folder:
        _output(python, ["-m", "eole.bin.main", "--help"], Path(folder), threads=1)


def environment_with(threads: int) -> dict[str, str]:
    """For another environment's Python, which must not find our libraries."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "OMP_NUM_THREADS": str(threads)
    }


def _output(python: Path, arguments: Sequence[str], folder: Path, threads: int) -> str:
    done = subprocess.run(
        [python, *arguments],
        cwd=folder,
        env=environment_with(threads),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode:
        raise UserError(f"--toolkit: that Python needs `pip install eole aiohttp`. It printed:\n{done.stdout[-2000:]}")
    return done.stdout


class Toolkits:
    def __init__(self, python: Path, folder: Path, task: Trainer, inputs: Sentences, threads: int):
        """Each word is written as its id."""
        self.python, self.folder, self.task, self.threads = python, folder, task, threads
        decoder: Any = task.model.decoder
        self.decoder = decoder
        assert task.train.inputs is not None
        texts: dict[str, Iterable[list[int]]] = {
            "train.src": task.train.inputs,
            "train.tgt": task.train,
            "test.src": inputs,
        }
        for name, embedding in (
            ("vocabulary.src", self.decoder.input_embedding),
            ("vocabulary.tgt", self.decoder.embedding),
        ):
            texts[name] = ([word] for word in range(1, embedding.num_embeddings))
        for name, lines in texts.items():
            write_text(folder / name, "".join(" ".join(map(str, line)) + "\n" for line in lines))

    def train_eole(self, steps: int) -> float:
        """Its median tokens a second, as it reports them. It batches pairs of about one length, and so pads less."""
        write_json(self.folder / "eole.yaml", self._configuration(steps))
        log = self._run("-m", "eole.bin.main", "train", "-config", "eole.yaml")
        return statistics.median(map(float, re.findall(r"/ *(\d+) tok/s", log)))

    def decode_eole(self) -> Decoded:
        """With the model that it trained itself."""
        options = {
            "model_path": "eole",
            "src": "test.src",
            "output": "eole.txt",
            "beam_size": BEAM,
            "max_length": LONGEST,
        }
        options |= {"batch_size": AT_ONCE, "batch_type": "sents", "report_time": True, "self_attn_backend": "pytorch"}
        write_json(self.folder / "predict.yaml", options | self._device(torch.float32))
        log = self._run("-m", "eole.bin.main", "predict", "-config", "predict.yaml")
        return float(re.findall(r"prediction time including all \(s\): ([\d.]+)", log)[0]), self._outputs("eole.txt")

    def decode_ctranslate2(self) -> Decoded:
        """With our weights."""
        weights = self.decoder.state_dict() | {"positions": positions(1024, self.decoder.embedding.weight)}
        np.savez(self.folder / "weights.npz", **{name: value.detach().cpu().numpy() for name, value in weights.items()})
        numbers = self.decoder.heads, self.threads, BEAM, AT_ONCE, LONGEST
        script = Path(__file__).with_name("ctranslate2_script.py")
        log = self._run("-P", str(script), self.task.model.device.type, *map(str, numbers))
        return float(re.findall(r"seconds: ([\d.]+)", log)[0]), self._outputs("ctranslate2.txt")

    def _configuration(self, steps: int) -> dict[str, Any]:
        settings, size = self.task.settings, self.decoder.output.in_features
        training = {
            **{"model_path": "eole", "train_steps": steps, "save_checkpoint_steps": steps, "num_workers": 0},
            **{"batch_size": settings.batch_size, "batch_type": "sents", "bucket_size": 32_768, "optim": "adamw"},
            **{
                "learning_rate": settings.learning_rate,
                "weight_decay": settings.weight_decay,
                "decay_method": "cosine",
            },
            **{
                "warmup_steps": max(1, steps // 4),
                "max_grad_norm": settings.clip,
                "average_decay": 1 - settings.average_decay,
            },
            **{
                "label_smoothing": settings.label_smoothing,
                "dropout": [self.decoder.dropout.rate],
                "attention_dropout": [0],
            },
            **{"param_init_method": "xavier_uniform", "self_attn_backend": "pytorch"},
            **self._device(self.decoder.output.precision),
        }
        model = {
            **{"architecture": "transformer", "layers": len(self.decoder.layers), "heads": self.decoder.heads},
            **{"hidden_size": size, "transformer_ff": self.decoder.layers[0].feed_forward[1].out_features},
            **{"share_decoder_embeddings": self.task.model.settings.tied, "add_qkvbias": True, "add_ffnbias": True},
            "add_final_linear_bias": True,
            "embeddings": {"word_vec_size": size, "position_encoding_type": "SinusoidalInterleaved"},
        }
        return {
            **{f"{side}_vocab": f"vocabulary.{side}" for side in ("src", "tgt")},
            **{f"{side}_vocab_size": sys.maxsize for side in ("src", "tgt")},
            "data": {"pairs": {"path_src": "train.src", "path_tgt": "train.tgt"}},
            **{"seed": 1, "report_every": max(1, steps // 12), "training": training, "model": model},
        }

    def _device(self, precision: torch.dtype) -> dict[str, Any]:
        place = {} if self.task.model.device.type == "cpu" else {"gpu_ranks": [0]}
        return {"compute_dtype": "bf16" if precision == torch.bfloat16 else "fp32", **place}

    def _run(self, *arguments: str) -> str:
        return _output(self.python, arguments, self.folder, self.threads)

    def _outputs(self, name: str) -> list[list[int]]:
        lines = (self.folder / name).read_text("utf-8").splitlines()
        return [[int(word) for word in line.split() if word.isdigit()] for line in lines]
