"""A stand-in for a GPU, for machines that have none.

Its tensors report the device `meta`, so all code takes its GPU branches, but they hold real values on the CPU. It
refuses to mix devices as CUDA does, and counts the kernels that a GPU would launch and the times that the host would
wait for it. Autocast is imitated for the common layers. It says nothing about speed or CUDA's own kernels.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from exposure_bias.modeling.training import devices

DEVICE = torch.device("meta")

# Estimates of the kernels behind one call.
SORT = 18  # an indexed write in deterministic mode, or any that accumulates
LAYER_FORWARD, LAYER_BACKWARD = 2, 3  # a recurrent layer of cuDNN, for each position
CELL_FORWARD, CELL_BACKWARD = 3, 5

_NO_KERNEL = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "_unsafe_view", "unsafe_split"}
_INDEXING = {"index", "index_put", "_index_put_impl"}  # whose indices may be on the host
_SORTED = {"index_put", "_index_put_impl", "index_add", "index_copy", "scatter_add"}
_READS = {"_local_scalar_dense", "equal", "is_nonzero", "nonzero", "masked_select", "_unique2", "unique_consecutive"}
_AUTOCAST = {  # as on CUDA
    **dict.fromkeys(("linear", "addmm", "matmul", "__matmul__", "scaled_dot_product_attention"), torch.bfloat16),
    **dict.fromkeys(("layer_norm", "softmax", "pow", "__pow__", "rsqrt", "sum"), torch.float32),
}


@dataclass
class Counts:
    operations: int = 0
    host_reads: int = 0


@contextmanager
def stand_in() -> Iterator[Counts]:
    """Within this, `DEVICE` holds values, under the settings of a job on a GPU."""
    counts, mode = Counts(), torch.get_deterministic_debug_mode()
    functions = _Functions(counts)
    with (
        patch("exposure_bias.modeling.models.dropout.Generator", lambda device: torch.Generator()),
        patch("torch.autocast", functions.autocast),
        patch("torch.inference_mode", lambda _=True: torch.no_grad()),  # under which a wrapper tensor can have no views
        patch("torch.is_autocast_enabled", lambda device_type=None: functions.is_reduced),
        patch("torch.optim.adam._device_dtype_check_for_fused"),
        warnings.catch_warnings(),
        functions,
        _Operators(counts),
    ):
        warnings.filterwarnings("ignore", ".*copying from a non-meta parameter")  # which is no no-op here
        devices.make_deterministic()
        try:
            yield counts
        finally:
            torch.set_deterministic_debug_mode(mode)


class _OnDevice(Tensor):
    held: Tensor

    @staticmethod
    def __new__(cls, held: Tensor) -> "_OnDevice":
        tensor: Any = Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    __torch_function__: Any = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, *arguments: Any, **options: Any) -> Any:
        raise RuntimeError("A tensor on the stand-in device was used outside `stand_in`.")

    # With these two, `Module.to` keeps each parameter's identity, as it does for CUDA.
    def __tensor_flatten__(self) -> tuple[list[str], None]:
        return ["held"], None

    @staticmethod
    def __tensor_unflatten__(inner: dict[str, Tensor], *_: Any) -> "_OnDevice":
        return _OnDevice(inner["held"])

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.held.__reduce_ex__(protocol)

    def tolist(self) -> Any:
        return self.cpu().tolist()


class _Operators(TorchDispatchMode):
    def __init__(self, counts: Counts):
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, Tensor)]
        from_device = any(isinstance(tensor, _OnDevice) for tensor in tensors)
        if not from_device and kwargs.get("device") != DEVICE:
            return func(*args, **kwargs)

        name = func.overloadpacket.__name__.removesuffix("_")
        to_device = isinstance(args[0], _OnDevice) if name == "copy" else kwargs.get("device") in (None, DEVICE)
        if from_device and name != "copy":
            _refuse_a_mix(name, [args[0], *args[2:3]] if name in _INDEXING else tensors)
        self._count(func, name, args, to_device)

        held_args, held_kwargs = tree_map_only(_OnDevice, lambda tensor: tensor.held, (args, kwargs))
        if "device" in kwargs:
            held_kwargs["device"] = torch.device("cpu")
        result = func(*held_args, **held_kwargs)
        if not to_device or result is None:
            return result
        return return_and_correct_aliasing(func, args, kwargs, tree_map_only(Tensor, _OnDevice, result))

    def _count(self, func: Any, name: str, args: Any, to_device: bool) -> None:
        by_mask = name in _INDEXING and any(index is not None and index.dtype == torch.bool for index in args[1])
        self.counts.host_reads += name in _READS or by_mask or (name in ("copy", "_to_copy") and not to_device)
        accumulates = name in _INDEXING and len(args) > 3 and args[3]
        if accumulates or (name in _SORTED and torch.are_deterministic_algorithms_enabled()):
            self.counts.operations += SORT
        elif not func.is_view and name not in _NO_KERNEL:
            self.counts.operations += 1


def _refuse_a_mix(name: str, tensors: list[Tensor]) -> None:
    if any(not isinstance(tensor, _OnDevice) and tensor.dim() for tensor in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {name} was given one on the CPU.")


class _Functions(TorchFunctionMode):
    """The calls that never reach `_Operators` whole."""

    def __init__(self, counts: Counts):
        super().__init__()
        self.counts, self.is_reduced = counts, False

    @contextmanager
    def autocast(self, device_type: str, dtype: Any = None, enabled: bool = True, **_: Any) -> Iterator[None]:
        before, self.is_reduced = self.is_reduced, enabled and device_type == DEVICE.type
        try:
            with nullcontext() if device_type == DEVICE.type else torch.amp.autocast(device_type, dtype, enabled):
                yield
        finally:
            self.is_reduced = before

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, on_device = kwargs or {}, bool(args) and isinstance(args[0], _OnDevice)
        if self.is_reduced and (dtype := _AUTOCAST.get(func.__name__)):
            args, kwargs = tree_map_only(
                _OnDevice, lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor, (args, kwargs)
            )
        # PyTorch makes no values for `meta` from Python's numbers.
        if func in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE and not on_device:
            return func(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if on_device and func is Tensor.new_tensor:
            return args[0].held.new_tensor(*args[1:], **kwargs).to(DEVICE)
        if on_device and func in (Tensor.__getitem__, Tensor.__setitem__) and isinstance(args[1], list):
            return func(args[0], torch.tensor(args[1]), *args[2:])
        if on_device and func in (torch.gru_cell, torch.lstm_cell):
            return self._recurrent(func, args, CELL_FORWARD, CELL_BACKWARD)
        if on_device and func in (torch.gru, torch.lstm):
            packed = args[0].dim() == 2
            steps = len(args[1]) * args[5] if packed else args[0].shape[int(args[8])] * args[4]  # positions x layers
            return self._recurrent(func, args, LAYER_FORWARD * steps, LAYER_BACKWARD * steps)
        return func(*args, **kwargs)

    def _recurrent(self, func: Callable[..., Any], args: Any, forward: int, backward: int) -> Any:
        """Computed on the CPU in one piece, since PyTorch would break it into far more operations than CUDA has."""

        def count_backward(_: Tensor) -> None:
            self.counts.operations += backward

        _refuse_a_mix(
            "a recurrent layer", [t for t in tree_leaves(args) if isinstance(t, Tensor) and t.is_floating_point()]
        )
        self.counts.operations += forward
        result = tree_map_only(Tensor, _Cross.apply, func(*tree_map_only(_OnDevice, _Cross.apply, args)))
        if (first := tree_leaves(result)[0]).requires_grad:
            first.register_hook(count_backward)
        return result


class _Cross(torch.autograd.Function):
    """To the other device, uncounted."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        return tensor.held.clone() if isinstance(tensor, _OnDevice) else _OnDevice(tensor.detach().clone())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Cross.forward(ctx, gradient)
