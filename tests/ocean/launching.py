"""A script that steps envs through the real `Kernels`, cuda-core and NVRTC, on envs/libcuda.c.

The driver's stand-in hands each launch to the host's build of the kernels, with arguments read as
the PTX declares them. The script prints what it saw, as JSON.
"""

import contextlib
import ctypes
import json
import re
import sys
import threading
from types import SimpleNamespace
from unittest import mock

import torch
from ocean import fixtures, stand_in

from puffer.ocean.cuda import gpu, nvrtc, packages
from puffer.ocean.cuda.env import CudaEnv
from puffer.ocean.lockstep import compare

NUM_ENVS = 130


class Launch(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
    )


POINTER = ctypes.c_void_p
OnLoad = ctypes.CFUNCTYPE(None, POINTER)
OnLaunch = ctypes.CFUNCTYPE(
    None, ctypes.c_char_p, ctypes.POINTER(Launch), ctypes.POINTER(POINTER), POINTER
)


def pretend_torch_has_a_gpu(stream):
    card = SimpleNamespace(major=9, minor=0, total_memory=2**30)
    mock.patch.multiple(
        torch.cuda,
        is_available=lambda: True,
        current_device=lambda: 0,
        device_count=lambda: 1,
        get_device_properties=lambda index: card,
        device=lambda device: contextlib.nullcontext(),
        current_stream=lambda: stream,
        is_current_stream_capturing=lambda: False,
    ).start()


def main(name):
    definition, stream = fixtures.definition(name), SimpleNamespace(cuda_stream=0)
    ptx, cubin = nvrtc.compile_env(definition.header, "sm_90")
    widths = {
        kernel: [int(bits) // 8 for bits in re.findall(rb"\.param \.\w(\d+)", text)]
        for kernel, text in re.findall(rb"\.entry (\w+)\(([^)]*)\)", ptx)
    }
    host, seen = stand_in.HostKernels(definition.header), {"images": [], "launches": []}
    given = mock.patch.object(packages.core(), "launch", wraps=packages.core().launch).start()

    @OnLoad
    def on_load(image):
        seen["images"].append(ctypes.string_at(image, len(cubin)) == cubin)

    @OnLaunch
    def on_launch(kernel, launch, pointers, context):
        launch, sizes = launch.contents, widths[kernel]
        fits = len(given.call_args.args[3:]) == len(sizes)  # the driver is told no count
        shape = [list(launch.grid), list(launch.block), launch.shared_bytes]
        seen["launches"].append([kernel.decode(), *shape, launch.stream, bool(context), fits])
        if fits:
            values = [ctypes.string_at(pointers[i], size) for i, size in enumerate(sizes)]
            arguments = [int.from_bytes(value, sys.byteorder) for value in values]
            host.launch(kernel.decode(), launch.grid[0], arguments)

    ctypes.CDLL("libcuda.so.1").set_hooks(on_load, on_launch)
    pretend_torch_has_a_gpu(stream)
    kernels = gpu.Kernels(definition.header, torch.device("cuda"))
    kernels.device = torch.device("cpu")  # where its tensors really are
    envs, on_cpu = CudaEnv(definition, kernels, NUM_ENVS), fixtures.make(name, NUM_ENVS)
    envs.reset(seed=0)
    on_cpu.reset(seed=0)
    compare(on_cpu, envs, 40, "between the CPU and the launches")
    stream.cuda_stream = 2**40 + 8
    other = threading.Thread(target=envs.step, args=[torch.zeros_like(envs.actions)])
    other.start()
    other.join()
    print(json.dumps(seen | {"agents": envs.agents_per_env}))


if __name__ == "__main__":
    main(sys.argv[1])
