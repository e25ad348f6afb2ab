"""Loads and launches an env's kernels: all of Ocean that only a GPU can run."""

from pathlib import Path
from typing import Any

import torch

from puffer.errors import InvalidValue
from puffer.ocean.cuda import packages
from puffer.ocean.cuda.nvrtc import compile_env

BLOCK = 128  # threads


class Kernels:
    """One env's kernels, on one GPU."""

    def __init__(self, header: Path, device: torch.device) -> None:
        if not torch.cuda.is_available():
            why = "it finds no NVIDIA GPU" if torch.version.cuda else "it was built without CUDA"
            raise InvalidValue(f'device="{device}" needs a GPU, but torch has none: {why}')
        index = torch.cuda.current_device() if device.index is None else device.index
        if index >= torch.cuda.device_count():
            raise InvalidValue(
                f'device="{device}", but torch sees {torch.cuda.device_count()} GPUs'
            )
        properties = torch.cuda.get_device_properties(index)
        cubin = compile_env(header, f"sm_{properties.major}{properties.minor}").cubin
        core = packages.core()
        self.device = torch.device("cuda", index)
        self.memory: int = properties.total_memory
        self._core = core
        self._gpu = core.Device(index)
        self._code = core.ObjectCode.from_cubin(cubin)
        self._kernels: dict[str, Any] = {}

    def launch(self, name: str, blocks: int, arguments: list[int]) -> None:
        """Queue a kernel on torch's current stream."""
        with torch.cuda.device(self.device):
            self._gpu.set_current()  # torch may not have given this thread a context yet
            if name not in self._kernels:
                self._kernels[name] = self._code.get_kernel(name)
            stream = self._core.Stream.from_handle(torch.cuda.current_stream().cuda_stream)
            config = self._core.LaunchConfig(grid=blocks, block=BLOCK)
            self._core.launch(stream, config, self._kernels[name], *arguments)

    def can_read(self) -> bool:
        """Whether the host may wait for a result now."""
        with torch.cuda.device(self.device):
            return not torch.cuda.is_current_stream_capturing()
