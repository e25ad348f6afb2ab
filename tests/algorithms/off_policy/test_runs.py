"""What is around an off-policy run: seeds, resuming, the buffer's file, and refusals."""

import json
import shutil

import numpy as np
import pytest
from goal_envs import BitFlipping
from gymnasium.spaces import Box, MultiDiscrete
from learners import weights_of
from off_policy_runs import ENVS, LEARNERS, train
from small_runs import opened, stop_after
from torch_runs import Remembering, assert_same_tensors, chaos

import puffer
from puffer.cli import main
from puffer.runs import metrics
from puffer.training import replay_file


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("algo", ENVS)
def test_a_resumed_run_has_its_buffer_and_ends_as_an_unbroken_one(algo, learner, tmp_path, capsys):
    settings = {
        "learner": learner,
        "normalize_observations": True,
        "buffer_size": 700,
        "n_steps": 2,
    }
    settings |= {"target_update_interval": 300} if algo == "dqn" else {}
    whole = train(algo, None, {"frame_stack": 2}, out=tmp_path / "whole", **settings)
    train(
        algo, None, {"frame_stack": 2}, out=tmp_path / "half", callbacks=stop_after(1), **settings
    )
    resumed = puffer.train(resume=tmp_path / "half")
    assert_same_tensors(opened(resumed.checkpoint)[1], opened(whole.checkpoint)[1])
    assert (resumed.algo, resumed.gradient_steps) == (algo, 10) and not capsys.readouterr().err


@pytest.mark.parametrize(("first", "second"), [LEARNERS, LEARNERS[::-1]])
def test_a_run_goes_on_in_the_other_learner_with_a_buffer_of_another_size(first, second, tmp_path):
    train("sac", out=tmp_path, learner=first, learning_starts=1000)
    for steps, size in (2200, 500), (2400, 5000):
        run = puffer.train(resume=tmp_path, learner=second, buffer_size=size, total_timesteps=steps)
    with np.load(tmp_path / "replay.npz") as stored:
        assert len(stored["kinds"]) == 700 and stored["counts"].tolist() == [2400, 2400, 700]
    assert run.gradient_steps == 8 and run.learner == second


def test_a_seed_gives_the_same_weights_on_every_backend():
    layouts = [{"backend": "serial"}, {"num_workers": 2}, {"compile": True}]
    first, *others = (train("dqn", "CartPole-v1", seed=3, **one).policy for one in layouts)
    for policy in others:
        assert_same_tensors(weights_of(policy), weights_of(first))
    other = weights_of(train("dqn", "CartPole-v1", seed=4).policy)
    assert not np.array_equal(other["trunk.0.weight"], weights_of(first)["trunk.0.weight"])


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("harm", "changes", "reason"),
    [
        (lambda path: path.unlink(), {}, "there is no such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), {}, "it is damaged"),
        (lambda path: path.write_bytes(b""), {}, "it is damaged"),
        (flip_a_byte, {}, "it is damaged"),
        (lambda path: np.savez(path, other=1), {}, "it is damaged"),
        (lambda path: None, {"env_kwargs": {"max_steps": 50}}, "it is for other envs"),
    ],
)
def test_without_its_file_a_buffer_fills_again_first(harm, changes, reason, tmp_path, capsys):
    before = train("dqn", out=tmp_path, learning_starts=600).gradient_steps
    harm(tmp_path / "replay.npz")
    run = puffer.train(resume=tmp_path, total_timesteps=3000, **changes)
    assert f"starts empty, without {tmp_path / 'replay.npz'}: {reason}" in capsys.readouterr().err
    assert (before, run.gradient_steps) == (8, 8 + 3)


def test_a_buffer_is_written_only_once_that_costs_little_and_may_lag(tmp_path, monkeypatch, capsys):
    files, folder = [], tmp_path / "run"

    def watch(progress):
        files.append((folder / "replay.npz").exists())
        if progress.updates == 1:
            monkeypatch.setattr(replay_file, "_TRAINING_PER_SAVING", 0)
        elif progress.updates == 2:
            shutil.copy(folder / "replay.npz", tmp_path)

    monkeypatch.setattr(replay_file, "_TRAINING_PER_SAVING", 10**9)
    train("dqn", out=folder, total_timesteps=3000, checkpoint_interval=1, callbacks=watch)
    shutil.copy(tmp_path / "replay.npz", folder)
    assert puffer.train(resume=folder, total_timesteps=3200).gradient_steps == 16
    assert files == [False, True, True] and not capsys.readouterr().err


