"""A user's batch-level wrapper, on each backend and under each learner."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from small_runs import assert_same_tensors, log, opened
from toy_envs import Counter, Noise

import puffer


class Shifted(puffer.VecWrapper):
    """Adds 100 to all that it is shown, and flips the actions."""

    def before_step(self, rows):
        self.actions[rows] = 1 - self.actions[rows]

    def after_step(self, rows):
        self.rewards[rows] += 100
        self.final_observations[rows[self.terminals[rows]]] += 100
        self.after_reset(rows)

    def after_reset(self, rows):
        self.observations[rows] += 100


class Bonus(puffer.VecWrapper):
    def after_step(self, rows):
        self.rewards[rows] += 100


def assert_shifts(envs, plain, times=1):
    np.testing.assert_array_equal(envs.reset(seed=1)[0], shifted(plain.reset(seed=1)[0], times))
    for step in range(30):
        actions = (np.arange(envs.num_agents) + step // 9) % 2
        ours, theirs = envs.step(actions), plain.step((actions + times) % 2)
        for own, other in zip(ours[:2], theirs[:2], strict=True):
            np.testing.assert_array_equal(own, shifted(other, times))
        ended = plain.terminals
        np.testing.assert_array_equal(envs.episode_returns[ended], plain.episode_returns[ended])
        finals = shifted(plain.final_observations[ended], times)
        np.testing.assert_array_equal(envs.final_observations[ended], finals)
        if step % 7 == 0:  # envs that have just restarted keep that start, and are shifted once
            np.testing.assert_array_equal(envs.reset()[0], shifted(plain.reset()[0], times))


def shifted(array, times):
    return shifted(array + 100, times - 1) if times else array


def test_it_changes_what_python_envs_show_and_are_sent(make):
    assert_shifts(Shifted(make(Noise, 4)), make(Noise, 4))


@pytest.mark.parametrize(("env", "options"), [("cartpole", {}), ("CartPole-v1", {"compile": True})])
def test_wrappers_nest_around_envs_in_c(env, options):
    with puffer.make(env, 8, **options) as inner, puffer.make(env, 8, **options) as plain:
        envs = Shifted(Shifted(inner))
        assert isinstance(envs, puffer.VecEnv) and envs.compiled == inner.compiled
        assert_shifts(envs, plain, times=2)
        data, before = envs.snapshot(), envs.observations.copy()
        first = envs.step(np.ones(8, int))[0]
        envs.restore(data)
        assert (envs.observations == before).all() and (envs.step([1] * 8)[0] == first).all()


def test_asynchronous_batches_give_each_hook_its_own_rows(make):
    envs = Shifted(make(Counter, 4, batch_size=2, env_kwargs={"length": 99}))
    envs.async_reset(0)
    for turn in range(8):
        obs, rewards, *_ = envs.recv()
        assert (obs[:, 2] == 100 + turn // 2).all()
        assert (rewards == (100 + turn // 2) * (turn > 1)).all()
        envs.send([1, 1])
    envs.recv(), envs.send([1, 1]), envs.recv()
    assert set(envs.get_attr("actions", 0)[0]) == {0}


def test_an_env_that_keeps_its_state_in_the_batch_is_not_disturbed():
    class Keeping(puffer.PufferEnv):
        single_observation_space, single_action_space = Box(0, 999, (1,)), Discrete(2)
        num_agents = 2

        def reset(self, seed=None):
            return self.observations, []

        def step(self, actions):
            self.observations += 1
            self.rewards += 1
            return self.observations, self.rewards, self.terminals, self.truncations, []

    with Shifted(puffer.make(Keeping, backend="serial")) as envs:
        envs.reset()
        seen = [envs.step([0, 0])[:2] for _ in range(3)]
    assert [(obs[0, 0], rewards[0]) for obs, rewards in seen] == [(n, n) for n in (101, 102, 103)]


@pytest.mark.parametrize("actions", [[0.5, 1], [0, 2], [0]])
def test_bad_actions_are_refused_before_the_hook_sees_them(actions):
    with Shifted(puffer.make("cartpole", 2)) as envs, pytest.raises((TypeError, ValueError)):
        envs.reset()
        envs.step(actions)


@pytest.mark.parametrize("learner", ["native", "torch"])
def test_a_learner_sees_the_bonus_and_reports_the_envs_own_returns(learner, tmp_path):
    runs = []
    for name, wrap in ("bonus", Bonus), ("plain", lambda envs: envs):
        with wrap(puffer.make("cartpole", 8)) as envs:
            settings = {"horizon": 64, "total_timesteps": 512, "learning_rate": 0}
            runs.append(puffer.train(envs, out=tmp_path / name, learner=learner, **settings))
    (bonus,), (plain,) = (log(run.folder) for run in runs)
    assert bonus["episode_return"] == plain["episode_return"] == plain["episode_length"]
    assert runs[0].eval_return < 100
    scales = [opened(run.checkpoint)[1]["state.returns.scale"][1] for run in runs]
    assert scales[0] / scales[1] == pytest.approx(101**2, rel=1e-4)


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_the_policy_learns_from_its_own_actions_and_is_evaluated_through_the_wrapper(algo):
    with Shifted(puffer.make("cartpole", 8)) as envs:
        scaled = {"normalize_observations": True, "reward_scale": 0.01} if algo == "dqn" else {}
        steps = 30_000 if algo == "dqn" else 60_000
        run = puffer.train(envs, algo=algo, out=False, threads=1, total_timesteps=steps, **scaled)
    assert 50 < run.eval_return <= 500


def test_an_error_in_a_hook_keeps_its_traceback_and_the_run_resumes(tmp_path, capsys):
    class Failing(Bonus):
        steps_left = 20

        def after_step(self, rows):
            self.steps_left -= 1
            self.rewards[rows] += 100 * self.steps_left // self.steps_left

    settings = {"horizon": 8, "total_timesteps": 256, "checkpoint_interval": 1, "threads": 1}
    whole = puffer.train(Bonus(puffer.make("cartpole", 8)), out=tmp_path / "whole", **settings)
    with pytest.raises(ZeroDivisionError) as caught:
        puffer.train(Failing(puffer.make("cartpole", 8)), out=tmp_path / "run", **settings)
    assert caught.traceback[-1].name == "after_step"
    resumed = puffer.train(Bonus(puffer.make("cartpole", 8)), resume=tmp_path / "run")
    assert_same_tensors(resumed.checkpoint, whole.checkpoint)
    puffer.train(resume=tmp_path / "run", out=False)
    assert "could not hold: the wrapper Bonus" in capsys.readouterr().err


def test_mistakes_in_making_one_are_named():
    class Forgetful(puffer.VecWrapper):
        def __init__(self, envs):
            self.envs = envs

    with pytest.raises(TypeError, match=r"wraps envs from puffer\.make"):
        Bonus("cartpole")
    with pytest.raises(TypeError, match=r"Forgetful.__init__ must call super\(\)"):
        puffer.train(Forgetful(None))
