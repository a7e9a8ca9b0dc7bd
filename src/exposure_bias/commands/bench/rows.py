"""The rows that the benchmark runs, built as the workflow builds them."""

from typing import Any

import torch

from exposure_bias.base import effort
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.splits import SPLITS
from exposure_bias.data.subwords import Symbols
from exposure_bias.data.vectors import Vector
from exposure_bias.modeling.methods.base import TEACHER, Method
from exposure_bias.modeling.methods.registry import method_class
from exposure_bias.modeling.models.sentence import SentenceModel
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.training.settings import RunSettings, TrainingSettings
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.stages import training
from exposure_bias.stages.schmidt2019.published import TABLE_1

HIDDEN = 256
SEED = 1
# The paper's rate, with the weight decay and the average of the weights that a study has by default.
TRAINING = TrainingSettings(
    learning_rate=0.001,
    evaluations_per_epoch=2,
    patience=None,
    max_epochs=1,
    curve_sentences=1,
)
ROWS = TABLE_1 | {f"{label}-DET": TABLE_1[label]._replace(latent=False) for label in ("WDROP-0.9", "SS-0.90")}
ROWS["ERPO-ALPHA-1"] = TABLE_1["OURS"]._replace(settings={"alpha": 1, "beta": 0.065})  # from Figure 4
REPRESENTATIVE = ("LM", "VAE", "WDROP-0.9", "SS-0.90", "RAML", "OURS")  # each of Schmidt's methods
LATER = {name.upper(): TABLE_1["LM"]._replace(method=name) for name in ("unlikelihood", "mixce", "tailr")}
LATER["DISTILLATION"] = TABLE_1["LM"]._replace(method="distillation", settings={"on_policy": 0, "beta": 0})
_ALL = ROWS | LATER
SYSTEMS = ("seq2seq", "BSO", "ConBSO")
TRANSFORMERS: dict[str, tuple[str, dict[str, Any]]] = {  # each one's method, with its settings
    "TRANSFORMER": ("likelihood", {}),
    "LORA": ("likelihood", {}),
    "PAIRS": ("likelihood", {}),
    "PAIRS-SS": ("scheduled_sampling", {"keep": 0.9}),
    "PAIRS-MRT": ("mrt", {"samples": 3, "reward": "chrf"}),
    "PAIRS-BSO": ("bso", {"first_beam": 3}),
}


def method_of(label: str) -> Method:
    return method_class(_ALL[label].method)(**_method_settings(label))


def _method_settings(label: str) -> dict[str, Any]:
    unstated: dict[str, dict[str, Any]] = {"raml": {"temperature": 0.067}, "distillation": {"teacher": "LM"}}
    return unstated.get(_ALL[label].method, {}) | _ALL[label].settings


def task_of(label: str, corpus: Corpus, vectors: Vector, device: torch.device, precision: str, hidden: int) -> Trainer:
    settings = RunSettings(
        model=ModelSettings(hidden=hidden, embedding_scale=1),
        training=TRAINING.model_copy(update={"precision": precision}),
        method_name=_ALL[label].method,
        method=_method_settings(label),
        latent=_ALL[label].latent,
        seed=SEED,
    )
    materials = training.Materials(corpus, vectors)
    if label == "DISTILLATION":  # from an untrained model with other weights
        teacher = training.build_task(settings.model_copy(update={"seed": SEED + 1}), materials, device).model
        materials = materials._replace(teachers={TEACHER: teacher.eval().decoder})
    return training.build_task(settings, materials, device)


def system_task(
    label: str, corpus: Corpus, hidden: int, device: torch.device, precision: str = "float32", dropout: float = 0.2
) -> Trainer:
    """Word ordering with two layers, and a beam of 6."""
    beam = {"first_beam": 6, "constrained": label == "ConBSO", "bso_adagrad": "continued"}
    rates = {"optimizer": "adagrad", "learning_rate": 0.02, "output_learning_rate": 0.1, "precision": precision}
    settings = RunSettings(
        model=ModelSettings(kind="lstm", hidden=hidden, layers=2, dropout=dropout),
        training=TRAINING.overridden(rates),
        method_name="likelihood" if label == "seq2seq" else "bso",
        method={} if label == "seq2seq" else beam,
        latent=False,
        seed=SEED,
    )
    return training.build_task(settings, training.Materials(_reversed(corpus)), device)


def transformer_task(
    label: str, corpus: Corpus, vectors: Vector, device: torch.device, precision: str, hidden: int
) -> Trainer:
    """Without dropout, which two devices draw differently. On pairs, it learns to reverse its input."""
    method, own = TRANSFORMERS[label]
    materials, model = (
        training.Materials(corpus, vectors),
        {"kind": "transformer", "hidden": hidden, "heads": 2, "tied": True},
    )
    if label.startswith("PAIRS"):
        materials = materials._replace(corpus=_reversed(corpus))
    settings = RunSettings(
        model=ModelSettings.model_validate(model),
        training=TRAINING.overridden({"precision": precision, "label_smoothing": 0.1}),
        method_name=method,
        method=own,
        latent=False,
        seed=SEED,
    )
    return training.build_task(
        settings, materials, device, _with_lora(len(vectors), settings.model) if label == "LORA" else None
    )


def _with_lora(symbols: int, settings: ModelSettings) -> SentenceModel:
    """A Llama of random weights stands in for a pretrained model."""
    import transformers

    from exposure_bias.modeling.models.pretrained import decoder_of

    torch.manual_seed(SEED)
    shape = {"hidden_size": settings.hidden, "intermediate_size": 2 * settings.hidden, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model("llama", vocab_size=symbols, num_hidden_layers=2, **shape)
    whole, settings = transformers.AutoModelForCausalLM.from_config(config), settings.overridden({"lora": {}})
    return SentenceModel(
        decoder_of(whole, Symbols(symbols, start=0, end=0, unknown=1), 0, settings.lora), 0, settings, latent=False
    )


def _reversed(corpus: Corpus) -> Corpus:
    text = corpus.splits["train"]
    pairs = dict.fromkeys(SPLITS, Sentences(text.ids, Sentences.of(words[::-1] for words in text)))
    return Corpus(corpus.vocabulary, pairs, corpus.facts, corpus.vocabulary)


def peak_megabytes(device: torch.device) -> float:
    """The most memory that this process has held: on a GPU, the GPU's."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e6
    return effort.peak_megabytes()
