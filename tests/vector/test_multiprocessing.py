import gc
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from fragile_envs import Fragile, all_end, fragile, interrupt_a_step, stat

import puffer
from puffer.core.vec_env import engine_of
from puffer.errors import UserError
from puffer.sweep import pools
from puffer.util.machine import usable_cores
from puffer.vector.workers import control_block, pool

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
SCRIPT_ENV = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


def history(envs):
    """Every byte of the batch and every info, through steps, holds and partial resets."""
    rng, seen = np.random.default_rng(0), []
    with envs:
        seen.append(repr(envs.reset(seed=3)[1]))
        envs.action_space.seed(0)
        for step in range(90):
            some = rng.random(envs.num_envs) < 0.3
            if step % 40 == 39:
                infos = envs.reset(mask=some)[1]
            else:
                infos = engine_of(envs).step(
                    envs.action_space.sample(), some if step % 7 == 6 else None
                )
            seen += [repr(infos), engine_of(envs).batch.slab.tobytes()]
    return seen


@pytest.mark.parametrize(
    ("env", "num_envs", "workers"),
    [
        ("CartPole-v1", 1, 3),
        ("CartPole-v1", 7, 3),
        ("Taxi", 5, 2),
        ("Hopper-v5", 3, 2),
        ("mpe2.simple_tag_v4:parallel_env", 3, 2),
    ],
)
def test_workers_give_the_same_bytes_as_serial(env, num_envs, workers):
    expected = history(puffer.make(env, num_envs, backend="serial"))
    assert history(puffer.make(env, num_envs, num_workers=workers)) == expected


@pytest.fixture
def not_linux(monkeypatch):
    """Workers that start from now on wait and share memory as they would on macOS."""
    monkeypatch.setattr(control_block, "IS_LINUX", False)
    monkeypatch.delattr(os, "memfd_create", raising=False)


@pytest.fixture(params=["linux", "not_linux"])
def each_system(request):
    if request.param == "not_linux":
        request.getfixturevalue("not_linux")


def test_pipes_and_plain_files_stand_in_for_futex_and_memfd(not_linux):
    expected = history(puffer.make("CartPole-v1", 3, backend="serial"))
    assert history(puffer.make("CartPole-v1", 3, num_workers=2)) == expected
    with puffer.make(fragile(1), num_workers=1) as envs:
        envs.reset()
        envs.set_attr("delay", 0.02)  # long enough for each side to fall asleep
        envs.set_attr("info", {"big": "x" * 2**20})
        time.sleep(0.02)
        assert envs.step([0])[4][0]["big"] == "x" * 2**20
        with pytest.raises(puffer.EnvError, match="SIGKILL"):
            envs.step([1])


@pytest.mark.parametrize("where", ["constructor", "reset", "step"])
@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("raise", r"(?s)env 2 raised ZeroDivisionError.*Traceback.*fail_at"),
        ("abort", r"\(envs 0-2\) was killed by SIGKILL while \w+ env 2"),
        ("exit", r"exited with code 3 while \w+ env 2"),
        ("sys.exit", "env 2 exited with code 4"),
        ("hang", r"timed out .* while \w+ env 2"),
    ],
)
def test_a_failure_names_the_env_and_the_cause(how, cause, where, monkeypatch):
    monkeypatch.setattr(pool, "SLOW_COMMAND", 0.5)
    creators = [*fragile(2), partial(Fragile, 2, how, where)]
    with (
        pytest.raises(puffer.EnvError, match=cause) as caught,
        puffer.make(creators, num_workers=1, timeout=0.5 if how == "hang" else None) as envs,
    ):
        envs.reset()
        envs.step([0, 0, 0])
    kind = {"abort": "died", "exit": "died", "hang": "timed_out"}.get(how, "raised")
    phase = "build" if where == "constructor" else where
    assert (caught.value.env, caught.value.phase, caught.value.kind) == (2, phase, kind)


def test_a_bug_in_a_worker_is_not_taken_for_the_users_mistake():
    def creator():
        from puffer.vector.workers import wire

        wire.pack_infos = lambda infos: int("planted")
        return Fragile()

    with puffer.make(creator, num_workers=1) as envs:
        with pytest.raises(UserError, match="leave the batch behind"):
            envs.call("step", 0)
        with pytest.raises(puffer.EnvError, match=r"(?s)raised ValueError.*Traceback.*planted"):
            envs.reset()


