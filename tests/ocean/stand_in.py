"""Ocean's CUDA envs without a GPU: `from ocean import stand_in`.

`stand_in.make("cartpole", 64)` is the real CudaEnv over CPU tensors, with its kernels built for the
host. With `device="meta"` it launches nothing. After `stand_in.install(monkeypatch)`,
`puffer.make(..., device="cuda")` gives the former.
"""

import ctypes
import functools
import tempfile
from pathlib import Path

import torch
from ocean import fixtures

from puffer.ocean import catalog
from puffer.ocean.compile import build_env
from puffer.ocean.cuda import gpu
from puffer.ocean.cuda.env import CudaEnv
from puffer.util.machine import usable_memory


@functools.cache
def _host_library(header):
    built = Path(tempfile.mkdtemp(dir=fixtures.scratch()), "kernels.so")
    source = str(fixtures.FOLDER / "stand_in.c")
    build_env(header, built, catalog.CSRC, ["-O1", "-Werror"], ["baseline"], source)
    return ctypes.PyDLL(str(built))  # it keeps the GIL, as the thread index is a global


class HostKernels:
    def __init__(self, header, device=None):
        self.device, self.memory = torch.device("cpu"), usable_memory()
        self.library = _host_library(header)
        self.capturing = False

    def launch(self, name, blocks, arguments):
        assert all(type(argument) is int for argument in arguments)
        self.library.pf_launch(
            self.library[name], blocks, gpu.BLOCK, (ctypes.c_int64 * 24)(*arguments)
        )

    def can_read(self):
        return not self.capturing


class MetaKernels:
    device, memory = torch.device("meta"), 80 * 2**30

    def launch(self, name, blocks, arguments):
        """Meta tensors have no memory to work on."""

    def can_read(self):
        return False


def make(name, num_envs=1, *, device="cpu", seed=0, copy=False, **params):
    definition = fixtures.definition(name)
    kernels = MetaKernels() if device == "meta" else HostKernels(definition.header)
    return CudaEnv(definition, kernels, num_envs, params=params, seed=seed, copy=copy)


def install(monkeypatch):
    monkeypatch.setattr(gpu, "Kernels", HostKernels)
