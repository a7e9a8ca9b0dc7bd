"""The kinds of model, and all that a study must know of each before it builds one. This imports no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Kind:
    name: str
    description: str  # for a report, which fills in the settings that stand in braces
    settings: tuple[str, ...]  # that it uses, of the section `model`. Every kind has `dropout`
    # The modules whose `build(sizes, settings)` makes its decoder, for the tasks that it can do.
    on_text: str | None = None
    on_pairs: str | None = None
    depth: int = 1  # its number of layers by default
    has_one_layer: bool = False
    # About how many parameters a layer has, in units of hidden ** 2, given the feed-forward size in units of hidden.
    layer_size: Callable[[float], float] = lambda _: 0
    can_be_latent: bool = False
    starts_from_frequencies: bool = True  # whether its output's bias starts as the words' log-frequencies
    has_torch_attention: bool = False  # whose gradient needs care to be the same in every run on a GPU
    model_defaults: Mapping[str, Any] = field(default_factory=dict)
    training_defaults: Mapping[str, Any] = field(default_factory=dict)
    paper: tuple[str, str] | None = None  # what an export calls it, and its key in references.bib

    @property
    def starts_from_vectors(self) -> bool:
        return "embeddings" in self.settings

    def module(self, task: str) -> str | None:
        return self.on_text if task == "text" else self.on_pairs


GRU = Kind(
    "GRU",
    "a GRU of {hidden} units",
    ("hidden", "layers", "code", "tied", "embeddings", "embedding_scale"),
    on_text="models.gru",
    has_one_layer=True,
    layer_size=lambda _: 3,
    can_be_latent=True,
    paper=("Schmidt's GRU model", "schmidt2019generalization"),
)
TRANSFORMER = Kind(
    "Transformer",
    "a Transformer of {layers}, {hidden} units and {heads} heads",
    ("hidden", "layers", "heads", "feed_forward", "tied"),
    on_text="models.transformer",
    on_pairs="models.encoder_decoder",
    depth=2,
    layer_size=lambda feed_forward: 4 + 2 * feed_forward,
    has_torch_attention=True,
)
LSTM = Kind(
    "LSTM",
    "an LSTM with attention, of {layers} and {hidden} units",
    ("hidden", "layers", "tied", "initialization"),
    on_pairs="models.lstm",
    layer_size=lambda _: 8,
    starts_from_frequencies=False,  # as in Wiseman and Rush's code
    model_defaults={"layers": 1},
)
BUILT_IN = {"gru": GRU, "transformer": TRANSFORMER, "lstm": LSTM}  # by `model.kind`

# `model.pretrained` chooses this one. The usual training would wreck it.
PRETRAINED = Kind(
    "pretrained model",
    "the pretrained {pretrained}, with its own tokeniser",
    ("pretrained", "revision", "lora", "prompt"),
    on_text="models.pretrained",
    on_pairs="models.pretrained",
    has_torch_attention=True,
    training_defaults={"learning_rate": 5e-5, "batch_size": 8, "average": 0.0, "weight_decay": 0.0},
)
# And a `model.kind` that names a file chooses this.
OWN = Kind(
    "model from a file",
    "the network of {kind}, with {hidden} units",
    ("hidden", "layers"),
    on_text="models.own",
    on_pairs="models.own",
    has_torch_attention=True,
)
