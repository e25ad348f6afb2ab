"""What this process may use of the machine: cores, memory and instruction sets."""

import functools
import math
import mmap
import os
import time
from pathlib import Path, PurePath

from puffer.errors import InvalidValue, suggestion

ISAS = ("baseline", "avx2", "avx512")  # in the order of the enum in csrc/batch/isa.h
MAX_THREADS = 256
_CGROUPS = Path("/sys/fs/cgroup")
_SELF = Path("/proc/self")
_LOAD = Path("/proc/loadavg")


def usable_cores() -> int:
    """Cores that this process can keep busy, given its affinity mask and cgroup quotas."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _limits("cpu", "cpu.max", "cpu.cfs_quota_us cpu.cfs_period_us")
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def free_cores() -> int:
    """The usable cores that other processes leave idle, at the best of several looks over 20 ms."""
    usable, most = usable_cores(), 0
    for _ in range(5):
        if (most := max(most, (os.cpu_count() or 1) - _others_running())) >= usable:
            return usable
        time.sleep(0.004)
    return most


def _others_running() -> int:
    """Threads of other processes that have a core or wait for one. 0 if the system does not say."""
    if not (load := _words(_LOAD)):
        return 0
    states = [_text(stat).rpartition(") ")[2][:1] for stat in _SELF.glob("task/*/stat")]
    return int(load[3].partition("/")[0]) - states.count("R")


def usable_memory() -> int:
    """Bytes of memory in the machine, or in a cgroup of this process if that has less."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = _limits("memory", "memory.max", "memory.limit_in_bytes")
    return min([physical, *(limit for (limit,) in limits)])


def memory_in_use() -> int:
    """Bytes that this process holds, apart from files. 0 where the system does not say."""
    if pages := _words(_SELF / "statm"):
        return (int(pages[1]) - int(pages[2])) * mmap.PAGESIZE
    return 0


def require_memory(needed: int, what: str) -> None:
    """Refuse an allocation that cannot fit, before the kernel overcommits and kills us."""
    available = max(usable_memory() - memory_in_use(), 0)
    if needed > available:
        raise InvalidValue(
            f"{what} would need {needed:,} bytes of memory, but there are {available:,}"
        )


@functools.cache  # a short run asks a dozen times
def _limits(controller: str, v2_files: str, v1_files: str) -> list[list[int]]:
    """The numbers in those files, for each cgroup from this process's own up to the root.

    Every one of them binds. In a container, only the root's folder may exist.
    """
    paths = dict(line.split(":", 2)[1:] for line in _text(_SELF / "cgroup").splitlines())
    v1_path = next((path for names, path in paths.items() if controller in names.split(",")), "/")
    found = []
    for mount, path, files in [
        (_CGROUPS, paths.get("", "/"), v2_files),
        (_CGROUPS / controller, v1_path, v1_files),
    ]:
        own = PurePath(path.lstrip("/"))
        for folder in [own, *own.parents]:
            words = [word for name in files.split() for word in _words(mount / folder / name)]
            if words and all(word.isdecimal() and int(word) for word in words):  # not max or -1
                found.append(list(map(int, words)))
    return found


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def choose_isa(best: int) -> int:
    """The index in ISAS to run: `best`, the widest this CPU has, unless $PUFFER_ISA names one."""
    name = os.environ.get("PUFFER_ISA")
    if not name:
        return best
    if name not in ISAS:
        raise InvalidValue(f"unknown instruction set PUFFER_ISA={name}; {suggestion(name, ISAS)}")
    if ISAS.index(name) > best:
        raise InvalidValue(f"PUFFER_ISA={name}, but the widest that this CPU has is {ISAS[best]}")
    return ISAS.index(name)
