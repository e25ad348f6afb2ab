"""The native learner's gradient steps, beside those of the algorithm in torch."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from off_policy_runs import built

import puffer
from puffer.core._actions import best_isa
from puffer.util.machine import ISAS

PLAIN = spaces.Box(-3, 3, (5,))
EVERY_KIND = spaces.Dict(
    {name: spaces.Box(0, 3, (2,), getattr(np, name)) for name in ("uint8", "uint16", "uint64")}
    | {name: spaces.Box(-3, 3, (2,), getattr(np, name)) for name in ("int8", "int16", "int32")}
    | {name: spaces.Box(-3, 3, (2,), getattr(np, name)) for name in ("float16", "float32")}
    | {"flag": spaces.Box(0, 1, (1,), bool), "kind": spaces.MultiDiscrete([3, 2], start=[-1, 4])}
    | {"clock": spaces.Box(2**60, 2**60 + 3, (1,), np.int64)}
    | {"level": spaces.Box(1e12, 1e12 + 3, (1,), np.float64)}
)


class Random(gymnasium.Env):
    def __init__(self, observation_space, is_discrete):
        self.observation_space = observation_space
        self.action_space = spaces.Discrete(3) if is_discrete else spaces.Box(-2, 4, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**30)))
        return self.observe()

    def step(self, action):
        obs, info = self.observe()
        return obs, self.np_random.normal(0, 2), *(self.np_random.random(2) < 0.1), info

    def observe(self):
        is_masked = isinstance(self.action_space, spaces.Discrete)
        info = {"action_mask": self.np_random.random(3) < 0.6} if is_masked else {}
        return self.observation_space.sample(), info


def assert_close(found, expected, atol):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], 1e-3, atol, err_msg=name)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("algo", "space", "policy", "settings"),
    [
        ("dqn", PLAIN, {}, {"n_steps": 3, "target_update_interval": 1, "tau": 0.5}),
        ("dqn", EVERY_KIND, {"activation": "tanh"}, {"normalize_observations": True, "threads": 2}),
        ("dqn", PLAIN, {"frame_stack": 2}, {"max_grad_norm": 0.1, "target_update_interval": 1}),
        ("ddpg", PLAIN, {"hidden_size": 70}, {"reward_scale": 0.3, "threads": 3}),
        ("td3", PLAIN, {"num_layers": 3}, {"target_policy_noise": 0.6, "tau": 0.2}),
        ("td3", PLAIN, {"activation": "tanh"}, {"optimizer": "muon", "policy_delay": 3}),
        ("sac", PLAIN, {}, {"threads": 2, "tau": 0.2, "target_update_interval": 2}),
        ("sac", EVERY_KIND, {"num_layers": 1}, {"normalize_observations": True, "ent_coef": 0.2}),
        ("sac", PLAIN, {"action_gain": 20}, {"target_entropy": 1, "minibatch_size": 1}),
    ],
)
def test_losses_gradients_and_targets_agree(algo, space, policy, settings, isa, monkeypatch):
    if ISAS.index(isa) > best_isa():
        pytest.skip(f"this CPU lacks {isa}")
    monkeypatch.setenv("PUFFER_ISA", isa)
    settings = {"minibatch_size": 100, "train_freq": 1, "learning_starts": 40} | settings
    arguments = {"observation_space": space, "is_discrete": algo == "dqn"}
    native, oracle = (
        built(
            puffer.make(Random, 2, backend="serial", env_kwargs=arguments),
            algo,
            {"action_gain": 1} | policy,
            learner=learner,
            adam_eps=1e-3,  # or a gradient near 0 would take a whole step either way
            **settings,
        )
        for learner in ("native", "torch")
    )
    assert_close(
        native.model().weights | native.state(), oracle.model().weights | oracle.state(), 0
    )
    native.play(40, 0.01)
    oracle.load_model(native.model())
    oracle.load_state(native.state(), False)
    oracle.replay.fill(native.replay.contents().__getitem__, False)
    assert any(native.plan.spaces.origins) == (space is EVERY_KIND)

    for _ in range(6):
        native.agent.learn()
        noise = list(torch.from_numpy(native.agent.latest_noise().copy()))
        monkeypatch.setattr(oracle, "gaussian", lambda like, noise=noise: noise.pop(0))
        with torch.no_grad():
            oracle.prepare(0.01)
            oracle.learn()
        losses, expected = native.take_report()[0], oracle.take_report()
        assert_close({name: losses[name] for name in expected}, expected, 1e-4)
        assert_close(native.state(), oracle.state(), 1e-4)  # the moments hold the gradients
        assert_close(native.model().weights, oracle.model().weights, 1e-4)
    assert native.gradient_steps == oracle.gradient_steps == 21 + 6
