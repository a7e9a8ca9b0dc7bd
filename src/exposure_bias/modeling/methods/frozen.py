"""The models that a method reads and does not train: its teachers, the model as it began, and snapshots."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from exposure_bias.modeling.models.decoder import Decoder


class FrozenModels:
    def __init__(self, teachers: Mapping[str, Decoder] | None = None, initial: Callable[[], Decoder] | None = None):
        """`initial` builds the model as its training began. That is done only if a method asks for it."""
        self._models: dict[str | None, Any] = dict((teachers or {}).items())
        self._initial = initial
        self._taken: dict[str, int] = {}  # for each snapshot, the last step that changed it

    def __contains__(self, name: str) -> bool:
        return name in self._models

    def __getitem__(self, name: str | None) -> Decoder:
        if name is None and name not in self._models:
            self._models[name] = self._new()
        if name not in self._models:
            raise ValueError(
                f"There is no frozen model '{name}'. A method needs a field of the type exposure_bias.Teacher for it, "
                "or must first take a snapshot of that name."
            )
        return self._models[name]

    @torch.no_grad()
    def snapshot(self, name: str, decoder: Any, share: float, step: int) -> None:
        """Once in a step, however many parts that is cut into."""
        if name in self._models and name not in self._taken:
            raise ValueError(f"'{name}' is a teacher. Give the snapshot another name.")
        if name not in self._models:
            self._models[name], share = self._new(), 1
        if self._taken.get(name) != step:
            self._taken[name], present = step, decoder.state_dict()
            for key, value in _own(self._models[name]).items():
                value.lerp_(present[key], share) if share < 1 and value.is_floating_point() else value.copy_(
                    present[key]
                )

    def saved(self) -> dict[str, Any]:
        """The snapshots. All the others can be made again."""
        return {name: {"step": step, "weights": _own(self._models[name])} for name, step in self._taken.items()}

    def restore(self, saved: dict[str, Any]) -> None:
        for name, content in saved.items():
            self._models[name], self._taken[name] = self._new(), content["step"]
            self._models[name].load_state_dict(content["weights"], strict=False)

    def _new(self) -> Any:
        if self._initial is None:
            raise ValueError("This step has no copy of the model. Take one from `exposure_bias.load`.")
        return self._initial()


def _own(decoder: Any) -> dict[str, Tensor]:
    """What training can change, with tied weights once. Under LoRA that is little."""
    weights = {name: value.detach() for name, value in decoder.named_parameters() if value.requires_grad}
    stored = decoder.state_dict().keys()
    return weights | {name: value for name, value in decoder.named_buffers() if name in stored}
