import re

import pytest
from ocean import fixtures

from puffer.ocean import catalog
from puffer.ocean.compile import BuildError
from puffer.ocean.cuda import nvrtc
from puffer.ocean.cuda.__main__ import main

pytest.importorskip("cuda.bindings", reason="NVRTC is published for Linux and Windows only")
pytestmark = pytest.mark.no_sanitizer


def inexact(ptx):
    """Instructions that fuse or approximate, or that leave the assembler free to fuse."""
    operations = set(re.findall(r"\b[a-z0-9.]+\.f(?:32|64)\b", ptx.decode()))
    pattern = r"^(fma|mad)\.|\.(approx|ftz|full)\.|^(add|sub|mul)\.f"
    return sorted(operation for operation in operations if re.search(pattern, operation))


@pytest.mark.parametrize("name", [*catalog.names(), "dials", "mixed", "nim", "shop", "gauges"])
@pytest.mark.parametrize("arch", [pytest.param("sm_80", marks=pytest.mark.exhaustive), "sm_90"])
def test_env_compiles_to_exact_arithmetic(name, arch):
    ptx, cubin = nvrtc.compile_env(fixtures.header(name), arch)
    assert cubin.startswith(b"\x7fELF")
    assert f".target {arch}".encode() in ptx
    assert inexact(ptx) == []
    kernels = dict(re.findall(rb"\.entry (\w+)\(([^)]*)\)", ptx))
    widths = {kernel: re.findall(rb"\.param \.\w(\d+)", text) for kernel, text in kernels.items()}
    counts = {b"pf_check": 20, b"pf_step": 18, b"pf_reset": 19, b"pf_present": 18}
    assert widths == {kernel: [b"64"] * count for kernel, count in counts.items()}


def test_nvrtcs_own_defaults_would_fail_that_check(monkeypatch):
    monkeypatch.setattr(nvrtc, "EXACT_MATHS", [])
    assert "fma.rn.f32" in inexact(nvrtc.compile_env(catalog.header("cartpole"), "sm_86").ptx)


def test_the_command_builds_machine_code_without_a_gpu(capsys):
    assert main(["cartpole"]) == 0
    assert re.findall(r"compiled for (\w+)", capsys.readouterr().out) == ["sm_80", "sm_90"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["cartpol"], "did you mean cartpole"), (["cartpole", "--arch", "sm_1"], "NVRTC could not")],
)
def test_the_command_reports_a_mistake_briefly(capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_c_that_is_not_also_cpp_is_reported_at_its_line(tmp_path):
    header = tmp_path / "keyword.h"
    header.write_text("int new;\n" + fixtures.header("counter").read_text())
    with pytest.raises(BuildError, match=r"keyword\.h\(1\)"):
        nvrtc.compile_env(header)


def test_common_c_idioms_compile(tmp_path):
    idioms = """
static const int TABLE[] = {4, 5, 6};
typedef struct { float x; int y; } Pair;
ENV_FN Pair pair(int index) { if (index){ return(Pair){TABLE[index], 1}; } return (Pair){.y = 2}; }
"""
    text = fixtures.header("counter").read_text().replace("typedef", idioms + "typedef")
    header = tmp_path / "idioms.h"
    header.write_text(text.replace("= action;", "= (int)pair(action).x;"))
    assert b"TABLE" in nvrtc.compile_env(header).ptx
