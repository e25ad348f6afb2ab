"""The C from other compilers and for other CPUs, against this checkout's own build.

`tests/portability/run toolchains` runs this. The programs beside it stand in for Python, which
the emulated CPU lacks.
"""

import functools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from ocean import fixtures

from puffer.core.vec_env import engine_of
from puffer.ocean import catalog
from puffer.ocean.compile import ISA_FLAGS, KERNEL_FLAGS, build_env, vectorised_isas

HERE = Path(__file__).parent
CSRC = catalog.CSRC
QEMU = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
LANES = [
    name for name in catalog.names() if engine_of(fixtures.subject(name).make()).block_envs > 1
]


@dataclass(frozen=True)
class Toolchain:
    name: str
    compiler: str
    isas: tuple[str, ...] = ("baseline",)
    emulator: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()

    def compile(self, *arguments):
        command = [*self.compiler.split(), *KERNEL_FLAGS, "-Werror", *self.flags]
        subprocess.run([*command, f"-I{CSRC}", *arguments], check=True)

    def run(self, program, *arguments):
        command = [*self.emulator, built_program(self, program), *map(str, arguments)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


HOST = Toolchain("host", "cc", tuple(ISA_FLAGS))
CLANG = Toolchain("clang", "clang", HOST.isas)
ARM = [
    Toolchain("arm-gcc", "aarch64-linux-gnu-gcc", emulator=QEMU),
    Toolchain("arm-clang", "clang --target=aarch64-linux-gnu", emulator=QEMU),
]
NOT_LINUX = Toolchain("not-linux", "cc", flags=("-U__linux__",))
# zig is a clang that brings macOS's C headers. What it builds cannot run here.
MACOS = Toolchain("macos", "zig cc -target aarch64-macos.11.0")


def each(*toolchains):
    return pytest.mark.parametrize("toolchain", toolchains, ids=lambda toolchain: toolchain.name)


@functools.cache
def built_env(toolchain, name):
    if toolchain == HOST:
        return fixtures.library(name)
    library = fixtures.scratch() / toolchain.name / f"{name}.so"
    with mock.patch.dict("os.environ", CC=toolchain.compiler):
        build_env(fixtures.header(name), library, CSRC, ["-Werror"], toolchain.isas)
    return library


@functools.cache
def built_program(toolchain, name):
    program = fixtures.scratch() / f"{toolchain.name}-{name}"
    sources = [HERE / f"{name}.c", *CSRC.glob("os/*.c")]
    if name == "learn":
        for source in [*CSRC.glob("nn/*.c"), *CSRC.glob("rl/*.c")]:
            if "PF_THIS_ISA" not in source.read_text():
                sources.append(source)
                continue
            for isa in toolchain.isas:
                sources.append(f"{program}-{source.stem}-{isa}.o")
                flags = [*ISA_FLAGS[isa], f"-DPF_ISA={isa}"]
                toolchain.compile(*flags, "-c", source, "-o", sources[-1])
    exact = ["-ffp-contract=off"] if name == "play" else []  # it draws the actions
    toolchain.compile(*exact, *sources, "-pthread", "-ldl", "-lm", "-o", program)
    return program


@pytest.mark.parametrize("name", [*catalog.names(), *fixtures.SOUND])
@each(CLANG, *ARM)
def test_an_env_on_three_threads_gives_the_bytes_that_it_gives_here_on_one(toolchain, name):
    expected = HOST.run("play", built_env(HOST, name), 1)
    assert expected["episodes"] > 0
    assert toolchain.run("play", built_env(toolchain, name), 3) == expected


@pytest.mark.parametrize("name", LANES)
@each(*ARM)
def test_a_lanes_env_vectorises_for_neon(toolchain, name):
    if (toolchain.name, name) == ("arm-gcc", "g2048"):
        pytest.skip("GCC vectorises g2048 only for AVX2 and wider")
    assert vectorised_isas(built_env(toolchain, name)) == ["baseline"]


# Half of ReLU's outputs are zero, which at this width sends NEON down the sparse products.
@pytest.mark.parametrize("choices", [(0, 0), (1, 1)], ids=["adam-tanh", "muon-relu"])
@pytest.mark.parametrize("name", ["cartpole", "drone", "g2048", "connect4"])
@each(*ARM)
def test_an_update_matches_this_builds_but_for_rounding(toolchain, name, choices):
    expected, got = (
        one.run("learn", built_env(one, name), 1, 10**6, *choices) for one in (HOST, toolchain)
    )
    for key in ("gradient", "moved"):
        error = np.linalg.norm(np.subtract(got[key], expected[key]))
        assert error < 1e-3 * np.linalg.norm(expected[key]), key


@each(*ARM)
def test_two_threads_learn_cartpole_and_repeat_themselves(toolchain):
    first, second = (
        toolchain.run("learn", built_env(toolchain, "cartpole"), 16, 256, 0, 0) for _ in range(2)
    )
    assert first["mean_return"] > 100  # random actions get 22
    assert first == second


@pytest.mark.parametrize("spin", [0, 200_000])
@pytest.mark.parametrize(
    ("toolchain", "notifier"),
    [(NOT_LINUX, "pipe"), *((arm, notifier) for arm in ARM for notifier in ("futex", "pipe"))],
    ids=lambda value: getattr(value, "name", value),
)
def test_counters_lose_no_message(toolchain, notifier, spin):
    assert toolchain.run("rally", notifier, spin) == 2000


def test_the_c_compiles_and_links_for_macos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # zig leaves an a.o where it runs
    built = [built_env(MACOS, "cartpole"), built_env(MACOS, "snake")]
    built += [built_program(MACOS, name) for name in ("learn", "rally")]
    for source in [*CSRC.glob("batch/*.c"), *CSRC.glob("draw/*.c")]:
        built.append(fixtures.scratch() / f"macos-{source.stem}.o")
        MACOS.compile("-DPF_ISA=baseline", "-c", source, "-o", built[-1])
    assert {path.read_bytes()[:4] for path in built} == {b"\xcf\xfa\xed\xfe"}  # Mach-O
