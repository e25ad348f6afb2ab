from functools import partial

import numpy as np
import pytest
from backends import serial_only
from gymnasium import spaces

import puffer


class Walkers(puffer.PufferEnv):
    """Agent i counts its steps, in a view made by the constructor, and is truncated at i + 2."""

    def __init__(self, buf=None, keeps_finals=True, action_space=None):
        self.single_observation_space = spaces.Box(0, 9, (1,), np.float32)
        self.single_action_space = action_space or spaces.Discrete(2)
        self.num_agents = 2
        self.has_action_masks = True
        super().__init__(buf)
        self.steps, self.keeps_finals = self.observations[:, 0], keeps_finals

    def reset(self, seed=None):
        self.steps[:] = 0
        return self.observations, []

    def step(self, actions):
        self.steps += 1
        self.rewards[:] = actions
        self.truncations[:] = self.steps == [2, 3]
        if self.keeps_finals:
            self.final_observations[:] = self.observations
        self.steps[self.truncations] = 0
        self.action_masks[:, 0] = self.steps > 0
        infos = [{"note": 1, "agent_id": 1}, {"note": 2}, {}, {"note": 3}]
        return self.observations, self.rewards, self.terminals, self.truncations, infos


@pytest.mark.parametrize("creator", [Walkers, lambda: Walkers()], ids=["with buf", "without"])
def test_a_puffer_env_fills_every_array(make, creator):
    envs = make(creator, 3)
    envs.reset()
    assert (envs.num_envs, envs.num_agents) == (3, 6)
    envs.step([1] * 6)
    observations, rewards, _, truncations, infos = envs.step([1, 0] * 3)
    assert observations.ravel().tolist() == [0, 2] * 3
    assert rewards.tolist() == truncations.tolist() == [1, 0] * 3
    assert envs.action_masks[:, 0].tolist() == [False, True] * 3
    assert envs.final_observations[::2].ravel().tolist() == [2] * 3
    assert sorted((info["note"], info["agent_id"]) for info in infos if info["env_id"] == 2) == [
        (1, 5),
        (2, 4),
        (3, 4),
    ]
    resets = [envs.step([1] * 6) and envs.env_resets[0] for _ in range(4)]
    assert resets == [False, False, False, True]
    assert envs.episode_lengths.tolist() == envs.episode_returns.tolist() == [2, 3] * 3


def test_a_puffer_env_that_takes_buf_writes_straight_into_the_batch():
    envs = puffer.make(Walkers, 3, backend=puffer.PufferEnv)
    envs.observations[:, 0] = np.arange(6)
    assert [steps.tolist() for steps in envs.get_attr("steps")] == [[0, 1], [2, 3], [4, 5]]


def test_truncating_with_no_final_observation_is_warned_of():
    envs = puffer.make(partial(Walkers, keeps_finals=False), backend="serial")
    envs.reset()
    envs.step([0, 0])
    with pytest.warns(UserWarning, match="without writing final_observations"):
        envs.step([0, 0])


class Rounds(Walkers):
    """Leaves its restarts to the engine."""

    def reset(self, seed=None):
        self.done = False
        return super().reset(seed)

    def step(self, actions):
        self.steps += 1
        if self.steps[0] == 2:
            self.done = self.terminals[0] = True
            self.rewards[0] = 5
        return self.observations, self.rewards, self.terminals, self.truncations, []


@serial_only
def test_an_env_that_sets_done_is_restarted_with_a_flag_on_every_row(make):
    envs = make(Rounds)
    envs.reset()
    for _ in range(2):
        assert not any(array.any() for array in envs.step([0, 0])[1:4])
        results = [array.ravel().tolist() for array in envs.step([0, 0])[:4]]
        assert results == [[0, 0], [5, 0], [True, False], [False, True]]
        assert envs.final_observations.tolist() == [[2], [2]] and envs.env_resets.all()


class WrongShape(Walkers):
    def reset(self, seed=None):
        return np.zeros(1), []


class NoSuper(Walkers):
    def __init__(self):
        pass


def test_a_faulty_puffer_env_gets_a_clear_error():
    with pytest.raises(puffer.EnvError, match=r"env 0 returned observations with shape \(1,\)"):
        puffer.make(WrongShape, backend="serial").reset()
    with pytest.raises(TypeError, match=r"must call super"):
        puffer.make(NoSuper, backend="serial")
    with pytest.raises(TypeError, match="must set single_observation_space"):
        puffer.PufferEnv()
    with pytest.raises(TypeError, match="starts at 0"):
        Walkers(action_space=spaces.Discrete(2, start=1))
    with pytest.raises(ValueError, match=r"buf\['rewards'\] must be float32"):
        Walkers({"rewards": np.zeros(2)})


def test_a_puffer_env_works_on_its_own():
    env = Walkers()
    env.async_reset()
    env.send(env.action_space.sample())
    observations, *_, agent_ids, masks = env.recv()
    assert observations in env.observation_space and observations.tolist() == [[1], [1]]
    assert agent_ids.tolist() == [0, 1] and masks.all()


def test_an_ocean_creator_gives_the_same_rows_as_the_ocean_env(make):
    creator = puffer.ocean.env_creator("puffer_cartpole")
    envs, alone = make(creator, 2, env_kwargs={"num_envs": 4}), creator(4)
    envs.reset(seed=[1, 2])
    alone.reset(seed=2)
    for _ in range(25):
        envs.step(np.ones(8, int))
        alone.step(np.ones(4, int))
    assert alone.episode_lengths.all()
    for name in ("observations", "final_observations", "episode_lengths", "terminals"):
        assert getattr(envs, name)[4:].tolist() == getattr(alone, name).tolist()
