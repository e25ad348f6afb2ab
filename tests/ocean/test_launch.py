"""What reaches NVIDIA's driver when an env is loaded and stepped, seen by a stand-in for it."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import torch
from ocean import fixtures
from ocean.launching import NUM_ENVS

from puffer.ocean.compile import compiler
from puffer.ocean.cuda import packages

pytestmark = pytest.mark.no_sanitizer
TESTS = Path(__file__).parents[1]


@pytest.mark.skipif(sys.platform != "linux", reason="CUDA's packages are for Linux")
@pytest.mark.parametrize("name", ["pendulum", "relay"])
def test_launches_fit_the_kernels_and_give_the_cpu_drivers_bytes(name, tmp_path):
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", "-Wl,-soname,libcuda.so.1"]
    source = fixtures.FOLDER / "libcuda.c"
    subprocess.run([*compiler(), *flags, source, "-o", tmp_path / "libcuda.so.1"], check=True)
    paths = {"LD_LIBRARY_PATH": tmp_path, "PYTHONPATH": TESTS}
    env = os.environ | {key: f"{path}:{os.getenv(key, '')}" for key, path in paths.items()}
    command = [sys.executable, "-m", "ocean.launching", name]
    seen = json.loads(subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout)

    assert seen["images"] == [True]
    rows = NUM_ENVS * seen["agents"]
    threads = {"pf_check": rows, "pf_step": NUM_ENVS, "pf_reset": NUM_ENVS}
    threads |= {"pf_present": rows} if rows > NUM_ENVS else {}
    assert {launch[0] for launch in seen["launches"]} == set(threads)
    for kernel, grid, block, shared_bytes, _, has_context, fits in seen["launches"]:
        assert (grid, block) == ([-(-threads[kernel] // 128), 1, 1], [128, 1, 1])
        assert shared_bytes == 0 and has_context and fits
    streams = [launch[4] for launch in seen["launches"]]
    last_step = len(threads) - 1  # its launches, from a new thread and on another stream
    assert set(streams[:-last_step]) == {None} and set(streams[-last_step:]) == {2**40 + 8}


@pytest.mark.parametrize(("cuda", "extra"), [("12.8", "cuda12"), ("13.0", "cuda"), (None, "cuda")])
def test_the_advice_follows_torchs_cuda_and_the_declared_extras(cuda, extra, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setitem(sys.modules, "cuda", None)
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text("utf-8"))["project"]
    *declared, _ = project["optional-dependencies"][extra]
    assert packages.why_unusable().endswith(f"`pip install {' '.join(map(repr, declared))}`")
