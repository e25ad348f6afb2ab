"""Steps that Python takes, changes from outside, and the checks against the twins."""

import os
import signal
import threading
import time
import types

import numpy as np
import pytest
from compiled_envs import Pair, Walk, brief_checks, shared_libraries  # noqa: F401

import puffer
from puffer.compiler.front import registry
from puffer.core.vec_env import engine_of
from puffer.vector.compiled import building, supervisor

BONUS = 1.0


@pytest.fixture(autouse=True)
def prompt_rebuilds(monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_PATIENCE", 0)


class Rare(Walk):
    def __init__(self):
        super().__init__()
        self.grid, self.seen = np.zeros((2, 3)), {0}
        self.row = self.grid[1]

    def extra(self, action):
        self.grid += self.np_random.random()
        self.seen.add(int(self.place * 9) * 8)
        if len(self.trail) == 5:
            print("halfway", self.seen.pop())
        return self.row[0] + next(iter(self.seen), 0)


def test_a_line_that_cannot_be_compiled_costs_only_its_own_steps(capsys):
    pair = Pair(Rare)
    assert capsys.readouterr().out == ""
    assert 0.05 < pair.play(90) < 0.15
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) > 40 and all(lines.count(line) % 2 == 0 for line in lines)
    ((site, _),) = pair.engine.supervisor.traps.items()
    assert (
        site.file == __file__
        and site.text.startswith("print(")
        and site.reason == "a call of print"
    )


def test_an_env_that_is_held_when_its_check_is_due_loses_no_step(capsys):
    pair = Pair(Rare)
    pair.reset()
    for _ in range(supervisor.FIRST_CHECKS):
        for envs in (pair.ours, pair.theirs):
            engine_of(envs).step(np.zeros(4, int), np.ones(4, bool))
        pair.play(7)


class Growing(Walk):
    def extra(self, action):
        self.big = (
            3 if len(self.trail) in (1, 7) else self.big * 2**20 if len(self.trail) < 7 else 5
        )
        return self.big % 7


def test_an_env_whose_int_has_grown_huge_stays_in_python_until_it_fits_again():
    assert 0.05 < Pair(Growing, env_kwargs={"length": 30}).play(60) < 0.5


class Failing(Walk):
    def extra(self, action):
        return 1 / (99 - self.episodes)


def test_an_error_is_the_same_env_error_with_the_same_traceback():
    pair, messages = Pair(Failing), []
    pair.play(5)
    pair.set_attr("episodes", 99, indices=[2])
    for envs in (pair.ours, pair.theirs):
        with pytest.raises(puffer.EnvError, match="env 2 raised ZeroDivisionError") as caught:
            envs.step([1, 1, 1, 1])
        messages.append(str(caught.value).partition("compiled_envs.py")[2])
    assert messages[0] == messages[1] and "return 1 / (99" in messages[0]
    with pytest.raises(puffer.errors.UsageError, match="reset every env"):
        pair.ours.step([1, 1, 1, 1])
    pair.ours.reset(seed=0)
    pair.ours.step([1, 1, 1, 1])


class Misshapen(Walk):
    def observation(self):
        return np.zeros(3 if self.length == 1 else 2, np.float32)


def test_a_bad_observation_gets_the_usual_message():
    envs = puffer.make(Misshapen, 2, compile=True)
    envs.reset()
    envs.set_attr("length", 1)
    with pytest.raises(puffer.EnvError, match=r"env 0 returned observation with shape \(3,\)"):
        envs.step([0, 0])


class Endless(Walk):
    def extra(self, action):
        while self.episodes == 1000:
            self.place += 0
        return 0


def test_an_endless_loop_can_be_interrupted():
    envs = puffer.make(Endless, 64, compile=True)
    envs.reset()
    envs.set_attr("episodes", 1000)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        envs.step(np.zeros(64, int))
    assert time.monotonic() - began < 30


def test_set_attr_changes_what_was_a_constant():
    pair = Pair(Walk)
    pair.play(5)
    builds = set()
    for speed in (0.5, 0.25, 0.125):
        pair.set_attr("speed", speed)
        pair.play(3)
        assert pair.play(5) == 0
        builds.add(pair.engine.twins.driver)
    assert len(builds) == 1


class Tuned(Walk):
    weight = 2

    def __init__(self, config, options, table, levels):
        super().__init__()
        self.config, self.options, self.table, self.levels = config, options, table, levels

    def extra(self, action):
        own = self.config["scale"] + self.options.offset + self.table[action] + sum(self.levels)
        return own * self.weight + BONUS + self.gift()

    def gift(self):
        return 0


def test_whatever_the_script_changes_takes_effect(monkeypatch):
    config, options, table, levels = (
        {"scale": 1.0},
        types.SimpleNamespace(offset=0),
        np.ones(3),
        [1],
    )
    pair = Pair(lambda: Tuned(config, options, table, levels))
    changes = [
        lambda: config.update(scale=config["scale"] + 1),
        lambda: table.__imul__(3),
        lambda: setattr(options, "offset", options.offset + 0.5),
        lambda: levels.append(4),
        lambda: monkeypatch.setattr(Tuned, "weight", Tuned.weight + 1),
        lambda: monkeypatch.setitem(globals(), "BONUS", BONUS * 2),
    ]
    for change in changes * 2:
        change()
        pair.play(2)
    for change in changes:
        change()
        assert pair.play(2) == 0
    monkeypatch.setattr(Tuned, "gift", lambda self: 100)
    pair.play(3)
    assert pair.play(3) == 0 and pair.ours.rewards.min() > 100


class Late(Walk):
    def __init__(self, log):
        super().__init__()
        self.logs = [log, []]

    def extra(self, action):
        self.logs[self.episodes < 50].append(1)
        return len(self.logs[0])


def test_a_late_write_to_a_shared_object_moves_every_env_to_python():
    log = []
    envs = puffer.make(lambda: Late(log), 3, compile=True)
    envs.reset()
    envs.set_attr("episodes", 50)
    with pytest.warns(UserWarning, match="stepped in Python from now on"):
        envs.step([1, 1, 1])
    envs.step([1, 1, 1])
    assert len(log) == 6 and engine_of(envs).twins.in_python == {0, 1, 2}


class Rounding(Walk):
    def extra(self, action):
        self.hidden = min(self.place, 0.0) if self.episodes >= self.length else 0.0
        return 0


@pytest.fixture
def faulty_compiler(monkeypatch):
    monkeypatch.setitem(
        registry.FUNCTIONS, id(min), registry.FUNCTIONS[id(max)]._replace(target=min)
    )


def test_the_first_check_names_the_field_and_the_step(faulty_compiler):
    with pytest.raises(
        puffer.CompileError, match=r"step 1 of an episode: self.env.hidden is .* when compiled"
    ):
        puffer.make(Rounding, compile=True, env_kwargs={"length": 1})


def test_a_sampled_check_finds_what_the_first_could_not_reach(faulty_compiler, monkeypatch):
    monkeypatch.setattr(building, "CHECK_STEPS", 3)
    envs = puffer.make(Rounding, 8, compile=True, env_kwargs={"length": 30})
    envs.reset()
    with pytest.raises(puffer.CompileError, match="differs from its Python"):
        for _ in range(10**6):
            envs.step(np.ones(8, int))
