"""CUDA graphs. A small model's kernels take a GPU less time to run than Python takes to launch them."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Generator, Tensor


class Graph:
    """The kernels of one call of a function, to be launched again all at once on other values of the same shapes.

    Its Python code does not run again. So it must neither read from the device, nor send anything there.
    It may draw from the default generator and from `generators`, which can be seeded between two calls.
    """

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor], generators: Sequence[Generator]
    ):
        self._inputs, self._graph, stream = inputs, torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            function(*inputs)  # cuBLAS and cuDNN set themselves up at their first use, which cannot be recorded
        for generator in generators:
            self._graph.register_generator_state(generator)
        gc.collect()  # an earlier graph that was freed during the recording would spoil it
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):  # NCCL has a thread too
            self._outputs = function(*inputs)

    def __call__(self, *values: Tensor) -> Sequence[Tensor]:
        """The values may be on the CPU. The next call overwrites the results."""
        for place, value in zip(self._inputs, values, strict=True):
            place.copy_(value, non_blocking=True)
        self._graph.replay()
        return self._outputs


@contextmanager
def tensor_float(allowed: bool) -> Iterator[None]:
    """Whether products in float32 may round their factors to 10 bits, as tensor cores need. bfloat16 keeps 7."""
    cudnn, cublas = torch.backends.cudnn, torch.backends.cuda.matmul
    before = cudnn.allow_tf32, cublas.allow_tf32
    cudnn.allow_tf32 = cublas.allow_tf32 = allowed
    try:
        yield
    finally:
        cudnn.allow_tf32, cublas.allow_tf32 = before