@linux_only
def test_workers_that_step_together_and_fill_the_cores_get_one_each():
    cores = sorted(os.sched_getaffinity(0))[: min(2, usable_cores())]
    with ThreadPoolExecutor(1) as thread:  # a thread's affinity is its own, and children inherit it
        thread.submit(os.sched_setaffinity, 0, cores).result()
        for batch_size, expected in [(2, [{cores[0]}, {cores[-1]}]), (1, [set(cores)] * 2)]:
            made = thread.submit(puffer.make, fragile(2), num_workers=2, batch_size=batch_size)
            with made.result() as envs:
                assert list(map(os.sched_getaffinity, envs.get_attr("pid"))) == expected


@pytest.mark.parametrize("how", ["abort", "raise"])
def test_a_failure_is_reported_while_another_worker_hangs(how, monkeypatch):
    monkeypatch.setattr(pool, "CLOSING", 0.3)
    with puffer.make(
        [partial(Fragile, 0, "hang"), partial(Fragile, 1, how)], num_workers=2
    ) as envs:
        pids = envs.get_attr("pid")
        envs.reset()
        with pytest.raises(puffer.EnvError, match="env 1"):
            envs.step([1, 1])
    assert all_end(pids)


def test_every_call_after_a_death_repeats_its_cause():
    with puffer.make(fragile(1), num_workers=1) as envs:
        envs.reset()
        for call in [partial(envs.step, [1])] * 2 + [envs.reset, partial(envs.get_attr, "pid")]:
            with pytest.raises(puffer.EnvError, match="SIGKILL"):
                call()


def test_workers_outlive_errors_interrupts_and_the_thread_that_made_them():
    made = []
    maker = threading.Thread(
        target=lambda: made.append(puffer.make(fragile(3, how="raise"), num_workers=2))
    )
    maker.start()
    maker.join()
    with made[0] as envs:
        envs.reset()
        with pytest.raises((puffer.EnvError, AttributeError), match="typo"):
            envs.get_attr("typo")
        with pytest.raises(TypeError, match="cannot be pickled"):
            envs.set_attr("info", threading.Lock())
        envs.set_attr("unsendable", lambda: threading.Lock())
        with pytest.raises(puffer.EnvError, match="cannot be pickled"):
            envs.call("unsendable")
        with pytest.raises(puffer.EnvError, match="ZeroDivisionError"):
            envs.step([1, 0, 0])
        with pytest.raises(puffer.UsageError, match="reset"):
            envs.step([0, 0, 0])
        interrupt_a_step(envs)
        assert envs.get_attr("env_id", [2, 0, 2]) == [2, 0, 2]


def test_an_info_that_cannot_be_pickled_is_sent_as_its_repr():
    def creator():
        env = Fragile()
        env.info = {"lock": threading.Lock(), "fine": {1, 2}}
        return env

    with puffer.make(creator, num_workers=1) as envs:
        envs.reset()
        with pytest.warns(UserWarning, match=r"env 0's info\['lock'\] cannot be pickled"):
            (info,) = envs.step([0])[4]
    assert info["fine"] == {1, 2} and "lock" in info["lock"]


def test_close_closes_each_env_with_a_large_reply_unread(tmp_path, each_system):
    envs = puffer.make(fragile(3, log=tmp_path), num_workers=2)
    envs.reset()
    big = np.arange(2**18, dtype=np.int32)
    envs.set_attr("info", {"big": big})
    assert all(np.array_equal(info["big"], big) for info in envs.step([0, 0, 0])[4])
    envs.send([0, 0, 0])
    envs.close()
    envs.close()
    assert sorted(os.listdir(tmp_path)) == ["0", "1", "2"]
    assert envs.observations[:, 1].tolist() == [2, 2, 2]


@linux_only
def test_pools_leave_no_descriptor_thread_or_child(each_system):
    def counts():
        children = Path(f"/proc/self/task/{os.getpid()}/children")
        threads = threading.active_count()
        return os.listdir("/proc/self/fd"), threads, children.exists() and children.read_text()

    gc.collect()
    before, kept = counts(), []
    for _ in range(3):
        kept.append(puffer.make(fragile(2), num_workers=2))
        kept[-1].close()
    puffer.make(fragile(1), num_workers=1)  # dropped without being closed
    with pytest.raises(puffer.EnvError):
        puffer.make(fragile(1, where="constructor"), num_workers=1)
    gc.collect()
    assert counts() == before


