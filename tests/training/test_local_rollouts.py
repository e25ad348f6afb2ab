"""Runs whose workers play whole rollouts."""

import json
import logging
import os
import signal
import threading
import time
import warnings
from functools import partial

import gymnasium
import numpy as np
import pytest
from fragile_envs import Mortal, all_end, check_mortal_samples
from learners import algorithm_for, weights_of
from toy_envs import Counter

import puffer
from puffer.cli import main
from puffer.config.settings import Config
from puffer.core.vec_env import engine_of
from puffer.core.wrapper import Wrapper
from puffer.vector.probe import Cost, Probe

SHORT = {"horizon": 16, "minibatch_size": 32, "update_epochs": 2, "total_timesteps": 600}
SHORT |= {"eval_episodes": 0, "out": False, "threads": 2, "hidden_size": 16}
RAW = Config().updated({"train": {"horizon": 20, "normalize_observations": False}})
GAME = "pettingzoo.classic.tictactoe_v3:env"


def outcome(env, **settings):
    seen = []
    run = puffer.train(env, **SHORT | settings, callbacks=seen.append)
    log = [(one.steps, one.episodes, one.episode_return, one.losses) for one in seen]
    return run.rollouts, [weights_of(run.policy), log]


class LateMasks(gymnasium.Wrapper):
    """Its masks start at a step of its own choosing, and only action 0 is then legal."""

    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action):
        *results, _ = self.env.step(action)
        return *results, {"action_mask": [1, 0]} if self.np_random.random() < 0.01 else {}


@pytest.mark.filterwarnings("ignore:The old environment creation API")
@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("Pendulum-v1", {"frame_stack": 3, "env_kwargs": {"max_episode_steps": 25}}),
        ("Blackjack-v1", {"overlap": True}),
        ("mpe2.simple_speaker_listener_v4:parallel_env", {"env_kwargs": {"continuous_actions": 1}}),
        (GAME, {"pool_interval": 1, "pool_size": 2, "random_share": 0.2, "past_share": 0.5}),
        (GAME, {"pool_interval": 2, "past_share": 1.0, "random_share": 0, "overlap": True}),
        (LateMasks, {}),
    ],
)
def test_a_seed_gives_the_same_run_wherever_its_rollouts_are_played(env, settings):
    settings = settings | {"num_envs": 7}
    where, expected = outcome(env, backend="serial", **settings)
    assert where == "central"
    np.testing.assert_equal(outcome(env, num_workers=3, **settings), ("local", expected))


def test_made_envs_train_either_way_and_then_go_on_from_their_last_step():
    def history(envs, rollouts):
        envs.set_attr("force_mag", 9.0)
        where, run = outcome(envs, rollouts=rollouts)
        return where, [run, envs.observations.copy(), envs.step([0] * 5)[:4]]

    expected = history(puffer.make("CartPole-v1", 5, backend="serial"), "auto")[1]
    with puffer.make("CartPole-v1", 5, num_workers=2) as envs:
        for rollouts in ("local", "central", "local"):
            np.testing.assert_equal(history(envs, rollouts), (rollouts, expected))


def test_an_overlap_plays_each_rollout_with_the_weights_of_one_update_before():
    def log(overlap, **settings):
        return outcome("cartpole", num_envs=8, overlap=overlap, **settings)[1][1]

    lagged, usual, untrained = log(True), log(False), log(False, learning_rate=0)
    assert len(lagged) == len(usual) and lagged[0] == usual[0] and lagged[-1] != usual[-1]
    assert lagged[1][:3] == untrained[1][:3]
    frozen = {"learning_rate": 0, "normalize_observations": False}
    assert log(True, **frozen) == log(False, **frozen)  # no step is skipped or seen twice


def test_an_overlapped_run_learns_and_resumes(tmp_path):
    settings = {"overlap": True, "eval_episodes": 20, "out": tmp_path}
    puffer.train("cartpole", callbacks=lambda progress: progress.updates == 3, **settings)
    assert puffer.train(resume=tmp_path).eval_return > 300


class Chatty(Counter):
    def step(self, action):
        *results, _ = super().step(action)
        logging.getLogger("chatty").warning("stepped")
        warnings.warn("careful", stacklevel=1)
        return *results, {"pid": os.getpid(), "nested": {"one": 1}}


def test_infos_logs_and_warnings_reach_the_run(caplog):
    seen = []
    with puffer.make(Chatty, 2, num_workers=2) as envs, pytest.warns(UserWarning, match="careful"):
        run = puffer.train(envs, **SHORT | {"total_timesteps": 32}, callbacks=seen.append)
        pids = [worker.transport.child.pid for worker in engine_of(envs).pool.workers]
    infos = seen[-1].infos
    assert (run.rollouts, caplog.messages.count("stepped")) == ("local", 32)
    assert infos["pid"] == infos["final.pid"] == sum(pids) / 2 and infos["nested.one"] == 1
    assert 0 < seen[-1].env_seconds < seen[-1].seconds


def test_the_command_says_where_rollouts_were_played(tmp_path, capfd):
    flags = ["train", "CartPole-v1", "--json", "--train.total-timesteps", "1"]
    flags += ["--train.eval-episodes", "0", "--vec.num-envs", "2", "--vec.rollouts", "local"]
    assert main([*flags, "--out", str(tmp_path)]) == 0
    assert json.loads(capfd.readouterr().out)["rollouts"] == "local"


