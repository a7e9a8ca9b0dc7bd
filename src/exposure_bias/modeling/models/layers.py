"""The linear layers of a library's model, with their products sent to oneDNN on a CPU."""

from typing import Any

from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from exposure_bias.modeling.kernels.products import SMALL, Linear, layer

FEW = 64  # rows, up to which PyTorch's own product is the faster one for LoRA's narrow weights


class _Transposed(Conv1D):
    """As GPT-2 writes a linear layer."""

    def forward(self, x: Tensor) -> Tensor:
        return layer(x, self.weight.T, self.bias)


def speed_up(network: nn.Module, units: int, has_lora: bool = False) -> None:
    """For a network of that width. Its layers keep their names and weights."""
    faster: dict[type, type] = {nn.Linear: Linear, Conv1D: _Transposed} | (_of_lora() if has_lora else {})
    for module in network.modules() if units**2 >= SMALL else ():
        module.__class__ = faster.get(type(module), type(module))


def _of_lora() -> dict[type, type]:
    from peft.tuners import lora

    class Adapted(lora.Linear):
        def forward(self, x: Tensor) -> Tensor:
            down: Any = self.lora_A["default"].weight
            up: Any = self.lora_B["default"].weight
            least = 0 if x.numel() > FEW * x.shape[-1] else SMALL
            narrow = self.scaling["default"] * layer(x, down, least=least)
            return self.base_layer(x) + layer(narrow, up, least=least)

    return {lora.Linear: Adapted}
