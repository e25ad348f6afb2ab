"""The state of torch while a learner works. The caller gets theirs back afterwards."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import torch
import torch._dynamo

from puffer.policy.torch.optimizer import FlatOptimizer

# An optimizer would import that module anyway. The import leaves a cycle through the caller's
# frames, which would keep the first run's graphs and buffers after it has ended.
gc.collect()

Function = TypeVar("Function", bound=Callable[..., Any])

_WORK_A_THREAD = 2**25  # weights times samples in one pass; with less, threads only wait


def threads_for(optimizer: FlatOptimizer, samples: int, most: int) -> int:
    """How many pay, for passes over so many samples at once."""
    work = optimizer.weights.numel() * samples * optimizer.weights.is_cpu
    return max(1, min(most, work // _WORK_A_THREAD))


@contextlib.contextmanager
def working(threads: int, *optimizers: FlatOptimizer) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if (theirs := torch.get_num_threads()) != threads:  # the count is the whole process's
            torch.set_num_threads(threads)
            stack.callback(torch.set_num_threads, theirs)
        stack.enter_context(torch.no_grad())
        for optimizer in optimizers:
            stack.enter_context(optimizer.holding_parameters())
        yield


def compiled(function: Function, is_wanted: bool) -> Function:
    """Through `torch.compile`, with its backward passes where this version of torch can."""
    if not is_wanted:
        return function
    config: Any = torch._dynamo.config  # noqa: SLF001
    fast = torch.compile(function, dynamic=False)
    if hasattr(config, "trace_autograd_ops"):
        fast = config.patch(trace_autograd_ops=True)(fast)
    return cast(Function, fast)
