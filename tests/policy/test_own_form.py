"""A policy on the env's own observations and actions, and its values and log-probabilities."""

from functools import partial

import gymnasium
import numpy as np
import off_policy_runs
import onnxruntime
import pytest
from generated_spaces import assert_same, nested_spaces, samples
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from hypothesis import given, settings
from small_runs import train
from toy_envs import Counter, Scripted

import puffer

SEEN = spaces.Dict(
    state=spaces.Box(-1, 1, (2, 2)),
    kind=spaces.Discrete(3, start=-1),
    more=spaces.Tuple([spaces.MultiBinary(2), spaces.Box(1e9, 1e9 + 1, (1,), np.float64)]),
    word=spaces.Text(4),
)
DONE = spaces.Dict(move=spaces.Box(-1, 3, (2,)), pick=spaces.MultiDiscrete([3, 2], start=[5, -1]))


class Stairs(Counter):
    """Pays 1, 2 and then 3, and observes only how far it is."""

    def reset(self, *, seed=None, options=None):
        self.state[1] = -1
        return super().reset(seed=seed)


def batched(space, values):
    return concatenate(space, values, create_empty_array(space, len(values)))


def scripted(seen, done, **settings):
    env = partial(Scripted, seen, samples(seen, 6), done)
    options = {"backend": "serial", "policy": {"action_gain": 1} | settings.pop("policy", {})}
    return env, train(env, updates=1, **options | settings)


@settings(max_examples=20)
@given(nested_spaces(floats=(np.float32, np.float64)))
def test_the_answer_is_what_the_env_would_be_sent(done):
    env, run = scripted(SEEN, done)
    with puffer.make(env, backend="serial") as envs:
        envs.reset()
        for value in samples(SEEN, 3):
            own = run.policy.act(batched(SEEN, [value]), deterministic=True)
            envs.step(run.policy.act(envs.observations, deterministic=True))
            (action,) = iterate(gymnasium.vector.utils.batch_space(done, 1), own)
            assert_same(action, envs.get_attr("actions")[0][-1])


@pytest.mark.parametrize(
    "name", ["FrozenLake-v1", "Blackjack-v1", "minigrid:MiniGrid-Empty-5x5-v0"]
)
def test_a_stored_policy_plays_in_a_plain_gymnasium_loop(name, tmp_path):
    train(name, tmp_path, updates=1, backend="serial", policy={"action_gain": 1})
    policy, env = puffer.load(tmp_path), gymnasium.make(name)
    with puffer.make(name, 3, backend="serial") as envs:
        rows = envs.reset(seed=[0, 1, 2])[0]
    starts = [env.reset(seed=seed)[0] for seed in range(3)]
    if isinstance(starts[0], dict):
        own = {key: np.array([one[key] for one in starts]) for key in starts[0]}
    else:
        own = batched(env.observation_space, starts)
    actions = policy.act(own, deterministic=True)
    assert_same(actions, policy.act(rows, deterministic=True))
    assert_same(policy.value(own), policy.value(rows))
    env.step(actions[0])


def test_masks_in_the_observation_and_dropped_keys_need_no_mention(tmp_path):
    seen = spaces.Dict(action_mask=spaces.MultiBinary(3), junk=spaces.Discrete(2))
    policy = scripted(seen, spaces.Discrete(3), drop="junk")[1].policy
    obs = {"action_mask": np.eye(3, dtype=np.int8), "junk": [None] * 3}
    assert policy.act(obs).tolist() == [0, 1, 2]
    assert policy.log_prob(obs, [0, 0, 2]).tolist() == [0, -np.inf, 0]
    session = onnxruntime.InferenceSession(
        puffer.export(policy, tmp_path / "a.onnx", named_inputs=True)
    )
    assert session.run(None, {"action_mask": obs["action_mask"]})[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("core", ["none", "mingru"])
def test_onnx_has_an_input_for_each_field_and_an_output_for_each_array(core, tmp_path):
    env, _ = scripted(SEEN, DONE, out=tmp_path, policy={"core": core})
    policy, obs = puffer.load(tmp_path), batched(SEEN, samples(SEEN, 6))
    session = onnxruntime.InferenceSession(
        puffer.export(tmp_path, tmp_path / "a.onnx", named_inputs=True)
    )
    with puffer.make(env, backend="serial") as envs:
        word = envs.unflatten(envs.flatten(obs))["word"]
    state, inputs = (
        policy.initial_state(6),
        {"kind": obs["kind"], "word": np.ascontiguousarray(word)},
    )
    inputs |= {"more.0": obs["more"][0], "more.1": obs["more"][1], "state": obs["state"]}
    if core != "none":
        inputs |= {"observations.state": obs["state"], "state": state}
    move, pick = session.run(["actions.move", "actions.pick"], inputs)
    wanted = policy.act(obs, state=state, deterministic=True)
    np.testing.assert_allclose(move, wanted["move"], atol=1e-5, strict=True)
    assert_same(pick, wanted["pick"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda obs: {k: v for k, v in obs.items() if k != "kind"}, "lack kind"),
        (lambda obs: obs | {"other": obs["kind"]}, "also have other"),
        (lambda obs: obs | {"kind": obs["kind"] + 0.5}, "does not fit its int64"),
        (lambda obs: obs | {"state": obs["state"][:1]}, r"shape \(3,\), but its space says \(1,\)"),
        (lambda obs: SEEN.sample(), "of one observation"),
    ],
)
def test_a_wrong_batch_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        scripted(SEEN, DONE)[1].policy.act(change(batched(SEEN, samples(SEEN, 3))))


