"""A run that stops and resumes is the run that never stopped."""

import random
import signal
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from learners import weights_of
from small_runs import (
    SMALL_FLAGS,
    TIMES,
    assert_same_tensors,
    log,
    opened,
    start,
    stop_after,
    train,
    wait_until,
)
from toy_envs import Noise

import puffer
from puffer.runs import checkpoint
from puffer.training import session
from puffer.training.resuming import Resume

SCHEDULED = {"schedule": "cosine", "final_clip_coef": 0.05, "final_ent_coef": 0.02}


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("cartpole", SCHEDULED),
        ("pendulum", {"num_envs": 130, "threads": 2, "env_kwargs": {"max_steps": 20}}),
        ("snake", {"num_envs": 2}),
        ("connect4", {}),
        ("snake", {"num_envs": 2, "policy": {"frame_stack": 3}}),
        ("cartpole", {"eval_interval": 3, "eval_episodes": 2}),
        ("pendulum", {"learner": "torch", "optimizer": "muon", **SCHEDULED}),
        ("connect4", {"learner": "torch", "policy": {"core": "lstm"}}),
        ("cartpole", {"learner": "torch", "policy": {"core": "mingru", "frame_stack": 2}}),
    ],
)
def test_20_updates_equal_10_and_a_restart_and_10_more(tmp_path, capsys, env, settings):
    settings = settings | {"total_timesteps": 10**6}
    whole = train(env, tmp_path / "whole", callbacks=stop_after(20), **settings)
    half = train(env, tmp_path / "half", callbacks=stop_after(10), **settings)
    resumed = puffer.train(resume=half.folder, callbacks=stop_after(20))
    assert resumed.folder == half.folder
    assert_same_tensors(whole.checkpoint, resumed.checkpoint)
    assert log(resumed.folder, TIMES) == log(whole.folder, TIMES)
    assert len(log(whole.folder)) == 20
    assert capsys.readouterr().err == ""


def test_a_python_env_resumes_with_new_episodes_and_says_so(tmp_path, capsys):
    seeds = []

    class Seeded(Noise):
        def reset(self, *, seed=None, options=None):
            seeds.extend([] if seed is None else [seed])
            return super().reset(seed=seed)

    first = train(Seeded, tmp_path, backend="serial")
    early = set(seeds[-8:])
    puffer.train(Seeded, resume=first.folder, total_timesteps=64 * 7)
    assert "new episodes begin" in capsys.readouterr().err
    assert not early & set(seeds[-8:])
    assert [int(row["steps"]) for row in log(tmp_path)] == list(range(64, 64 * 8, 64))
    assert opened(first.checkpoint)[1]["state.optimizer.steps"] == 14


@pytest.mark.parametrize("frames", [1, 2])
@pytest.mark.parametrize("change", [{"env_kwargs": {"gravity": 5}}, {"num_envs": 3}])
def test_changed_ocean_envs_restart_their_episodes_but_keep_the_weights(
    tmp_path, capsys, change, frames
):
    first = train("cartpole", tmp_path, policy={"frame_stack": frames})
    later = puffer.train(resume=tmp_path, total_timesteps=500, learning_rate=0, **change)
    assert "new episodes begin" in capsys.readouterr().err
    assert later.steps >= 500
    np.testing.assert_equal(weights_of(later.policy), weights_of(first.policy))


def test_rows_logged_after_the_last_checkpoint_are_not_repeated(tmp_path):
    def crash(progress):
        if progress.updates == 7:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        train("cartpole", tmp_path, updates=9, checkpoint_interval=5, callbacks=crash)
    assert len(log(tmp_path)) == 7
    with (tmp_path / "metrics.csv").open("a") as file:
        file.write("512,8,0.0")  # as a kill leaves it
    puffer.train(resume=tmp_path)
    assert [int(row["updates"]) for row in log(tmp_path)] == list(range(1, 10))


def test_resuming_an_earlier_checkpoint_starts_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = train("cartpole", "first", updates=6, checkpoint_interval=2)
    before = {path: path.read_bytes() for path in first.folder.rglob("*") if path.is_file()}
    branch = puffer.train(resume=min(first.folder.glob("earlier/*")))
    assert branch.folder.parent == tmp_path / "runs"
    assert {path: path.read_bytes() for path in before} == before
    assert_same_tensors(branch.checkpoint, first.checkpoint)
    assert log(branch.folder, TIMES) == log(first.folder, TIMES)


def test_a_finished_run_is_left_as_it_is(tmp_path, capsys):
    run = train("cartpole", tmp_path)
    before = run.checkpoint.read_bytes(), log(tmp_path)
    assert puffer.train(resume=tmp_path).steps == run.steps
    assert (run.checkpoint.read_bytes(), log(tmp_path)) == before
    assert "raise train.total_timesteps" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": {"hidden_size": 8}}, "policy.hidden_size cannot change"),
        ({"policy": {"frame_stack": 2}}, "policy.frame_stack cannot change"),
        ({"normalize_observations": False}, "normalize_observations cannot change"),
    ],
)
def test_a_run_cannot_resume_as_another_policy(tmp_path, settings, message):
    train("cartpole", tmp_path)
    with pytest.raises(ValueError, match=message):
        puffer.train(resume=tmp_path, **settings)


def test_a_run_goes_on_in_another_env_with_that_envs_parameters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = train("cartpole", "first")
    later = puffer.train("CartPole-v1", resume="first", total_timesteps=320, backend="serial")
    assert (later.steps, later.folder != first.folder) == (320, True)
    with pytest.raises(ValueError, match="the policy is for"):
        puffer.train("pendulum", resume="first")


