"""What this process may use of the machine: cores, memory and instruction sets."""

import math
import os
from pathlib import Path

from puffer.errors import suggestion

ISAS = ("baseline", "avx2", "avx512")  # in the order of the enum in csrc/batch/isa.h
MAX_THREADS = 256
_CGROUP = Path("/sys/fs/cgroup")


def _numbers(*names: str) -> list[int]:
    """The numbers in some cgroup files; none if one is missing or sets no limit."""
    try:
        numbers = [int(word) for name in names for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if all(number > 0 for number in numbers) else []


def usable_cores() -> int:
    """Cores that this process can keep busy, given its affinity mask and cgroup quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    if len(quota) == 2:
        return min(cores or 1, math.ceil(quota[0] / quota[1]))
    return cores or 1


def usable_memory() -> int:
    """Bytes of memory in the machine, or in the cgroup if that has less."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(_numbers("memory.max") or _numbers("memory/memory.limit_in_bytes"))])


def require_memory(needed: int, what: str) -> None:
    """Refuse an allocation that cannot fit, before the kernel overcommits and kills us."""
    available = usable_memory()
    if needed > available:
        raise ValueError(
            f"{what} would need {needed:,} bytes of memory, but there are {available:,}"
        )


def choose_isa(best: int) -> int:
    """The index in ISAS to run: `best`, the widest this CPU has, unless $PUFFER_ISA names one."""
    name = os.environ.get("PUFFER_ISA")
    if not name:
        return best
    if name not in ISAS:
        raise ValueError(f"unknown instruction set PUFFER_ISA={name}; {suggestion(name, ISAS)}")
    if ISAS.index(name) > best:
        raise ValueError(f"PUFFER_ISA={name}, but the widest that this CPU has is {ISAS[best]}")
    return ISAS.index(name)
