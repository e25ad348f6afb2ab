"""The actions that each algorithm sends, and when it learns."""

import numpy as np
import pytest
from off_policy_runs import LEARNERS, built
from scripted_envs import Scripted, random_script

from puffer.config.settings import PolicyConfig
from puffer.policy.policy import Policy

pytestmark = pytest.mark.parametrize("learner", LEARNERS)
ROWS = 500


def played(algo, learner, steps, **settings):
    """An agent that never changes, its envs, and its policy."""
    is_discrete = algo == "dqn"
    script = random_script(
        steps, ROWS, choices=(4,) * is_discrete, legal=0.7 if is_discrete else None
    )
    envs = Scripted(script, *([], []) if is_discrete else ([-2, 0], [6, 1]))
    settings |= {"learner": learner, "train_freq": 1, "buffer_size": 10**4}
    agent = built(envs, algo, {"action_gain": 0.5}, **settings)
    agent.play(steps, 0.0)
    policy = Policy(agent.model(), PolicyConfig())
    policy.seed(0)
    return agent, envs, policy


def test_epsilon_falls_to_its_last_value_which_a_policy_samples_with(learner):
    settings = {"total_timesteps": 8 * ROWS, "exploration_fraction": 0.5, "learning_starts": ROWS}
    settings |= {"exploration_initial_eps": 0.8, "exploration_final_eps": 0.2}
    agent, envs, policy = played("dqn", learner, 7, **settings)
    epsilons = [1, 0.65, 0.5, 0.35, 0.2, 0.2, 0.2]
    for step, epsilon in enumerate(epsilons):
        obs, legal = envs.script.observations[step], envs.script.action_masks[step]
        legal = legal | ~legal.any(1, keepdims=True)
        best = policy.act(obs, action_masks=legal, deterministic=True)
        drawn = [policy.act(obs, action_masks=legal)] if epsilon == 0.2 else []
        for actions in (envs.sent[step], *drawn):
            assert legal[np.arange(ROWS), actions].all()
            differing = epsilon * np.mean(1 - 1 / legal.sum(1))
            assert np.mean(actions != best) == pytest.approx(differing, abs=0.06)
    assert agent.gradient_steps == 7


@pytest.mark.parametrize("algo", ["td3", "sac"])
def test_actions_are_uniform_until_learning_starts_and_then_the_policys(learner, algo):
    own = {"action_noise": 0.15} if algo == "td3" else {}
    agent, envs, policy = played(
        algo, learner, 8, learning_starts=2 * ROWS, gradient_steps=2, **own
    )
    shares = (np.concatenate(envs.sent[:2]) - [-2, 0]) / [8, 1]
    quantiles = np.linspace(0, 1, 5)
    np.testing.assert_allclose(np.quantile(shares, quantiles, axis=0).T, [quantiles] * 2, atol=0.05)
    obs = np.concatenate(envs.script.observations[2:8])
    likeliest = policy.act(obs, deterministic=True)
    sent, drawn = (
        (each - likeliest) / [4, 0.5] for each in (np.vstack(envs.sent[2:]), policy.act(obs))
    )
    np.testing.assert_allclose(sent.std(0), drawn.std(0), rtol=0.06)
    np.testing.assert_allclose(sent.std(0), own.get("action_noise", 0.62), rtol=0.12)
    np.testing.assert_allclose(sent.mean(0), drawn.mean(0), atol=0.05)
    assert agent.gradient_steps == 2 * 7


def test_a_buffer_with_no_whole_transition_teaches_nothing(learner):
    envs = Scripted(random_script(3, 2, ends=0.0))
    envs.script.masks[1:] = False
    agent = built(envs, "dqn", learner=learner, learning_starts=0, train_freq=1, total_timesteps=6)
    assert np.isnan(agent.iterate(0.0).losses.q_loss) and agent.gradient_steps == 0


@pytest.mark.parametrize("field", ["rewards", "observations", "final_observations"])
def test_a_nan_stops_the_run_and_names_the_env(learner, field):
    script = random_script(9, 4, ends=0.0)
    script.truncations[5, 2], getattr(script, field)[5, 2] = True, np.nan
    agent = built(Scripted(script), "dqn", learner=learner, learning_starts=0, train_freq=1)
    with pytest.raises(RuntimeError, match="env 2 returned a NaN"):
        agent.play(9, 0.01)
    assert all(np.isfinite(weight).all() for weight in agent.model().weights.values())