def test_a_full_disk_spares_the_last_buffer_and_the_run(tmp_path, monkeypatch, capsys):
    def fail(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    train("dqn", out=tmp_path)
    before = (tmp_path / "replay.npz").read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    assert puffer.train(resume=tmp_path, total_timesteps=3000).steps == 3000
    assert (tmp_path / "replay.npz").read_bytes() == before
    assert "not saved" in capsys.readouterr().err


def test_the_command_logs_each_algorithms_losses_and_its_config_repeats_it(tmp_path, capfd):
    flags = [
        "--train.total-timesteps=600",
        "--train.learning-starts=300",
        "--train.eval-episodes=2",
    ]
    assert main(["train", "pendulum", "--algo", "SAC", "--json", f"--out={tmp_path}", *flags]) == 0
    first = json.loads(capfd.readouterr().out)
    row = metrics.read(tmp_path / "metrics.csv")[-1]
    assert first["algo"] == "sac" and first["gradient_steps"] > 0
    assert float(row["temperature"]) < 1 and "policy_loss" not in row
    again = puffer.train("pendulum", config=tmp_path / "config.toml", out=False)
    assert (again.algo, again.eval_return) == ("sac", first["eval_return"])
    assert main(["train", "pendulum", "--algo=td3", "--help"]) == 0
    assert "--train.action-noise" in (shown := capfd.readouterr().out) and "gae" not in shown
    assert main(["train", "--resume", str(tmp_path), "--algo=td3"]) == 2
    assert "train.algo cannot change to td3" in capfd.readouterr().err


class Unpaid(BitFlipping):
    compute_reward = property()


class OneAtATime(BitFlipping):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return -float((achieved_goal != desired_goal).any())


@pytest.mark.parametrize(
    ("algo", "env", "settings", "message"),
    [
        ("dqn", "pendulum", {}, "has continuous actions; use sac, td3, ddpg, ppo or a2c"),
        ("sac", "cartpole", {}, "has a discrete action; use dqn, ppo or a2c"),
        ("dqn", MultiDiscrete([2, 2]), {}, "has several discrete actions; use ppo or a2c"),
        ("td3", Box(-np.inf, np.inf, (2,)), {}, "without bounds; use ppo or a2c"),
        ("dqn", None, {"policy": {"core": "lstm"}}, "policy.core=lstm; use ppo or a2c"),
        ("dqn", None, {"policy": Remembering}, "a module with a state_size; use ppo or a2c"),
        (
            "sac",
            None,
            {"policy": {"initial_log_std": 0}},
            "sac does not use policy.initial_log_std",
        ),
        ("sac", None, {"clip_coef": 0.1}, "sac does not use train.clip_coef; it is for ppo$"),
        ("ddpg", None, {"policy_delay": 2}, "does not use train.policy_delay; it is for td3$"),
        ("sac", None, {"ent_coef": 0.1, "target_entropy": 0}, "leave out train.ent_coef"),
        ("sca", "pendulum", {}, "did you mean sac"),
        ("dqn", None, {"buffer_size": 9}, "buffer_size must be at least 32 for 8 agents"),
        ("dqn", "snake", {"buffer_size": 2 * 10**9, "policy": {"encoder": "flat"}}, "would need"),
        ("dqn", "CartPole-v1", {"rollouts": "local", "num_workers": 1}, "needs ppo or a2c"),
        ("dqn", None, {"her": True}, "achieved_goal.* but cartpole observes one array"),
        ("dqn", Unpaid, {"her": True}, "`compute_reward`, but .*Unpaid has no such method"),
        ("dqn", OneAtATime, {"her": True}, "compute_reward must take batches"),
        ("dqn", BitFlipping, {"her": True, "n_steps": 2}, "does not go with train.n_steps"),
    ],
)
def test_what_does_not_fit_is_refused_with_what_would(algo, env, settings, message, tmp_path):
    env = chaos(action_space=env) if isinstance(env, Box | MultiDiscrete) else env
    with pytest.raises(ValueError, match=message):
        train(algo, env, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_gradient_that_overflows_stops_the_run(learner):
    with pytest.raises(FloatingPointError, match="diverged"):
        train("td3", None, {"num_layers": 16}, learner=learner, learning_rate=10, gradient_steps=5)
