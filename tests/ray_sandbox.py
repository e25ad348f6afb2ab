"""The only way in which tests and benchmarks start Ray: where no packet can leave.

On its defaults Ray probes cloud metadata addresses and reports usage. `run` switches both off, and
runs a command in a network namespace that has no default route. Inside, `cluster` starts Ray.
"""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

INIT = {
    "address": "local",
    "include_dashboard": False,
    "resources": {"TPU": 0},  # or Ray asks a metadata server about TPUs
    "object_store_memory": 100_000_000,
}
HEAD, WORKER = "192.0.2.1", "192.0.2.2"  # reserved for documentation, so nobody's real address
_OUTER = "PUFFER_OUTER_NETWORK"
# With process ids of its own, all that a namespace holds ends with its first process.
_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
_ENTER = [*_UNSHARE, *(["--map-root-user"] if os.geteuid() else [])]
_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])  # for `ip`


def _failure(*command):
    try:
        done = subprocess.run(
            [*_ENTER, *command], env={"PATH": _PATH}, capture_output=True, text=True
        )
    except OSError as error:
        return str(error)
    return (done.stderr.strip() or "it failed") if done.returncode else None


@functools.cache
def without_namespaces(reason: str) -> None:
    """Skip a test that may run only in a network namespace, unless this machine must have them."""
    import pytest

    (pytest.fail if os.environ.get("PUFFER_NEEDS_NAMESPACES") else pytest.skip)(reason)


def why_unavailable(two_nodes=False):
    """Why Ray cannot be started safely on this machine, or None if it can."""
    if reason := _failure("ip", "link", "set", "lo", "up"):
        return f"Ray is started only in a network namespace, and none can be made: {reason}"
    if two_nodes and (reason := _failure("ip", "link", "add", "type", "veth")):
        return f"two nodes need a veth pair, and none can be made: {reason}"
    return None


def run(command, **options):
    """`subprocess.run` in a new sandbox. Nothing that the command starts outlives it."""
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as home:  # socket paths are short
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # with this, Ray skips its probe
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.lower().endswith("_proxy") and not name.startswith(("RAY_", "PYTEST_"))
        } | {
            _OUTER: os.readlink("/proc/self/ns/net"),
            "HOME": home,
            "PATH": _PATH,
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *filter(None, sys.path)]),
            "RAY_TMPDIR": home,
            "RAY_worker_niceness": "0",  # or a busy machine starves the actors
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        # The shell stays as process 1, to reap orphans.
        script = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sandbox"]
        return subprocess.run([*_ENTER, *script, *map(str, command)], env=env, **options)


def is_inside():
    return os.environ.get(_OUTER) is not None and (
        os.environ[_OUTER] != os.readlink("/proc/self/ns/net")
    )


def require_inside():
    if not is_inside() or _ip("-4 route show default") or _ip("-6 route show default"):
        raise RuntimeError("Ray may be started only under ray_sandbox.run")


def enter():
    """For a script: run it again in a sandbox and exit, unless it is in one."""
    if not is_inside():
        sys.exit(why_unavailable() or run([sys.executable, *sys.argv]).returncode)


@contextlib.contextmanager
def cluster(**options):
    """Connect this process to a new cluster of one node. Yields its address."""
    require_inside()
    import ray

    try:
        yield ray.init(**INIT, **options).address_info["gcs_address"]
    finally:
        ray.shutdown()


@contextlib.contextmanager
def two_nodes(cpus_each):
    """As `cluster`, with a second node across a veth pair. Yields a function that kills it."""
    require_inside()
    import ray

    second = [*_UNSHARE, sys.executable, __file__, str(cpus_each)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(second, **pipes) as node:
        try:
            node.stdout.readline()  # its namespace now exists
            _ip(f"link add name head type veth peer name worker netns {node.pid}")
            _ip(f"address add {HEAD}/30 dev head")
            _ip(f"address add {HEAD}/32 dev lo")  # the head keeps it when the pair goes
            _ip("link set head up")
            with cluster(num_cpus=cpus_each, _node_ip_address=HEAD) as address:
                print(address, file=node.stdin, flush=True)
                deadline = time.monotonic() + 120
                while "far" not in ray.cluster_resources():
                    if node.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError("the second node did not join")
                    time.sleep(0.1)
                yield node.kill
        finally:
            node.kill()


def _be_second_node(cpus):
    print(flush=True)
    head = input()
    for words in ("link set lo up", f"address add {WORKER}/30 dev worker", "link set worker up"):
        _ip(words)
    require_inside()
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    # As ray.cluster_utils adds a node. `ray start` would need Ray's loopback default switched off.
    settings = RayParams(
        gcs_address=head,
        node_ip_address=WORKER,
        num_cpus=cpus,
        resources=INIT["resources"] | {"far": 1},
        object_store_memory=INIT["object_store_memory"],
    )
    Node(settings, head=False)
    sys.stdin.read()


def _ip(words):
    return subprocess.run(["ip", *words.split()], check=True, capture_output=True).stdout


if __name__ == "__main__":
    _be_second_node(int(sys.argv[1]))
