"""The kinds of model, and all that a study must know of each before it builds one. This imports no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from exposure_bias.store.code.digests import Root


@dataclass(frozen=True)
class Kind:
    name: str
    description: str  # for a report, which fills in the settings that stand in braces
    settings: tuple[str, ...]  # that it uses, of the section `model`. Every kind has `dropout`
    # The modules whose `build(sizes, settings)` makes its decoder, for the tasks that it can do.
    on_text: Root | None = None
    on_pairs: Root | None = None
    article: str = "a"  # before its name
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

    def can_do(self, task: str) -> bool:
        return bool(self.on_text if task == "text" else self.on_pairs)

    def network(self, task: str) -> Root:
        root = self.on_text if task == "text" else self.on_pairs
        assert root is not None
        return root


def _module(name: str, revision: int = 1) -> Root:
    """One beside this file."""
    return Root(f"modeling.models.{name}", f"models.{name}", revision)


GRU = Kind(
    "GRU",
    "a GRU of {hidden} units",
    ("hidden", "layers", "code", "tied", "embeddings", "embedding_scale"),
    on_text=_module("gru")._replace(id=""),  # stored runs name every network but this one
    has_one_layer=True,
    layer_size=lambda _: 3,
    can_be_latent=True,
    paper=("Schmidt's GRU model", "schmidt2019generalization"),
)
TRANSFORMER = Kind(
    "Transformer",
    "a Transformer of {layers}, {hidden} units and {heads} heads",
    ("hidden", "layers", "heads", "feed_forward", "tied"),
    on_text=_module("transformer"),
    on_pairs=_module("encoder_decoder"),
    depth=2,
    layer_size=lambda feed_forward: 4 + 2 * feed_forward,
    has_torch_attention=True,
)
CAUSAL = replace(
    TRANSFORMER,
    name="decoder-only Transformer",
    description="a decoder-only Transformer of {depth} layers, {hidden} units and {heads} heads",
    on_pairs=_module("causal"),
)
LSTM = Kind(
    "LSTM",
    "an LSTM with attention, of {layers} and {hidden} units",
    ("hidden", "layers", "tied", "initialization"),
    on_pairs=_module("lstm"),
    article="an",
    layer_size=lambda _: 8,
    starts_from_frequencies=False,  # as in Wiseman and Rush's code
    model_defaults={"layers": 1},
)
BUILT_IN = {"gru": GRU, "transformer": TRANSFORMER, "causal": CAUSAL, "lstm": LSTM}  # by `model.kind`

# `model.pretrained` chooses this one. The usual training would wreck it.
PRETRAINED = Kind(
    "pretrained model",
    "the pretrained {pretrained}, with its own tokeniser",
    ("pretrained", "revision", "lora", "prompt"),
    on_text=_module("pretrained"),
    on_pairs=_module("pretrained"),
    has_torch_attention=True,
    training_defaults={"learning_rate": 5e-5, "batch_size": 8, "average": 0.0, "weight_decay": 0.0},
)
# And a `model.kind` that names a file chooses this.
OWN = Kind(
    "model from a file",
    "the network of {kind}, with {hidden} units",
    ("hidden", "layers"),
    on_text=_module("own"),
    on_pairs=_module("own"),
    has_torch_attention=True,
)