@pytest.mark.parametrize("learner", ["native", "torch"])
def test_values_are_in_the_envs_own_rewards(learner, tmp_path):
    settings = {"gamma": 0.5, "reward_scale": 3, "updates": 100, "learning_rate": 0.01}
    run = train(Stairs, tmp_path, backend="serial", learner=learner, **settings)
    obs = np.array([[0, 0, step] for step in range(3)])
    for policy in run.policy, puffer.load(tmp_path):
        np.testing.assert_allclose(policy.value(obs), [1 + 1 + 0.75, 2 + 1.5, 3], rtol=0.03)


def test_dqn_values_its_best_action_and_an_actor_has_no_values():
    settings = {"gamma": 0.5, "reward_scale": 0.3, "target_update_interval": 100, "train_freq": 1}
    settings |= {"total_timesteps": 16_000, "learning_rate": 0.01, "normalize_observations": True}
    policy = off_policy_runs.train("dqn", Stairs, backend="serial", **settings).policy
    obs = np.array([[0, 0, step] for step in range(3)])
    np.testing.assert_allclose(policy.value(obs), [2.75, 3.5, 3], rtol=0.03)
    with pytest.raises(ValueError, match="only the actor"):
        off_policy_runs.train("sac").policy.value(np.zeros((1, 3)))


@pytest.mark.parametrize("algo", ["ppo", "dqn", "td3", "sac"])
def test_probabilities_are_those_of_the_sampled_actions(algo):
    run = (
        train("pendulum", policy={"initial_log_std": -2})
        if algo == "ppo"
        else off_policy_runs.train(algo)
    )
    policy, count = run.policy, 40_000
    obs = np.full((count, 4 if algo == "dqn" else 3), 0.1, np.float32)
    policy.seed(0)
    if algo == "dqn":
        shares, actions, width = np.bincount(policy.act(obs)) / count, np.arange(2), 1
    else:
        drawn = policy.act(obs)
        counts, edges = np.histogram(drawn, 20, np.quantile(drawn, [0.1, 0.9]))
        shares, actions = counts / count, (edges[:-1, None] + edges[1:, None]) / 2
        width = edges[1] - edges[0]
    found = np.exp(policy.log_prob(obs[: len(actions)], actions)) * width
    np.testing.assert_allclose(found, shares, rtol=0.1)


def test_neither_moves_the_state_and_nested_actions_count_like_flat_ones():
    env, run = scripted(SEEN, DONE, policy={"core": "mingru"})
    policy, obs = run.policy, batched(SEEN, samples(SEEN, 4))
    state = policy.initial_state(4)
    actions = policy.act(obs, state=state)
    with puffer.make(env, backend="serial") as envs:
        rows, before = envs.flatten(obs), state.copy()
    flat = np.hstack([actions["pick"] - [5, -1], actions["move"]])
    assert_same(
        policy.log_prob(obs, actions, state=state), policy.log_prob(rows, flat, state=state)
    )
    assert (policy.value(obs, state=state) != policy.value(obs, state=0 * state)).all()
    assert_same(state, before)
    with pytest.raises(ValueError, match="row 0 is not one of the env's"):
        policy.log_prob(rows, flat + 3, state=state)
