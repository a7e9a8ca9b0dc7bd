"""A user's network as a decoder. It reads whole prefixes, so generating reads each prefix again."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from exposure_bias.base.errors import UserError
from exposure_bias.base.importing import adapter_for
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.models.base import Shape, model_class
from exposure_bias.modeling.models.decoder import Given, Sizes, flat
from exposure_bias.modeling.models.dropout import OwnRandomNumbers, without_dropout
from exposure_bias.modeling.models.settings import ModelSettings


class Prefixes(NamedTuple):
    words: Tensor  # [B, T]
    inputs: tuple[Tensor, ...]  # on pairs, the inputs [B, S] and their padding


class OwnDecoder(nn.Module):
    z_size = 0
    max_length: int | None = None
    sentences_at_once = 128

    def __init__(self, file: str, network: nn.Module, shape: Shape):
        super().__init__()
        self.file, self.network, self.shape = file, network, shape
        self.output = Output(shape.hidden, shape.symbols)
        self._random = OwnRandomNumbers()
        self.register_load_state_dict_post_hook(OwnDecoder.check)  # weights that start at zero can hide a fault

    @property
    def drops_out(self) -> bool:
        return self.training

    def seed_dropout(self, seed: int) -> None:
        self._random.seed = seed

    def states(self, batch: Batch, context: Tensor, given: Given) -> Tensor:
        with self._random.in_use(context.device, self.drops_out):
            states = self.network(batch.padded(batch.shifted(context)), *self.begin(given).inputs)
        return states[batch.sentence, batch.position]

    def begin(self, given: Given) -> Prefixes:
        nothing = given.z.new_zeros(len(given), 0, dtype=torch.long)
        return Prefixes(nothing, given.padded_inputs() if given.inputs else ())

    def step(self, words: Tensor, memory: Prefixes) -> tuple[Tensor, Prefixes]:
        memory = memory._replace(words=torch.cat([memory.words, words[:, None]], 1))
        with without_dropout(self):
            return self.network(memory.words, *memory.inputs)[:, -1], memory

    def select(self, memory: Prefixes, rows: Tensor | slice) -> Prefixes:
        return Prefixes(memory.words[flat(rows)], tuple(each[flat(rows)] for each in memory.inputs))

    @torch.no_grad()
    def check(self, _: object = None) -> None:
        """Refuse a network whose states depend on anything but the prefix and the input. Its NLL would be wrong."""
        device, (symbols, input_symbols, hidden) = self.output.weight.device, self.shape[:3]
        words = torch.arange(12, device=device).view(2, 6) % symbols
        inputs: tuple[Tensor, ...] = ()
        padded = inputs
        if input_symbols:
            ids = torch.tensor([[3, 2, END], [2, 4, END]], device=device) % input_symbols
            longer = nn.functional.pad(ids, (0, 2), value=END)
            padding = torch.arange(5, device=device).expand(2, 5) >= 3
            inputs, padded = (ids, padding[:, :3]), (longer, padding)
        with without_dropout(self):
            states = self.network(words, *inputs)
            if not isinstance(states, Tensor) or states.shape != (*words.shape, hidden):
                raise UserError(f"The network of {self.file} must return one tensor [B, T, {hidden}] for words [B, T].")
            variants = {
                "the words after it": (self.network(words[:, :3], *inputs), states[:, :3]),
                "the other sentences of its batch": (self.network(words[:1], *(x[:1] for x in inputs)), states[:1]),
                "the padding of its input": (self.network(words, *padded), states),
            }
        for cause, (found, expected) in variants.items():
            if (found - expected).abs().max() > 1e-3 * expected.abs().max():
                raise UserError(f"In the network of {self.file}, a state depends on {cause}, which it must not.")


def build(sizes: Sizes, settings: ModelSettings) -> OwnDecoder:
    model = adapter_for(model_class(settings.kind)).validate_python(settings.own)
    shape = Shape(sizes.symbols, sizes.input_symbols, settings.hidden, settings.depth, settings.dropout)
    decoder = OwnDecoder(settings.kind, model.build(shape), shape)
    decoder.check()
    return decoder
