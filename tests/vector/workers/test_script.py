"""An env in a worker sees what it would see in the script."""

import os
import subprocess
import sys

import pytest

SCRIPT_ENV = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
OPENING = """
import linecache, multiprocessing, sys
import gymnasium, numpy as np, puffer
from fragile_envs import Fragile

def square(number):
    return number * number

class Own(Fragile):
    def pooled(self, method, function=None):
        with multiprocessing.get_context(method).Pool(1) as pool:
            return pool.map_async(function or square, [2, 3]).get(60)

    def settings(self):
        return sys.argv[1:], sys.getrecursionlimit(), np.geterr()["divide"]

    def start_method(self):
        return multiprocessing.get_start_method()

    def fail(self):
        return {}["missing"]
"""


def run(folder, body, *flags):
    (folder / "trial.py").write_text(OPENING + body)
    command = [sys.executable, "trial.py", *flags]
    done = subprocess.run(command, cwd=folder, env=SCRIPT_ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_worker_has_the_scripts_settings_functions_and_source(tmp_path):
    body = """
def cube(number):
    return number ** 3

if __name__ == "__main__":
    sys.setrecursionlimit(1234)
    np.seterr(divide="raise")
    multiprocessing.set_start_method("spawn")
    gymnasium.register("Own-v0", Own)
    cell = "def late():\\n    return 1 / 0\\n"
    linecache.cache["<cell 1>"] = len(cell), None, cell.splitlines(True), "<cell 1>"
    exec(compile(cell, "<cell 1>", "exec"))
    Own.late = staticmethod(late)
    with puffer.make(Own, num_workers=1) as envs:
        assert envs.call("settings") == [(["--size", "3"], 1234, "raise")]
        assert envs.call("pooled", "fork") == envs.call("pooled", "spawn") == [[4, 9]]
        assert envs.call("start_method") == ["spawn"]
        assert envs.call("pooled", "fork", cube) == [[8, 27]]
        for name, file, line in [("fail", "trial.py", '{}["missing"]'), ("late", "cell", "1 / 0")]:
            try:
                sys.exit(envs.call(name))
            except puffer.EnvError as error:
                assert file in str(error) and line in str(error), error
"""
    run(tmp_path, body, "--size", "3")


def test_a_script_with_no_main_guard_is_not_run_again_by_an_envs_pool(tmp_path):
    body = """
gymnasium.register("Own-v0", "__main__:Own")
with puffer.make(lambda: gymnasium.make("Own-v0"), num_workers=1) as envs:
    assert envs.call("pooled", "spawn", abs) == [[2, 3]]
"""
    run(tmp_path, body)


@pytest.mark.skipif(sys.platform != "linux", reason="writes to /dev/full")
@pytest.mark.parametrize(
    "damage",
    [
        "os.closerange(0, 3)",
        "os.closerange(1, 3); logs = [open(os.devnull), open(os.devnull)]",
        "os.dup2(os.open('/dev/full', os.O_WRONLY), 1)\n"
        "r, w = os.pipe(); os.dup2(w, 2); os.close(r)",
    ],
    ids=["closed", "reused", "full"],
)
def test_an_env_may_print_whatever_has_become_of_the_streams(tmp_path, damage):
    body = f"""
import os

class Loud(Fragile):
    def step(self, action):
        print("out"), print("error", file=sys.stderr), sys.stdout.buffer.write(b"bytes")
        return super().step(action)

{damage}
with puffer.make(Loud, num_workers=1) as envs:
    envs.reset()
    envs.step([0])
"""
    run(tmp_path, body)
