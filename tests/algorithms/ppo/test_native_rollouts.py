"""The native learner's transitions and advantages, against a slow reference."""

import numpy as np
import pytest
from learners import algorithm_for
from scripted_envs import Scripted, random_script

import puffer
from puffer.algorithms.ppo.common import Rates
from puffer.config.settings import Config
from puffer.core.vec_env import engine_of
from puffer.core.wrapper import Wrapper
from puffer.native._binding import ENDED

GAMMA, LAMBDA = 0.9, 0.8
FROZEN, LEARNING = Rates(0.0, 0.2, 0.01), Rates(0.01, 0.2, 0.01)


def learner_for(envs, policy=None, **train):
    plain = {"normalize_observations": False, "normalize_rewards": False, "threads": 1}
    train = plain | {"gamma": GAMMA, "gae_lambda": LAMBDA, "update_epochs": 1} | train
    return algorithm_for(envs, Config().updated({"train": train, "policy": policy or {}}))


def value_function(learner):
    weights = learner.model().weights

    def value(x):
        for layer in range(2):
            name = f"value_trunk.{layer}"
            x = np.tanh(weights[f"{name}.weight"] @ x + weights[f"{name}.bias"])
        return (weights["value_head.weight"] @ x + weights["value_head.bias"]).item()

    return value


def slow_advantages(script, row, first, last, value):
    """For one row's transitions that close in steps first + 1 to last, in order."""
    closed = []
    for start in np.flatnonzero(script.masks[:last, row]):
        reward = 0.0
        for step in range(start + 1, last + 1):
            reward += script.rewards[step, row]
            terminal, truncated = script.terminals[step, row], script.truncations[step, row]
            if terminal or truncated or script.masks[step, row]:
                source = script.final_observations if truncated else script.observations
                future = 0.0 if terminal else value(source[step, row])
                delta = reward + GAMMA * future - value(script.observations[start, row])
                if step > first:
                    closed.append((delta, terminal or truncated))
                break
    advantages, trace = [], 0.0
    for delta, ended in reversed(closed):
        trace = delta + (0.0 if ended else GAMMA * LAMBDA * trace)
        advantages.insert(0, trace)
    return advantages


def trained_on(learner, name, row):
    samples, used = learner._buffer.samples(), learner._buffer.in_use()
    return samples[name][used[(samples["row"][used] == row) & (samples["next"][used] >= ENDED)]]


@pytest.mark.parametrize("position", range(1, 7))
def test_a_lone_reward_reaches_just_the_actions_of_its_episode(position):
    script = random_script(6, 1, ends=0)
    script.rewards[:] = 0
    script.rewards[position] = 1
    script.terminals[[2, 5]] = script.truncations[[4, 5]] = True
    learner = learner_for(Scripted(script), horizon=6)
    learner._network.views()["value_head.weight"][:] = 0
    learner._network.views()["value_head.bias"][:] = 10  # so every state is worth 10
    learner.collect()
    learner.update(FROZEN)
    # Going on or being truncated gives 0.9 * 10 - 10, and terminating gives -10.
    without_reward = [-1 + 0.72 * -10, -10, -1 + 0.72 * -1, -1, -10, -1]
    reward = np.eye(6)[position - 1]
    if position in (2, 4):
        reward[position - 2] = 0.72
    assert trained_on(learner, "advantage", 0) == pytest.approx(without_reward + reward, abs=1e-5)


@pytest.mark.parametrize(
    ("rows", "live", "ends"), [(1, 1, 0.2), (70, 1, 0.5), (9, 0.4, 0.1), (130, 0.1, 0.02)]
)
def test_advantages_match_the_reference_across_masks_and_rollouts(rows, live, ends):
    horizon = 7
    script = random_script(3 * horizon, rows, live=live, ends=ends, seed=rows)
    learner = learner_for(Scripted(script), horizon=horizon)
    value = value_function(learner)
    for first in range(0, 3 * horizon, horizon):
        assert learner.collect().steps == script.masks[first : first + horizon].sum()
        learner.update(FROZEN)
        for row in range(rows):
            expected = slow_advantages(script, row, first, first + horizon, value)
            assert trained_on(learner, "advantage", row) == pytest.approx(expected, abs=1e-4)


def test_a_reward_on_a_masked_row_reaches_the_agents_last_action():
    script = random_script(6, 1, ends=0)
    script.rewards[:] = 0
    script.masks[2:] = False
    script.rewards[5], script.terminals[5] = -1, True
    learner = learner_for(Scripted(script), horizon=3)
    seen = []
    for _ in range(2):
        learner.collect()
        learner.update(FROZEN)
        seen.append(trained_on(learner, "reward", 0).tolist())
    assert seen == [[0], [-1]]


def outcome(script, updates=2, **train):
    train = {"normalize_observations": True, "normalize_rewards": True, "horizon": 8} | train
    learner = learner_for(Scripted(script), **train)
    losses = [(learner.collect(), learner.update(LEARNING)) for _ in range(updates)]
    model = learner.model()
    return losses, model.weights, model.normalizer.tensors()


