"""A stand-in for a GPU, for machines that have none.

Its tensors report the device `meta`, so all code takes its GPU branches, but they hold real values on the CPU. It
refuses to mix devices as CUDA does, and counts its operations and the host's reads and writes. Autocast and CUDA
graphs are imitated. It says nothing about speed or CUDA's own kernels.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from exposure_bias.modeling.training import devices

DEVICE = torch.device("meta")

_INDEXING = {"index", "index_put", "_index_put_impl"}  # whose indices may be on the host
_READS = {"_local_scalar_dense", "equal", "is_nonzero", "nonzero", "masked_select", "_unique2", "unique_consecutive"}
_AUTOCAST = {  # as on CUDA
    **dict.fromkeys(("linear", "addmm", "matmul", "__matmul__", "scaled_dot_product_attention"), torch.bfloat16),
    **dict.fromkeys(("layer_norm", "softmax", "pow", "__pow__", "rsqrt", "sum"), torch.float32),
}


@dataclass
class Counts:
    operations: int = 0
    host_reads: int = 0
    host_writes: int = 0


@contextmanager
def stand_in() -> Iterator[Counts]:
    """Within this, `DEVICE` holds values, under the settings of a job on a GPU."""
    counts, mode = Counts(), torch.get_deterministic_debug_mode()
    functions = _Functions()
    with (
        patch("exposure_bias.modeling.models.dropout.Generator", lambda device: torch.Generator()),
        patch("exposure_bias.modeling.training.replay.Graph", partial(_Graph, counts)),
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


class _Graph:
    """It calls the function every time, and refuses what CUDA could not record."""

    def __init__(self, counts: Counts, function: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor], _: Any):
        self.counts, self.function = counts, function
        self.outputs = [output.clone() for output in function(*inputs)]

    def __call__(self, *values: Tensor) -> Sequence[Tensor]:
        inputs, before = [value.to(DEVICE) for value in values], replace(self.counts)
        for place, output in zip(self.outputs, self.function(*inputs), strict=True):
            place.copy_(output)
        if replace(self.counts, operations=before.operations) != before:
            raise RuntimeError("A CUDA graph can neither read from the device nor send anything there.")
        return self.outputs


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
        self._count(name, args, to_device)

        held_args, held_kwargs = tree_map_only(_OnDevice, lambda tensor: tensor.held, (args, kwargs))
        if "device" in kwargs:
            held_kwargs["device"] = torch.device("cpu")
        result = func(*held_args, **held_kwargs)
        if not to_device or result is None:
            return result
        return return_and_correct_aliasing(func, args, kwargs, tree_map_only(Tensor, _OnDevice, result))

    def _count(self, name: str, args: Any, to_device: bool) -> None:
        by_mask = name in _INDEXING and any(index is not None and index.dtype == torch.bool for index in args[1])
        self.counts.host_reads += name in _READS or by_mask or (name in ("copy", "_to_copy") and not to_device)
        sent = (
            [*args[1:2]] if name == "copy" else args[:1] if name == "_to_copy" else args[1] if name in _INDEXING else []
        )
        self.counts.host_writes += any(tensor is not None and not isinstance(tensor, _OnDevice) for tensor in sent)
        self.counts.operations += 1


def _refuse_a_mix(name: str, tensors: list[Tensor]) -> None:
    if any(not isinstance(tensor, _OnDevice) and tensor.dim() for tensor in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {name} was given one on the CPU.")


class _Functions(TorchFunctionMode):
    """The calls that never reach `_Operators` whole."""

    is_reduced = False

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
        if on_device and func is torch.addmm and (dtype := kwargs.pop("out_dtype", None)):  # which only CUDA has
            args = [tensor.to(dtype) for tensor in args]
        if on_device and func == Tensor.data.__set__:
            args[0].held = args[1].held
        if on_device and func in (Tensor.untyped_storage, Tensor.storage_offset):
            return func(args[0].held)
        # PyTorch makes no values for `meta` from Python's numbers.
        if func in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE and not on_device:
            return func(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if on_device and func is Tensor.new_tensor:
            return args[0].held.new_tensor(*args[1:], **kwargs).to(DEVICE)
        if on_device and func in (Tensor.__getitem__, Tensor.__setitem__) and isinstance(args[1], list):
            return func(args[0], torch.tensor(args[1]), *args[2:])
        if on_device and func in (torch.gru_cell, torch.lstm_cell, torch.gru, torch.lstm):
            return _recurrent(func, args)
        return func(*args, **kwargs)


def _recurrent(func: Callable[..., Any], args: Any) -> Any:
    """Computed on the CPU in one piece. Like cuDNN, a layer has no gradient unless it is in training."""

    def refuse(_: Tensor) -> None:
        raise RuntimeError("cudnn RNN backward can only be called in training mode")

    tensors = [leaf for leaf in tree_leaves(args) if isinstance(leaf, Tensor) and leaf.is_floating_point()]
    _refuse_a_mix("a recurrent layer", tensors)
    result = tree_map_only(Tensor, _Cross.apply, func(*tree_map_only(_OnDevice, _Cross.apply, args)))
    if func in (torch.gru, torch.lstm) and result[0].requires_grad and not args[7 if args[0].dim() == 2 else 6]:
        result[0].register_hook(refuse)
    return result


class _Cross(torch.autograd.Function):
    """To the other device, uncounted."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        return tensor.held.clone() if isinstance(tensor, _OnDevice) else _OnDevice(tensor.detach().clone())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Cross.forward(ctx, gradient)
