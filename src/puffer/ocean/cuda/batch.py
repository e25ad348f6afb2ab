"""The batch as torch tensors on a device."""

import math
from dataclasses import replace

import torch

from puffer.core.batch import ALIGNMENT, Batch, Spec


class DeviceBatch:
    """A slab with the same layout as a `Batch`'s, and a tensor for each of its fields."""

    actions: torch.Tensor
    action_masks: torch.Tensor | None = None
    episode_metrics: torch.Tensor | None = None

    def __init__(self, spec: Spec, num_envs: int, device: torch.device) -> None:
        self.spec = replace(spec, device=device)
        self.num_rows = num_envs * spec.agents
        self.envs = range(num_envs)
        self.slab = torch.zeros(Batch.nbytes(spec, num_envs), dtype=torch.uint8, device=device)
        offset = 0
        for name, ((rows, *shape), dtype) in spec.fields().items():
            nbytes = num_envs * rows * math.prod(shape) * dtype.itemsize
            field = self.slab[offset : offset + nbytes].view(getattr(torch, dtype.name))
            setattr(self, name, field.view(num_envs * rows, *shape))
            offset += nbytes + -nbytes % ALIGNMENT

    def on_host(self) -> Batch:
        return Batch(replace(self.spec, device=None), len(self.envs), self.slab.cpu().numpy())