@linux_only
def test_idle_workers_use_no_cpu(each_system):
    with puffer.make(fragile(2), num_workers=2) as envs:
        envs.reset()
        pids = envs.get_attr("pid")
        ticks = []
        for pause in (0.1, 0.5):
            time.sleep(pause)
            ticks.append(sum(int(field) for pid in pids for field in stat(pid)[11:13]))
    assert ticks[1] - ticks[0] <= 2


@linux_only
@pytest.mark.parametrize("ending", ["exception", "SIGINT", "SIGKILL"])
def test_no_worker_outlives_its_script(ending):
    script = f"""
import puffer.vector.workers.pool
from fragile_envs import fragile
puffer.vector.workers.pool.CLOSING = 0.3
envs = puffer.make(fragile(2, how="hang"), num_workers=2)
pids = envs.get_attr("pid")
envs.reset()
envs.send([1, 0])
print(*pids, flush=True)
assert {ending != "exception"}
envs.recv()
"""
    shared = set(os.listdir("/dev/shm"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], env=SCRIPT_ENV, **pipes) as parent:
        pids = [int(word) for word in parent.stdout.readline().split()]
        if ending != "exception":
            parent.send_signal(signal.Signals[ending])
        assert parent.wait(30) != 0
    assert len(pids) == 2 and all_end(pids)
    assert set(os.listdir("/dev/shm")) <= shared


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
import enum, gymnasium, puffer.emulation, puffer.ocean
from puffer import vector
from fragile_envs import Fragile
print("started")

def make(buf=None, seed=0):
    env = gymnasium.make("CartPole-v1")
    return puffer.emulation.GymnasiumPufferEnv(env=env, buf=buf, seed=seed)

envs = vector.make(make, num_envs=8, num_workers=4, backend=vector.Multiprocessing)
envs.reset()
assert envs.step(envs.action_space.sample())[0].shape == (8, 4)

class Mood(enum.Enum):
    CALM = 1
    def label(self):
        return LABEL

class Own(Fragile):
    def step(self, action):
        return *super().step(action)[:4], {"mood": Mood.CALM}

LABEL = "old"
gymnasium.register("Own-v0", Own)
envs = vector.make(lambda: gymnasium.make("Own-v0"), num_workers=1)
envs.reset()
assert envs.step([0])[4][0]["mood"] is Mood.CALM
LABEL = "new"
assert Mood.CALM.label() == "new"
""")
    done = subprocess.run([sys.executable, script], env=SCRIPT_ENV, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_workers": 0}, "at least 1"),
        ({"timeout": 0}, "more than 0"),
        ({"timeout": "1"}, "number of seconds"),
        ({"on_failure": "restrat"}, "did you mean restart"),
        ({"batch_size": 3}, "from 1 to 2"),
        ({"first_ready": True}, "needs a batch_size"),
        ({"backend": "serial", "timeout": 1}, "needs workers"),
        ({"backend": "serial", "on_failure": "restart"}, "needs workers"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        puffer.make(fragile(2), **arguments)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("workers", "memory"), [(5000, 2**50), (1000, 2**34)])
def test_too_many_workers_or_jobs_are_refused_before_any_starts(workers, memory, monkeypatch):
    monkeypatch.setattr("puffer.util.spawn.usable_memory", lambda: memory)
    monkeypatch.delattr(subprocess, "Popen")
    with pytest.raises(ValueError, match=f"{workers:,} workers are too many"):
        puffer.make(Fragile, workers, num_workers=workers)
    with pytest.raises(ValueError, match=f"{workers:,} jobs are too many"):
        pools.local(workers)


def test_a_fork_cannot_step_or_close_its_parents_envs():
    with puffer.make(Fragile, num_workers=1) as envs:
        envs.reset()
        if not (child := os.fork()):
            try:
                with envs, pytest.raises(puffer.UsageError, match="forked from"):
                    envs.step([0])
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert envs.step([0])[0][0, 1] == 1


def test_threads_that_ask_at_once_each_get_their_own_answer():
    with ThreadPoolExecutor(2) as pool, puffer.make(Fragile, num_workers=1) as envs:
        answers = pool.map(envs.get_attr, ["how", "where"] * 20, timeout=30)
        assert list(answers) == [["abort"], ["action"]] * 20
