"""What a spare env shows: its cost, and any reason to keep it in this process."""

import itertools
import random
import threading
from functools import partial

import numpy as np
import pytest
from fragile_envs import Fragile
from toy_envs import Counter, Noise

from puffer.vector.probe import Reason, probe


def test_a_sound_env_has_a_cost_and_a_trace_that_repeats():
    first, second = probe(Noise, None), probe(Noise, None)
    assert first.reason is None
    assert first.cost.computing > 0
    assert first.trace[:2] == second.trace[:2] != probe(Counter, None).trace[:2]


def test_a_creator_that_cannot_be_pickled_is_never_called():
    lock = threading.Lock()
    found = probe(lambda: lock.acquire() and Counter(), None)
    assert (found.reason, found.cost, lock.locked()) == (Reason.UNPICKLABLE, None, False)


@pytest.mark.parametrize("where", ["constructor", "reset", "step"])
def test_a_failure_of_the_spare_is_a_reason_and_not_an_error(where):
    class Sure(Fragile):  # on a busy machine, the probe may never draw the action that fails
        def step(self, action):
            return super().step(0)

    found = probe(partial(Sure, how="raise", where=where), None)
    assert (found.reason, found.cost) == (Reason.SPARE_FAILED, None)


def test_a_creator_that_changes_is_found_out_by_its_copy():
    count, locks = itertools.count(), []
    assert probe(lambda: Counter(next(count)), None).reason is Reason.STATEFUL_CREATOR
    found = probe(lambda: locks.append(threading.Lock()) or Counter(), None)
    assert found.reason is Reason.STATEFUL_CREATOR
    assert (next(count), locks) == (0, [])


@pytest.mark.parametrize("name", ["random", "numpy", "torch"])
def test_a_draw_from_a_global_generator_is_found_and_undone(name):
    import torch

    seed, sample = {
        "random": (random.seed, random.random),
        "numpy": (np.random.seed, np.random.rand),
        "torch": (torch.manual_seed, partial(torch.rand, 1)),
    }[name]

    class Global(Counter):
        def step(self, action):
            sample()
            return super().step(action)

    seed(0)
    assert probe(Global, None).reason is Reason.GLOBAL_GENERATOR
    after = sample()
    seed(0)
    assert after == sample()
