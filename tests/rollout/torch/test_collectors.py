"""What the torch collectors tell a behaviour and a buffer, whatever the algorithm."""

from collections import defaultdict
from dataclasses import astuple

import numpy as np
import pytest
import torch
from ocean import fixtures, stand_in
from scripted_envs import Scripted, random_script
from torch_runs import chaos

import puffer
from puffer.core.vec_env import engine_of
from puffer.rollout.torch.collectors import DeviceCollector, torch_collector
from puffer.training.trainer import start_envs
from puffer.util.ranks import ALONE


class Spy:
    """A behaviour that takes the first legal action, and a buffer that lists each row's calls."""

    def __init__(self, engine):
        self.calls, self._ids = defaultdict(list), torch.arange(engine.batch.num_rows)

    def act(self, rows, obs, legal):
        return torch.zeros(len(obs), dtype=int) if legal is None else legal.int().argmax(1), {}

    def reset(self, rows):
        self._note(rows, "reset", rows.mask)

    def open(self, rows, obs, actions, extras):
        self._note(rows, "open", obs)

    def reward(self, rows, rewards):
        self._note(rows, "reward", rewards)

    def close(self, rows, next_obs, ending):
        self._note(rows, ending.name, next_obs)

    def _note(self, rows, call, values):
        for row, value in zip(self._ids[rows.ids][rows.mask], values[rows.mask], strict=True):
            self.calls[row.item()].append((call, value.tolist()))


def started(engine):
    start_envs(engine, 0, ALONE)
    return torch_collector(engine, torch.device("cpu"), ALONE), Spy(engine)


def test_a_buffer_is_told_of_every_transition_with_raw_observations():
    script = random_script(12, 4, live=0.7, ends=0.2)
    script.terminals[3, 1], script.truncations[3, 1] = False, True
    collector, spy = started(Scripted(script, lost_step=3))
    stats = collector.collect(spy, spy, 12)

    ended = script.terminals | script.truncations
    assert (stats.steps, stats.episodes) == (script.masks[:12].sum(), ended.sum())
    assert (script.terminals & script.truncations).any()
    for row in range(4):
        wanted = []
        for step in range(1, 13):
            if script.masks[step - 1, row]:
                wanted.append(("open", script.observations[step - 1, row].tolist()))
            wanted.append(("reward", script.rewards[step, row].item()))
            if ended[step, row]:
                ending = "TERMINATED" if script.terminals[step, row] else "TRUNCATED"
                ending = "LOST" if (step, row) == (3, 1) else ending
                wanted += [(ending, script.final_observations[step, row].tolist()), ("reset", True)]
        if script.masks[12, row]:
            wanted.append(("CUT", script.observations[12, row].tolist()))
        assert spy.calls[row] == wanted


def test_asynchronous_batches_give_each_row_the_same_calls():
    seen = []
    for batch_size, steps in (None, 20), (2, 10):
        collector, spy = started(engine_of(chaos(batch_size=batch_size)))
        collector.collect(spy, spy, steps)
        collector.collect(spy, spy, 5)
        # Only rows that are ready are cut, and one that arrives from its reset has a reward of 0.
        rows = [spy.calls[row] for row in range(12)]
        seen.append([[c for c in row if c[0] != "CUT" and c != ("reward", 0)] for row in rows])
    for whole, start in zip(*seen, strict=True):
        assert len(start) > 15 and start == whole[: len(start)]


@pytest.mark.parametrize("name", ["cartpole", "nim", "relay"])
def test_envs_on_the_device_give_the_calls_and_totals_of_those_on_the_host(name):
    seen = []
    for make in (fixtures.make, stand_in.make):
        collector, spy = started(engine_of(make(name, 5, copy=False, max_steps=9)))
        seen.append((astuple(collector.collect(spy, spy, 20))[:4], spy.calls))
    assert isinstance(collector, DeviceCollector)
    assert seen[0] == seen[1] and seen[0][0][1] > 0


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_reward_on_the_device_that_is_not_finite_names_its_env(bad, monkeypatch):
    engine = engine_of(stand_in.make("cartpole", 4, copy=False))
    step = engine.step

    def spoiled(actions):
        step(actions)
        engine.batch.rewards[1:3] = torch.tensor([3e38, bad])

    monkeypatch.setattr(engine, "step", spoiled)
    collector, spy = started(engine)
    with pytest.raises(puffer.EnvError, match="env 2 returned a NaN or infinite reward"):
        collector.collect(spy, spy, 3)