def test_garbage_in_masked_rows_changes_nothing():
    script = random_script(16, 20, live=0.5, legal=0.7)
    clean = outcome(script)
    script.observations[~script.masks] = np.nan
    script.action_masks[~script.masks] = False
    script.final_observations[~script.truncations | script.terminals] = np.inf
    np.testing.assert_equal(outcome(script), clean)


@pytest.mark.parametrize("live_samples", [0, 1])
def test_a_rollout_with_one_live_sample_or_none_stays_finite(live_samples):
    script = random_script(16, 4, live=0, ends=0)
    script.masks[1, :live_samples] = script.terminals[2, :live_samples] = True
    history, weights, normalizer = outcome(script, minibatch_size=16)
    assert history[0][0].steps == live_samples
    for values in (*weights.values(), *normalizer.values(), *vars(history[0][1]).values()):
        assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("field", "what"),
    [("rewards", "reward"), ("observations", "observation"), ("final_observations", "observation")],
)
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_value_that_is_not_finite_stops_training_and_names_the_env(field, what, poison):
    script = random_script(16, 5, ends=0)
    script.truncations[4, 3] = True
    getattr(script, field)[4, 3] = poison
    with pytest.raises(puffer.EnvError, match=f"scripted env 3 returned a NaN or infinite {what}"):
        outcome(script)


def test_an_overflowing_gradient_stops_training_and_spares_the_weights():
    script = random_script(8, 4)
    script.rewards[1:] = 1e38
    learner = learner_for(Scripted(script), horizon=8)
    before = learner.model().weights
    learner.collect()
    with pytest.raises(FloatingPointError, match="diverged"):
        learner.update(LEARNING)
    np.testing.assert_equal(learner.model().weights, before)


@pytest.mark.parametrize(
    ("features", "dtype"), [(3, "f4"), (70, "f4"), (5, "u1"), (45, "u1"), (5, "f8"), (5, "i2")]
)
def test_the_normaliser_holds_the_mean_and_variance_of_what_was_acted_on(features, dtype):
    script = random_script(16, 21, features, live=0.7)
    offset = 100 if dtype == "u1" else 1000
    script.observations = (script.observations * 9 + offset).astype(dtype)
    script.final_observations = script.observations
    normalizer = outcome(script)[2]
    seen = script.observations[:16][script.masks[:16]].astype(float)
    assert normalizer["count"] == len(seen)
    np.testing.assert_allclose(normalizer["mean"], seen.mean(axis=0), rtol=1e-7)
    np.testing.assert_allclose(normalizer["variance"], seen.var(axis=0), rtol=1e-5)


def test_rewards_are_scaled_by_the_root_mean_square_of_running_returns():
    script = random_script(8, 6, ends=0.2)
    learner = learner_for(Scripted(script), horizon=8, normalize_rewards=True, reward_scale=3)
    learner.collect()
    learner.update(FROZEN)
    running, history = np.zeros(6), []
    for step in range(1, 9):
        history.append(running * GAMMA + script.rewards[step])
        running = history[-1] * ~(script.terminals[step] | script.truncations[step])
    script.rewards *= 3 / np.sqrt(np.mean(np.square(history)))
    expected = slow_advantages(script, 2, 0, 8, value_function(learner))
    assert trained_on(learner, "advantage", 2) == pytest.approx(expected, abs=1e-4)


def test_the_step_that_a_restarted_worker_lost_is_dropped():
    script = random_script(5, 2, ends=0)
    script.truncations[3, 1] = True
    learner = learner_for(Scripted(script, lost_step=3), horizon=5)
    learner.collect()
    learner.update(FROZEN)
    assert trained_on(learner, "reward", 1).tolist() == script.rewards[[1, 2, 4, 5], 1].tolist()
    assert len(trained_on(learner, "reward", 0)) == 5


@pytest.mark.parametrize("name", ["cartpole", "pendulum", "snake"])
def test_a_rollout_played_in_c_equals_one_played_through_python(name):
    crowded = {"agents": 30, "width": 5, "height": 5} if name == "snake" else {}
    results = []
    for in_c in (True, False):
        with puffer.make(name, 70, env_kwargs={"max_steps": 12, **crowded}) as envs:
            engine = engine_of(envs) if in_c else Wrapper(engine_of(envs))
            learner = learner_for(engine, horizon=9, normalize_observations=True)
            assert bool(learner._collector.engine.native) == in_c
            history = [(learner.collect(), learner.update(LEARNING)) for _ in range(3)]
            results.append((history, learner.model().weights))
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_a_seed_and_a_thread_count_fix_the_weights(threads):
    def weights(seed):
        with puffer.make("cartpole", 200) as envs:
            learner = learner_for(envs, horizon=8, threads=threads, seed=seed, update_epochs=2)
            for _ in range(4):
                learner.collect()
                learner.update(LEARNING)
            return np.concatenate([w.ravel() for w in learner.model().weights.values()])

    assert np.array_equal(weights(1), weights(1))
    assert not np.array_equal(weights(1), weights(2))


def test_a_rollout_too_large_for_memory_is_refused_with_its_size():
    with (
        puffer.make("cartpole", 100_000) as envs,
        pytest.raises(ValueError, match="bytes of memory"),
    ):
        learner_for(envs, horizon=2**24)