def test_a_run_that_is_still_training_cannot_be_resumed(tmp_path):
    def resume_meanwhile(progress):
        with pytest.raises(ValueError, match="still training"):
            puffer.train(resume=tmp_path)
        return True

    assert (
        train("cartpole", tmp_path, checkpoint_interval=1, callbacks=resume_meanwhile).steps == 64
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run_and_then_has_its_usual_effect(tmp_path, number):
    def handler(number, frame):
        raise SystemExit(opened(tmp_path / "checkpoint.safetensors")[0]["progress"]["updates"])

    before = signal.signal(number, handler)
    try:
        with pytest.raises(SystemExit, match="3"):
            train(
                "cartpole",
                tmp_path,
                updates=9,
                callbacks=lambda progress: progress.updates == 2 and signal.raise_signal(number),
            )
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, before)


def test_a_signal_that_also_ends_the_envs_still_saves(tmp_path):
    class Doomed(Noise):
        steps = 0

        def step(self, action):
            self.steps += 1
            if self.steps == 20:
                signal.raise_signal(signal.SIGTERM)
                raise OSError("terminated")
            return super().step(action)

    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    try:
        with pytest.raises(SystemExit):
            train(Doomed, tmp_path, backend="serial")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert opened(tmp_path / "checkpoint.safetensors")[0]["progress"]["updates"] == 2


def test_kills_and_signals_at_random_moments_change_nothing(tmp_path):
    folder, clock = tmp_path / "killed", random.Random(0)
    saved, total = folder / "checkpoint.safetensors", 10**9
    words = ["cartpole", "--out", folder, *SMALL_FLAGS, "--train.checkpoint-interval=1"]
    words += [f"--train.total-timesteps={total}", "--train.log-interval=1"]
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        old = saved.exists() and saved.stat().st_mtime_ns
        process = start("train", *words)
        wait_until(lambda old=old: saved.exists() and saved.stat().st_mtime_ns != old, process)
        time.sleep(clock.uniform(0, 0.05))
        process.send_signal(number)
        out, _ = process.communicate()
        if number == signal.SIGTERM:
            assert (process.returncode, f"--resume {folder}" in out) == (143, True)
        words = ["--resume", folder]
    last = stop_after(opened(saved)[0]["progress"]["updates"] + 2)
    puffer.train(resume=folder, callbacks=last, eval_episodes=0)
    unbroken = tmp_path / "unbroken"
    settings = {"checkpoint_interval": 0, "callbacks": last}
    whole = puffer.train("cartpole", config=folder / "config.toml", out=unbroken, **settings)
    assert_same_tensors(whole.checkpoint, saved)
    assert log(folder, TIMES) == log(unbroken, TIMES)


def test_a_second_ctrl_c_does_not_wait_for_a_stuck_update(monkeypatch):
    def impatient(progress):
        signal.raise_signal(signal.SIGINT)
        seen.append(progress.updates)
        signal.raise_signal(signal.SIGINT)
        seen.append("ignored")

    seen, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr("puffer.training.callbacks._ECHO_SECONDS", -1)
    try:
        with pytest.raises(KeyboardInterrupt):
            train("cartpole", callbacks=impatient)
    finally:
        signal.signal(signal.SIGINT, before)
    assert seen == [1]


def test_a_damaged_log_is_refused_and_left_as_it_is(tmp_path):
    path = train("cartpole", tmp_path).folder / "metrics.csv"
    path.write_text(damaged := path.read_text().replace(",", ";"))  # as some spreadsheets save it
    with pytest.raises(ValueError, match=r"metrics\.csv is not a run's log.*line 2"):
        puffer.train(resume=tmp_path, total_timesteps=320)
    assert path.read_text() == damaged


def test_a_checkpoint_without_its_optimizer_loads_but_cannot_resume(tmp_path):
    path = train("cartpole", tmp_path).checkpoint
    checkpoint.write(path, replace(checkpoint.read(path), state={}))
    assert isinstance(puffer.load(path), puffer.Policy)
    with pytest.raises(ValueError, match="its learner's state does not fit"):
        puffer.train(resume=path)


def test_a_checkpoint_does_not_bring_a_clusters_address_with_it(tmp_path):
    resume = Resume.of(train("cartpole", out=tmp_path / "run").folder)
    config = resume.saved.config.updated({"vec": {"backend": "ray", "address": "local"}})
    resume = replace(resume, saved=replace(resume.saved, config=config))
    assert resume.config("cartpole").vec.address is None


def test_a_resume_that_read_an_older_checkpoint_cannot_roll_the_run_back(tmp_path):
    train("cartpole", tmp_path, updates=1)
    stale = Resume.of(tmp_path)
    puffer.train(resume=tmp_path, total_timesteps=256)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    with pytest.raises(ValueError, match="trained further"):
        session.run("cartpole", stale.config("cartpole"), resume=stale)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


def test_a_run_is_saved_when_a_callback_raises_and_resumes_exactly(tmp_path):
    def fails(progress):
        if progress.updates == 3:
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        train("cartpole", tmp_path / "cut", checkpoint_interval=0, callbacks=fails)
    assert opened(tmp_path / "cut" / "checkpoint.safetensors")[0]["progress"]["updates"] == 3
    whole = train("cartpole", tmp_path / "whole")
    assert_same_tensors(puffer.train(resume=tmp_path / "cut").checkpoint, whole.checkpoint)
