"""Runs each file of tests that needs Ray in a sandbox of its own, where they share a cluster."""

import subprocess
import sys
from pathlib import Path

import pytest
import ray_sandbox

pytestmark = pytest.mark.no_sanitizer


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "name", ["one_node", pytest.param("two_nodes", marks=pytest.mark.exhaustive)]
)
def test_on_ray(name, pytestconfig):
    if reason := ray_sandbox.why_unavailable(two_nodes=name == "two_nodes"):
        ray_sandbox.without_namespaces(reason)
    tests = Path(__file__).with_name(f"on_{name}.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    command += ["--exhaustive"] * pytestconfig.getoption("--exhaustive")
    done = ray_sandbox.run(
        command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert done.returncode == 0, done.stdout.decode()


def test_the_launcher_starts_no_cluster_outside_a_sandbox():
    with pytest.raises(RuntimeError, match=r"only under ray_sandbox\.run"):
        ray_sandbox.require_inside()
