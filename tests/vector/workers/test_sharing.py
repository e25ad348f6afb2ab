"""Objects that envs share with the script, under backend="auto"."""

import time
import types
import warnings
from functools import partial

import gymnasium
import numpy as np
import pytest
from toy_envs import Counter

import puffer
from puffer.vector import Multiprocessing
from puffer.vector.creators import FromSpec
from puffer.vector.probe import probe
from puffer.vector.workers.sharing import watch_in_script


class Keeper(Counter):
    def __init__(self, kept=None):
        super().__init__()
        self.kept = kept

    def step(self, action):
        time.sleep(0.005)
        return super().step(action)


class Reporter(Keeper):
    def reset(self, *, seed=None, options=None):
        if options:
            self.kept.append(options)
        return super().reset(seed=seed)


def notices(creator, change):
    """Whether `change` is seen among the objects that an env from `creator` keeps."""
    found = probe(creator, None)
    assert found.reason is None
    watch = watch_in_script(found.shared)
    with warnings.catch_warnings(record=True, action="always") as caught:
        watch.check()
        assert not caught
        change()
        watch.check()
    return bool(caught)


def test_a_change_to_what_an_env_keeps_is_seen():
    config, table, space, level = {"a": [1]}, np.zeros(100_000), types.SimpleNamespace(a=1), 1

    def promote():
        nonlocal level
        level += 1

    class Local(Counter):
        rate = 1

        def describe(self):
            return level

    assert notices(lambda: Keeper(config), lambda: config["a"].append(2))
    assert notices(lambda: Keeper({"inner": config["a"]}), lambda: config["a"].append(3))
    assert notices(lambda: Keeper(lambda: config["a"]), config.clear)
    assert notices(lambda: Keeper(table[:5]), lambda: table.fill(1))
    assert notices(partial(Keeper, kept=space), lambda: setattr(space, "a", 2))
    assert notices(Local, promote)
    assert notices(lambda: Local(), lambda: setattr(Local, "rate", 2))


def test_a_change_to_what_only_built_the_env_is_not():
    config, size = {"a": 1}, 1

    def grow():
        nonlocal size
        size += 1

    class Local(Counter):
        def __init__(self):
            super().__init__()
            self.size = size

    assert not notices(lambda: Keeper(dict(config)), lambda: config.update(a=2))
    assert not notices(lambda: Keeper(size), grow)
    assert not notices(Local, lambda: (grow(), Local().action_space.sample()))


@pytest.mark.parametrize(
    "creator",
    [
        Keeper,
        lambda: Keeper("a"),
        partial(FromSpec(gymnasium.spec("FrozenLake-v1")), desc=["SG"]),
        FromSpec(gymnasium.spec("CartPole-v1")),
    ],
)
def test_an_ordinary_creator_leaves_nothing_to_watch(creator):
    found = probe(creator, None)
    assert (found.reason, found.shared) == (None, [])


def test_auto_warns_of_a_change_on_either_side_and_not_before():
    kept = []
    with warnings.catch_warnings(action="error"):
        envs = puffer.make(lambda: Reporter(kept), 2)
        assert isinstance(envs, Multiprocessing)
        envs.reset(options={"late": True})
        envs.step([0, 0])
    kept.append(1)
    with pytest.warns(UserWarning, match='script has changed an object of type list.*"serial"'):
        envs.step([0, 0])
    with pytest.warns(UserWarning, match='an env has changed an object of type list.*"serial"'):
        envs.close()
