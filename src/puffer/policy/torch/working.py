"""The state of torch while a learner works. The caller gets theirs back afterwards."""

import contextlib
import gc
from collections.abc import Iterator

import torch
import torch._dynamo

from puffer.policy.torch.optimizer import FlatOptimizer

# An optimizer would import that module anyway. The import leaves a cycle through the caller's
# frames, which would keep the first run's graphs and buffers after it has ended.
gc.collect()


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
