"""What the figures were measured on."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from puffer.core._actions import best_isa
from puffer.ocean.compile import ISA_FLAGS, compiler_version, is_clang
from puffer.util import machine


def instruction_set() -> str:
    """The build of Puffer's C that runs here, as one of `machine.ISAS`."""
    return machine.ISAS[machine.choose_isa(best_isa())]


def describe() -> str:
    baseline = "SSE2" if "avx2" in ISA_FLAGS else "NEON"
    isa = {"avx512": "AVX-512", "avx2": "AVX2", "baseline": baseline}[instruction_set()]
    version = re.search(rb"\d+\.\d+", compiler_version())
    compiler = f"{'clang' if is_clang() else 'gcc'} {version[0].decode() if version else ''}"
    return (
        f"{machine.usable_cores()} cores of {_processor()} with {isa}; {platform.system()}, "
        f"{compiler}, Python {platform.python_version()}"
    )


def _processor() -> str:
    if sys.platform == "darwin":
        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True).strip()
    fields = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
    name = fields.get("model name", platform.machine())
    name = re.sub(r"\((R|TM)\)| Processor| CPU", "", name)
    if "cpu family" not in fields:
        return name
    # A virtual machine often hides the product's name, and then only these tell generations apart.
    return f"{name} (family {fields['cpu family']}, model {fields['model']})"


def resident_bytes(pid: int | str = "self") -> int:
    """A process's memory. Linux only."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def peak_bytes(ru_maxrss: int) -> int:
    return ru_maxrss * (1 if sys.platform == "darwin" else 1024)
