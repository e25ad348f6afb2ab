"""The limits of cgroups, on made-up trees."""

import mmap
import os

import pytest

from puffer.util import machine

MIB = 2**20


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path / "cgroups")
    monkeypatch.setattr(machine, "_SELF", tmp_path / "self")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)

    def plant(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    machine._limits.cache_clear()
    yield plant
    machine._limits.cache_clear()


def test_the_least_limit_from_the_own_cgroup_up_to_the_root_binds(tree):
    tree(
        {
            "self/cgroup": "0::/slurm/job:1/step",
            "cgroups/slurm/cpu.max": "800000 100000",
            "cgroups/slurm/memory.max": 300 * MIB,
            "cgroups/slurm/job:1/cpu.max": "250000 100000",
            "cgroups/slurm/job:1/memory.max": 500 * MIB,
            "cgroups/slurm/job:1/step/cpu.max": "max 100000",
            "cgroups/slurm/job:1/step/memory.max": "max",
            "cgroups/slurm/other/cpu.max": "100000 100000",
        }
    )
    assert (machine.usable_cores(), machine.usable_memory()) == (3, 300 * MIB)


def test_version_1_has_a_tree_for_each_controller(tree):
    tree(
        {
            "self/cgroup": "5:memory:/a/b\n3:cpu,cpuacct:/c\n2:cpuset:/d\n0::/e",
            "cgroups/memory/memory.limit_in_bytes": 2**63 - 4096,
            "cgroups/memory/a/memory.limit_in_bytes": 200 * MIB,
            "cgroups/cpu/cpu.cfs_quota_us": -1,
            "cgroups/cpu/cpu.cfs_period_us": 100_000,
            "cgroups/cpu/c/cpu.cfs_quota_us": 400_000,
            "cgroups/cpu/c/cpu.cfs_period_us": 100_000,
        }
    )
    assert (machine.usable_cores(), machine.usable_memory()) == (4, 200 * MIB)


def test_a_container_whose_named_cgroup_is_mounted_as_the_root(tree):
    limits = {"cgroups/cpu.max": "50000 100000", "cgroups/memory.max": 100 * MIB}
    tree({"self/cgroup": "0::/docker/abc", **limits})
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 100 * MIB)


def test_with_no_cgroups_the_machine_is_the_limit(tree):
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    assert (machine.usable_cores(), machine.usable_memory()) == (64, physical)


def test_memory_that_the_process_already_holds_is_not_there_to_be_had(tree):
    pages = MIB // mmap.PAGESIZE
    tree({"cgroups/memory.max": 100 * MIB, "self/statm": f"0 {70 * pages} {10 * pages} 0 0 0 0"})
    machine.require_memory(40 * MIB, "this")
    with pytest.raises(ValueError, match=f"there are {40 * MIB:,}"):
        machine.require_memory(41 * MIB, "this")


@pytest.mark.parametrize(("running", "free"), [(2, 3), (4, 2), (5, 1), (9, 0)])
def test_only_other_processes_crowd_the_machine(running, free, tmp_path, monkeypatch):
    for task, state in enumerate("RRS"):
        (tmp_path / f"task/{task}").mkdir(parents=True)
        (tmp_path / f"task/{task}/stat").write_text(f"{task} (a) b) {state} 1")
    (tmp_path / "loadavg").write_text(f"0.1 0.1 0.1 {running}/90 77")
    monkeypatch.setattr(machine, "_SELF", tmp_path)
    monkeypatch.setattr(machine, "_LOAD", tmp_path / "loadavg")
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    monkeypatch.setattr(machine, "usable_cores", lambda: 3)
    assert machine.free_cores() == free
