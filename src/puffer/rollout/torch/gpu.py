"""All of the torch learner that only a GPU can run. On other devices it steps aside."""

import contextlib
import gc
import os
import sys
import traceback
import warnings
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from puffer.core.batch import Batch
from puffer.errors import InvalidValue
from puffer.util.machine import require_memory

Result = TypeVar("Result")

_WARM_UP_CALLS = 2  # libraries choose kernels and allocate on first use, which a graph cannot
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep


class GraphWarning(RuntimeWarning):
    """A CUDA graph could not be captured."""


class Graphs:
    """Runs pieces of work that change only device buffers, each as a CUDA graph once it is warm.

    It keeps no callable, so its owner is in no reference cycle and frees the graphs as it goes.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._graphs: dict[tuple[Any, ...], tuple[CudaGraph[Any], tuple[Any, ...]]] = {}

    def run(self, name: str, work: Callable[..., Result], *arguments: Any) -> Result:
        """Call `work(*arguments)`. The tensors that it returns are overwritten by the next call."""
        if self._device.type != "cuda":
            return work(*arguments)
        key = name, *(each if isinstance(each, int) else id(each) for each in arguments)
        if key not in self._graphs:  # with the arguments, so that their ids stay theirs
            self._graphs[key] = CudaGraph(name, CudaRecorder(self._device)), arguments
        return self._graphs[key][0](partial(work, *arguments))


class CudaGraph(Generic[Result]):
    """One piece of work, which every call must give again."""

    def __init__(self, name: str, recorder: "CudaRecorder") -> None:
        self._name, self._recorder = name, recorder
        self._replay: Callable[[], None] | None = None
        self._calls = 0

    def __call__(self, work: Callable[[], Result]) -> Result:
        def run() -> None:
            self._result = work()

        self._calls += 1
        if self._calls <= _WARM_UP_CALLS:
            self._recorder.warm_up(run)
            return self._result
        if self._calls == _WARM_UP_CALLS + 1:
            self._capture(run)
        (self._replay or run)()
        return self._result

    def _capture(self, run: Callable[[], None]) -> None:
        handled, collects = sys.exception(), gc.isenabled()
        gc.disable()  # a graph that is destroyed during a capture invalidates it
        try:
            self._replay = self._recorder.capture(run)
        except RuntimeError as error:  # nothing has run: a capture only records
            cause = _first_cause(error, handled)
            message = f"cannot capture {self._name} as a CUDA graph, so it runs slowly: {cause}"
            warnings.warn(message, GraphWarning, stacklevel=4)
        finally:
            if collects:
                gc.enable()


def _first_cause(error: BaseException, handled: BaseException | None) -> str:
    """Ending a broken capture raises too, and that error says only that something came before."""
    while error.__context__ is not None and error.__context__ is not handled:
        error = error.__context__
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_TORCH_FOLDER)][-1]
    return f"{own.filename}, line {own.lineno}: " + str(error).partition("\n")[0]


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
        graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
        try:
            # The outer context restores the current stream, which a failed capture leaves changed.
            with torch.cuda.stream(self._stream), torch.cuda.graph(graph, pool, self._stream):
                work()
        except RuntimeError:
            # An older torch's allocator would go on believing that the capture is under way.
            with contextlib.suppress(RuntimeError, AttributeError):
                torch._C._cuda_endAllocateToPool(self._stream.device_index, pool)  # noqa: SLF001
            _clear_last_error(self._device)
            raise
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
    if status := int(runtime.cudaHostRegister(slab.ctypes.data, slab.nbytes, 0)):
        _clear_last_error(device)
        warnings.warn(
            f"cannot page-lock the envs' {slab.nbytes:,} bytes (CUDA error {status}), so copies "
            "to the GPU are slower",
            RuntimeWarning,
            stacklevel=2,
        )
        return
    unlock = weakref.finalize(batch, lambda: runtime.cudaHostUnregister(slab.ctypes.data))
    unlock.atexit = False


def _clear_last_error(device: torch.device) -> None:
    """torch raises a thread's last CUDA error at its next launch, and has no call to clear it."""
    with contextlib.suppress(RuntimeError):
        torch.ones(1, device=device)


def require_room(needed: int, what: str, device: torch.device) -> None:
    if device.type != "cuda":
        return require_memory(needed, what)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = torch.cuda.mem_get_info(device)[0] + cached
    if needed > free:
        raise InvalidValue(
            f"{what} would need {needed:,} bytes of memory, but {device} has {free:,}"
        )
