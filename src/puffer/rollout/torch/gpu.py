"""All of the torch learner that only a GPU can run. On other devices it steps aside."""

import warnings
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from puffer.core.batch import Batch
from puffer.errors import InvalidValue
from puffer.util.machine import require_memory

Result = TypeVar("Result")

_WARM_UP_CALLS = 2  # libraries choose kernels and allocate on first use, which a graph cannot


class GraphWarning(RuntimeWarning):
    """A CUDA graph could not be captured."""


class CudaGraph(Generic[Result]):
    """Calls `work`, which changes only device buffers, as a CUDA graph once it is warm.

    The tensors that a call returns are overwritten by the next.
    """

    def __init__(self, name: str, work: Callable[[], Result], device: torch.device) -> None:
        self._name, self._work, self._device = name, work, device
        self._recorder = CudaRecorder(device) if device.type == "cuda" else None
        self._replay: Callable[[], None] | None = None
        self._calls = 0

    def __call__(self) -> Result:
        if self._recorder is None:
            return self._work()
        self._calls += 1
        if self._calls <= _WARM_UP_CALLS:
            self._recorder.warm_up(self._run)
            return self._result
        if self._replay is None:
            try:
                self._replay = self._recorder.capture(self._run)
            except RuntimeError as error:  # nothing has run: a capture only records
                message = f"cannot capture {self._name} as a CUDA graph, so it runs slowly: {error}"
                warnings.warn(message, GraphWarning, stacklevel=2)
                self._replay = self._run
        self._replay()
        return self._result

    def _run(self) -> None:
        self._result = self._work()


class CudaRecorder:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]

    def warm_up(self, work: Callable[[], None]) -> None:
        main = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(main)
        with torch.cuda.stream(self._stream):
            work()
        main.wait_stream(self._stream)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        # The outer context restores the current stream, which a failed capture leaves changed.
        with torch.cuda.stream(self._stream), torch.cuda.graph(graph, stream=self._stream):
            work()
        return graph.replay


def why_absent() -> str | None:
    """Why torch has no GPU, or None if it has one."""
    if torch.cuda.is_available():
        return None
    return "torch finds no NVIDIA GPU" if torch.version.cuda else "torch was built without CUDA"


def fetch(tensor: Tensor) -> np.ndarray:
    """A copy on the host. It waits for the device, and so for every copy queued before it."""
    return tensor.detach().to("cpu", copy=True).numpy()


def page_lock(batch: Batch, device: torch.device) -> None:
    """Let a GPU copy from the slab without the CPU's help, for as long as the batch lives."""
    if device.type != "cuda" or torch.from_numpy(batch.slab).is_pinned():
        return
    runtime, slab = torch.cuda.cudart(), batch.slab  # type: ignore[no-untyped-call]
    torch.cuda.check_error(runtime.cudaHostRegister(slab.ctypes.data, slab.nbytes, 0))
    unlock = weakref.finalize(batch, lambda: runtime.cudaHostUnregister(slab.ctypes.data))
    unlock.atexit = False


def require_room(needed: int, what: str, device: torch.device) -> None:
    if device.type != "cuda":
        return require_memory(needed, what)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = torch.cuda.mem_get_info(device)[0] + cached
    if needed > free:
        raise InvalidValue(
            f"{what} would need {needed:,} bytes of memory, but {device} has {free:,}"
        )
