import itertools
import logging
import os
import random
import threading

import numpy as np
import pytest
from fragile_envs import Fragile
from toy_envs import Counter

import puffer
from puffer.ocean import catalog
from puffer.vector import Multiprocessing, Serial, autotune
from puffer.vector.auto import best_workers
from puffer.vector.probe import Cost, Probe, Reason


class Slow(Fragile):
    def step(self, action):
        self.delay = 0.1
        return super().step(0)


@pytest.fixture
def reasons(caplog):
    """Gives the reasons for Serial that have been logged so far."""
    caplog.set_level(logging.INFO, "puffer")
    return lambda: [Reason(message.partition(": ")[2]) for message in caplog.messages]


@pytest.mark.parametrize(
    ("cost", "num_envs", "cores", "workers"),
    [
        (Cost(1e-6), 8, 2, 0),
        (Cost(1e-6), 1024, 2, 2),
        (Cost(1e-4), 8, 1, 0),
        (Cost(1e-4), 8, 2, 2),
        (Cost(1e-2), 8, 6, 4),
        (Cost(1e-5, waiting=1e-2), 8, 2, 8),
        (Cost(1e-5, packing=1e-4, unpacking=5e-5), 64, 6, 0),
    ],
)
def test_the_layout_follows_from_the_cost(cost, num_envs, cores, workers):
    assert best_workers(cost, num_envs, cores) == workers


def test_slow_envs_get_workers_and_the_probe_leaves_no_trace(reasons):
    with (
        puffer.make(Slow, 2, seed=1) as envs,
        puffer.make(Slow, 2, seed=1, backend=Serial) as plain,
    ):
        assert isinstance(envs, Multiprocessing)
        assert np.array_equal(envs.reset()[0], plain.reset()[0])
    assert reasons() == []


def test_one_env_needs_no_probe(reasons):
    assert isinstance(puffer.make(Slow, 1), Serial)
    assert reasons() == [Reason.ONE_ENV]


def test_a_busy_env_on_one_core_gains_nothing_from_workers(monkeypatch, reasons):
    monkeypatch.setattr("puffer.vector.auto.usable_cores", lambda: 1)
    assert isinstance(puffer.make(Counter, 2), Serial)
    assert reasons() == [Reason.NO_GAIN]


def test_quick_envs_stay_here_while_other_processes_fill_the_cores(monkeypatch, reasons):
    monkeypatch.setattr("puffer.vector.auto.usable_cores", lambda: 2)
    monkeypatch.setattr("puffer.vector.auto.free_cores", lambda: 1)
    monkeypatch.setattr("puffer.vector.auto.probe", lambda *_: Probe(Cost(1e-5)))
    assert isinstance(puffer.make(Counter, 16), Serial)
    assert reasons() == [Reason.CROWDED]


def test_an_env_that_only_this_process_can_build_runs_in_it(reasons):
    parent = os.getpid()
    assert isinstance(puffer.make(lambda: Slow() if os.getpid() == parent else 1 / 0, 2), Serial)
    assert reasons() == [Reason.WORKERS_FAILED]


def test_an_env_that_would_play_differently_in_a_worker_runs_in_this_process(monkeypatch, reasons):
    monkeypatch.setattr(Fragile, "fail_at", lambda env, where: setattr(env, "reward", 5.0))
    with pytest.warns(UserWarning, match="plays differently in a worker") as caught:
        envs = puffer.make(Slow, 2)
    envs.reset()
    assert envs.step([0, 0])[1].tolist() == [5, 5]
    assert reasons() == [Reason.PLAYS_DIFFERENTLY]
    assert caught[0].filename == __file__


def test_an_env_that_never_repeats_itself_still_gets_workers():
    class Unseeded(Slow):
        def reset(self, **_):
            return super().reset()

    with puffer.make(Unseeded, 2) as envs:
        assert isinstance(envs, Multiprocessing)


def test_a_creator_that_cannot_be_pickled_runs_in_this_process(reasons):
    lock = threading.Lock()
    assert isinstance(puffer.make(lambda: lock and Slow(), 2), Serial)
    assert isinstance(puffer.make([Slow, lambda: lock and Slow()]), Serial)
    assert reasons() == [Reason.UNPICKLABLE, Reason.WORKERS_FAILED]
    with pytest.raises(TypeError, match='backend="serial"'):
        puffer.make(lambda: lock and Slow(), 2, backend="multiprocessing")


def test_a_creator_with_state_gives_what_it_gives_serially():
    def ids(backend):
        count = itertools.count()
        return puffer.make(lambda: Slow(next(count)), 3, backend=backend).get_attr("env_id")

    assert ids("auto") == ids("serial")


@pytest.mark.parametrize("module", [random, np.random])
def test_envs_that_draw_from_a_global_generator_keep_its_stream(module):
    draw = "random" if module is random else "numpy.random"

    class Global(Slow):
        def step(self, action):
            self.reward = __import__(draw, fromlist=["random"]).random()
            return super().step(action)

    def rewards(backend):
        module.seed(0)
        with puffer.make(Global, 2, backend=backend) as envs:
            envs.reset()
            return envs.step([0, 0])[1].tolist()

    assert rewards("auto") == rewards("serial")


def test_autotune_returns_the_arguments_of_the_fastest_layout():
    lines = []
    best = autotune(Slow, num_envs=2, seconds=0.1, report=lines.append, seed=1)
    assert best == {"num_envs": 2, "backend": "multiprocessing", "num_workers": 2, "seed": 1}
    assert len(lines) == 2 and 'backend="serial"' in lines[0]


def test_autotune_gives_an_ocean_env_threads_and_one_whole_batch():
    best = autotune(catalog.header("cartpole"), 64, seconds=0.01, report=None)
    assert best.keys() == {"num_envs", "threads", "batch_size"} and best["num_envs"] == 64
