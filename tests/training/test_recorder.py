"""What a run's folder holds, and that it belongs to one run."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium
import numpy as np
import pytest
from small_runs import assert_same_tensors, log, opened, train
from toy_envs import Counter, Noise, Scripted

import puffer
from puffer.runs import metrics, run_folder
from puffer.util import machine


def test_the_folder_names_its_versions_and_its_config_repeats_the_run(tmp_path):
    run = train("pendulum", tmp_path / "a", seed=5, eval_episodes=2, env_kwargs={"max_steps": 9})
    about = json.loads((run.folder / "run.json").read_text())
    result = json.loads((run.folder / "result.json").read_text())
    assert (about["env"], result["eval_return"]) == ("pendulum", run.eval_return)
    versions = about["starts"][0]["versions"]
    assert (versions["puffer"], versions["gymnasium"]) == (
        puffer.__version__,
        gymnasium.__version__,
    )
    again = puffer.train("pendulum", config=run.folder / "config.toml", out=tmp_path / "b")
    assert_same_tensors(run.checkpoint, again.checkpoint)


def test_out_false_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = train("cartpole", out=False, eval_episodes=2)
    assert (run.folder, run.checkpoint, list(tmp_path.iterdir())) == (None, None, [])
    assert run.eval_return > 0


@pytest.mark.parametrize("links", [True, False])
def test_only_the_latest_the_best_and_a_few_earlier_checkpoints_are_kept(
    tmp_path, monkeypatch, links
):
    def refuse(*paths):
        raise OSError(errno.EPERM, "no hard links here")

    if not links:
        monkeypatch.setattr(os, "link", refuse)
    train("cartpole", tmp_path, updates=12, checkpoint_interval=1, keep_checkpoints=3)
    kept = {path.name: opened(path)[0]["progress"] for path in tmp_path.rglob("*.safetensors")}
    best = kept.pop("best.safetensors")
    assert sorted(progress["updates"] for progress in kept.values()) == [9, 10, 11, 12]
    returns = [float(row["episode_return"] or "-inf") for row in log(tmp_path)]
    assert best["updates"] == np.argmax(returns) + 1


def test_the_best_checkpoint_is_the_best_evaluated_even_across_a_resume(tmp_path):
    rewards = [3.0, 9.0, 5.0, 7.0, 1.0]
    env = Scripted(terminated=True)
    with puffer.make(lambda: env, backend="serial") as judge:
        results = env.results
        results["reward"] = rewards[0]

        def next_score(progress):
            results["reward"] = rewards[progress.updates % 5]

        options = {"eval_env": judge, "callbacks": next_score}
        train(Scripted, tmp_path, 3, backend="serial", eval_interval=1, eval_episodes=1, **options)
        run = puffer.train(Scripted, resume=tmp_path, total_timesteps=64 * 5, **options)
    assert [float(row["eval_return"]) for row in log(tmp_path)] == rewards
    assert run.eval_return == 1
    assert opened(tmp_path / "best.safetensors")[0]["progress"]["eval_return"] == 9


def test_a_full_disk_spares_the_last_checkpoint(tmp_path, monkeypatch):
    def full(descriptor):
        os.ftruncate(descriptor, 100)
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill(progress):
        if progress.updates == 2:
            monkeypatch.setattr(os, "fsync", full)

    with pytest.raises(OSError, match=r"checkpoint\.safetensors: No space"):
        train("cartpole", tmp_path, checkpoint_interval=1, callbacks=fill)
    monkeypatch.undo()
    assert not list(tmp_path.rglob("*.partial"))
    assert opened(tmp_path / "checkpoint.safetensors")[0]["progress"]["updates"] == 2
    assert puffer.train(resume=tmp_path).steps == 256


def test_runs_started_together_never_share_a_folder(tmp_path, monkeypatch):
    def claim(_):
        try:
            return run_folder.create("cartpole", "out")
        except ValueError:
            return None

    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: run_folder.create("../a/b", None), range(32)))) == 32
        assert sum(folder is not None for folder in pool.map(claim, range(32))) == 1
    assert len(list(tmp_path.glob("runs/*"))) == 32


def test_a_used_or_unwritable_folder_is_refused_before_training(tmp_path):
    (tmp_path / "notes").write_text("mine")
    seen = []
    for out, message in ((tmp_path, "not empty"), (tmp_path / "notes" / "run", "cannot write")):
        with pytest.raises(ValueError, match=message):
            train("cartpole", out, callbacks=seen.append)
    assert not seen
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_the_log_grows_with_the_logarithm_of_the_run():
    rows = [updates for updates in range(1, 2**17 + 1) if metrics.is_due(updates, None)]
    assert rows[:512] == list(range(1, 513))
    assert len(rows) == 512 + 8 * 256


def test_the_log_ends_on_the_last_update_whatever_its_interval(tmp_path):
    train("cartpole", tmp_path, updates=7, log_interval=3)
    assert [row["updates"] for row in log(tmp_path)] == ["3", "6", "7"]


@pytest.mark.parametrize("learner", ["native", "torch"])
def test_numeric_infos_are_logged_and_their_keys_stay_text(tmp_path, learner):
    class Chatty(Counter):
        def step(self, action):
            *result, _ = super().step(action)
            info = {"won": result[2], "word": "no", "nan": np.nan, "deep": {"x": np.float32(2)}}
            late = {'=A1,"\n\x1b[2J\ud800': 4} if self.state[1] > 4 else {}
            return *result, info | late

    options = {"backend": "serial", "learner": learner, "checkpoint_interval": 1}
    train(Chatty, tmp_path, env_kwargs={"length": 4}, **options)
    rows, odd = log(tmp_path), 'env/=A1,"\\n\\x1b[2J\\ud800'
    assert [row[odd] for row in rows] == ["", "", "4", "4"]
    assert (rows[-1]["env/final.won"], rows[-1]["env/deep.x"]) == ("1", "2")
    assert not {"env/word", "env/nan", "env/env_id", "env/state"} & rows[-1].keys()


def test_an_env_with_ever_new_info_keys_does_not_widen_the_log_without_bound(tmp_path):
    class Novel(Noise):
        def step(self, action):
            return *super().step(action)[:4], {str(self.np_random.random()): 1}

    train(Novel, tmp_path, backend="serial")
    assert len(log(tmp_path)[-1]) < 70


@pytest.mark.parametrize("env", ["cartpole", Noise])
def test_the_envs_and_the_updates_each_take_a_part_of_the_time(env):
    seen = []
    train(env, callbacks=seen.append, backend="serial")
    last = seen[-1]
    assert last.env_seconds > 0 < last.learn_seconds < last.seconds - last.env_seconds


def test_a_policy_that_could_train_but_not_be_saved_is_refused_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "memory_in_use", lambda: 0)
    monkeypatch.setattr(machine, "usable_memory", lambda: 40 * 2**20)
    policy = {"hidden_size": 1000, "num_layers": 2, "separate_value": False}  # 4 MB of weights
    assert train("cartpole", False, 1, policy=policy, optimizer="adam").steps == 64
    with pytest.raises(ValueError, match=r"saving a checkpoint.* memory"):
        train("cartpole", tmp_path / "run", 1, policy=policy, optimizer="adam")
    assert not (tmp_path / "run").exists()


def test_infos_whose_keys_read_alike_get_a_column_each(tmp_path):
    middle = "x" * 100
    info = {1: 1.0, "1": 2.0, "a.b": 3.0, "a": {"b": 4.0}}
    info |= {f"{middle}5{middle}": 5.0, f"{middle}6{middle}": 6.0}
    train(partial(Scripted, info=info), tmp_path, backend="serial")
    row = log(tmp_path)[-1]
    own = [name for name in row if name.startswith("env/") and "final." not in name]
    assert [float(row[name]) for name in own] == [1, 2, 3, 4, 5, 6]
    assert own[:2] == ["env/1", "env/1 (2)"] and max(map(len, own)) < 140
