"""Read-only arrays in `env_kwargs`."""

import gc
import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from ocean import fixtures

import puffer
from puffer.cli import main

PRICES = np.arange(6.0).reshape(3, 2)
DEMAND = np.full((2, 4, 4), 0.1)


def shown(envs, column=0, steps=5):
    """One observed value of each env, from a reset on."""
    rows = [envs.reset()[0], *(envs.step([0] * envs.num_agents)[0] for _ in range(steps - 1))]
    return np.array(rows)[..., column].T.tolist()


def test_an_index_past_either_end_reads_that_end():
    envs = fixtures.make("shop", 4, prices=PRICES, holidays=[-5, 0, 5])
    envs.set_attr_each("branch", [-100, 0, 1, 100])
    assert shown(envs) == [[0, 2, 4, 4, 4]] * 2 + [[1, 3, 5, 5, 5]] * 2
    assert shown(envs, 1)[0] == [-5, 0, 5, 5, 5]


def test_an_array_that_was_left_out_reads_as_zeros():
    envs = fixtures.make("shop", branch=7, prices=None)
    assert shown(envs) == [[0] * 5] and envs.get_attr("prices") == [None]


@pytest.mark.parametrize(
    "given",
    [PRICES.tolist(), PRICES.astype(">i2"), np.asfortranarray(PRICES), PRICES.repeat(2, 0)[::2]],
)
def test_any_layout_and_kind_of_number_gives_the_same(given):
    assert shown(fixtures.make("shop", prices=given, branch=1)) == [[1, 3, 5, 5, 5]]


def test_the_envs_keep_a_copy_that_cannot_be_written():
    prices = PRICES.astype(np.float32)
    envs = fixtures.make("shop", prices=prices)
    prices[:] = 9
    del prices
    gc.collect()
    assert shown(envs) == [[0, 2, 4, 4, 4]]
    with pytest.raises(ValueError, match="read-only"):
        envs.get_attr("prices")[0][0] = 1


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"prices": np.zeros((3, 3))}, ValueError, r"shape \(any, 2\), not \(3, 3\)"),
        ({"prices": np.zeros(2)}, ValueError, r"shape \(any, 2\), not \(2,\)"),
        ({"prices": PRICES, "branches": 3}, ValueError, r"shape \(any, 3\)"),
        ({"prices": np.zeros((0, 2))}, ValueError, "from 1 to"),
        ({"prices": np.broadcast_to(0, (2**31, 2))}, ValueError, "from 1 to"),
        ({"prices": [[1, 2], [3]]}, ValueError, "must be an array or a .npy file"),
        ({"prices": [["a", "b"]]}, TypeError, "must hold numbers, not <U1"),
        ({"prices": PRICES * 1j}, TypeError, "not complex128"),
        ({"prices": [[1, np.nan]]}, ValueError, r"from 0 to 100, but has nan at \[0, 1\]"),
        ({"prices": [[1, 1e300]]}, ValueError, "from 0 to 100"),
        ({"prices": np.ma.masked_equal(PRICES, 1)}, ValueError, "masked values"),
        ({"prices": "nowhere.npy"}, ValueError, "nowhere.npy.*No such file"),
        ({"prices": __file__}, ValueError, "must be an array or a .npy file"),
        ({"prices": PRICES, "holidays": [0, 0]}, ValueError, r"holidays must have shape \(3\)"),
        ({"prices": PRICES, "holidays": [0, 0.5, 0]}, TypeError, "must hold integers"),
        ({"prices": PRICES, "holidays": [0, 2**32, 0]}, ValueError, "from -5 to 5"),
        ({"price": PRICES}, ValueError, "did you mean prices"),
    ],
)
def test_a_bad_array_is_refused(given, error, message):
    with pytest.raises(error, match=message):
        fixtures.make("shop", **given)


def test_set_attr_gives_all_the_envs_a_new_array():
    envs = fixtures.make("traffic", 2, demand=DEMAND, max_steps=20)
    envs.set_attr("load", 2, indices=0)
    with pytest.raises(ValueError, match="share the array demand"):
        envs.set_attr("demand", DEMAND, indices=0)
    envs.set_attr("demand", np.zeros((5, 4, 4)))
    gc.collect()
    assert not np.any(shown(envs, steps=20))


def test_a_snapshot_needs_the_same_data():
    envs = fixtures.make("shop", prices=PRICES)
    envs.reset()
    fixtures.make("shop", prices=PRICES.tolist()).restore(envs.snapshot())
    for other in PRICES + 1, None:
        with pytest.raises(ValueError, match="its hash of prices is"):
            fixtures.make("shop", prices=other).restore(envs.snapshot())


def test_a_pickled_gymnasium_env_keeps_its_data():
    env = gymnasium.make("puffer/tetris-v0", pieces=np.array([1]))
    env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env))
    for _ in range(8):
        assert np.array_equal(env.step(6)[0], twin.step(6)[0])


@pytest.mark.no_sanitizer
def test_a_required_array_is_asked_for(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CFLAGS", "-O0")
    monkeypatch.chdir(tmp_path)
    text = fixtures.header("shop").read_text().replace("prices, PF_OPTIONAL", "prices, PF_REQUIRED")
    Path("mine.h").write_text(text)
    np.save("prices.npy", PRICES)
    brief = ["--train.total-timesteps", "1000", "--train.eval-episodes", "2"]
    assert main(["train", "mine.h", *brief]) == 2
    assert "needs the array prices (by day and branch)" in capsys.readouterr().err
    assert main(["train", "mine.h", "--env.prices", "prices.npy", *brief]) == 0
    assert main(["eval", "latest", "--env", "mine.h", "--episodes", "2"]) == 0
    assert "env/days" in capsys.readouterr().out


@pytest.mark.parametrize("periods", [2, 1000])
def test_a_run_records_a_small_array_and_names_a_large_one(tmp_path, capsys, periods):
    kwargs = {"demand": np.zeros((periods, 4, 4)), "max_steps": 20}
    settings = {"total_timesteps": 1000, "num_envs": 2, "threads": 1, "eval_episodes": 16}
    run = puffer.train("traffic", env_kwargs=kwargs, out=tmp_path / "run", **settings)
    assert run.eval_return == 0
    capsys.readouterr()
    assert main(["eval", str(run.folder), "--json"]) == 0
    said = capsys.readouterr()
    assert (json.loads(said.out)["metrics"]["arrived"] == 0) == (periods == 2)
    assert ("could not hold: env.demand" in said.err) == (periods > 2)


def test_a_run_does_not_resume_without_an_array_that_it_could_not_record(tmp_path, capsys):
    kwargs = {"demand": np.zeros((1000, 4, 4)), "max_steps": 20}
    settings = {"num_envs": 2, "threads": 1, "eval_episodes": 2, "total_timesteps": 1000}
    run = puffer.train("traffic", env_kwargs=kwargs, out=tmp_path / "run", **settings)
    saved = run.checkpoint.read_bytes()
    with pytest.raises(ValueError, match=r"env\.demand was too large"):
        puffer.train(resume=run.folder, total_timesteps=3000)
    assert run.checkpoint.read_bytes() == saved
    resumed = puffer.train(resume=run.folder, total_timesteps=3000, env_kwargs=kwargs)
    assert resumed.eval_return == 0 and "new episodes" not in capsys.readouterr().err