def test_a_long_run_takes_workers_where_stepping_them_one_by_one_would_not_pay(monkeypatch):
    monkeypatch.setattr("puffer.vector.auto.usable_cores", lambda: 2)
    monkeypatch.setattr("puffer.vector.auto.probe", lambda *_: Probe(Cost(4e-6, 0, 9e-6, 4e-6)))
    settings = SHORT | {"num_envs": 4, "compile": "false", "callbacks": lambda progress: True}
    for steps, where in (10**6, "local"), (10**4, "central"):
        assert puffer.train(Counter, **settings | {"total_timesteps": steps}).rollouts == where


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("cartpole", {"rollouts": "local"}, "rollouts='local' does not apply: .* Ocean"),
        (Counter, {"rollouts": "local", "backend": "serial"}, "it needs workers"),
        (Counter, {"rollouts": "lokal"}, "did you mean local"),
        (Counter, {"overlap": True, "backend": "serial", "batch_size": 1}, "leave out batch_size"),
        (Counter, {"overlap": True, "backend": "serial", "learner": "torch"}, "native learner"),
    ],
)
def test_what_cannot_be_had_is_refused(env, settings, message):
    with pytest.raises(ValueError, match=message):
        outcome(env, num_envs=2, **settings)


def test_a_run_that_needs_every_row_in_one_place_is_central():
    with puffer.make(Counter, 2, num_workers=1) as envs:
        wrapped = puffer.VecEnv(Wrapper(engine_of(envs)), seed=0, copy=False)
        for given, settings, message in [
            (wrapped, {}, "no batch-level wrapper"),
            (envs, {"learner": "torch"}, "the native learner"),
        ]:
            assert outcome(given, total_timesteps=1, **settings)[0] == "central"
            with pytest.raises(ValueError, match=f"rollouts=local needs .*{message}"):
                outcome(given, rollouts="local", **settings)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("raise", "env 1 raised ZeroDivisionError in step"),
        ("abort", r"worker 1 \(env 1\) was killed by SIGKILL while stepping env 1"),
        ("hang", "timed out after 0.5 s .* while stepping env 1"),
    ],
)
def test_a_failure_is_reported_without_waiting_for_the_others_rollouts(how, message):
    creators = [partial(Mortal, delay=0.05), partial(Mortal, 3, how)]
    with puffer.make(creators, num_workers=2, timeout=0.5) as envs:
        began = time.monotonic()
        with pytest.raises(puffer.EnvError, match=message):
            outcome(envs, horizon=2000)
    assert time.monotonic() - began < 30


def test_a_timeout_is_for_one_step_and_not_for_the_rollout():
    with puffer.make(partial(Mortal, delay=0.08), num_workers=1, timeout=0.6) as envs:
        assert outcome(envs, total_timesteps=1)[1][1][0][0] == 16


def test_ctrl_c_leaves_the_rollout_and_a_reset_then_mends_the_envs():
    with puffer.make(partial(Mortal, delay=0.02), 2, num_workers=2) as envs:
        algorithm = algorithm_for(envs, RAW.updated({"train": {"horizon": 5000}}))
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            algorithm.collect()
        with pytest.raises(RuntimeError, match="reset every env first"):
            envs.step([0, 0])
        assert max(envs.get_attr("steps")) < 2500
        envs.set_attr("delay", 0)
        algorithm = algorithm_for(envs, RAW)
        algorithm.collect()
        assert check_mortal_samples(algorithm._buffer) == 40


@pytest.mark.parametrize("how", ["raise", "abort"])
def test_a_restarted_worker_finishes_the_rollout_and_no_lost_step_counts(how, tmp_path):
    creators = [Mortal, Mortal, partial(Mortal, 27, how, tmp_path / "tomb"), Mortal]
    with puffer.make(creators, num_workers=2, on_failure="restart") as envs:
        algorithm = algorithm_for(envs, RAW)
        algorithm.collect()
        with pytest.warns(RuntimeWarning, match="restarting worker 1 .* env 2"):
            assert algorithm.collect().steps == check_mortal_samples(algorithm._buffer) == 80
        assert envs.observations[:, 0].tolist() == [40, 40, 14, 14]

        pid = engine_of(envs).pool.workers[0].transport.child.pid  # now between two rollouts
        os.kill(pid, signal.SIGKILL)
        assert all_end([pid])
        with pytest.warns(RuntimeWarning, match="restarting worker 0"):
            assert algorithm.collect().steps == check_mortal_samples(algorithm._buffer) == 80
        assert envs.step([0] * 4)[0][:, 0].tolist() == [21, 21, 35, 35]


@pytest.mark.filterwarnings("ignore:restarting worker")
def test_restarts_go_on_only_while_there_are_good_steps_between_them(monkeypatch):
    monkeypatch.setattr("puffer.vector.workers.restart.MAX_RESTARTS", 2)
    settings = {"num_workers": 1, "num_envs": 1, "on_failure": "restart", "total_timesteps": 1}
    assert outcome(partial(Mortal, 5, "raise"), frame_stack=2, **settings)[1][1][0][0] == 16
    with pytest.raises(puffer.EnvError, match="still fails after 2 restarts"):
        outcome(partial(Mortal, 1, "raise"), **settings)
