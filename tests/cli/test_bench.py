import json

import pytest

import puffer
from puffer.cli import main


def bench(capfd, *words):
    assert main(["bench", *words, "--seconds", "0.02", "--json"]) == 0
    result = json.loads(capfd.readouterr().out)
    assert all(row["steps_per_second"] > 0 for row in result["rows"])
    return [row["name"] for row in result["rows"]], result["best"]


def test_a_gymnasium_env_is_timed_beside_its_peers_and_its_twin(capfd):
    names, best = bench(capfd, "CartPole-v1", "--num-envs", "2")
    assert names == [
        "Plain loop",
        "Gymnasium Sync",
        "Gymnasium Async",
        "Puffer Serial",
        "Puffer Multiprocessing, 2 workers",
        "Ocean twin cartpole, 1,024 envs",
        "Puffer compiled, 256 envs",
    ]
    with eval(best, {"puffer": puffer}) as envs:
        assert (envs.name, envs.num_envs, envs.compiled) == ("CartPole-v1", 256, True)


def test_an_ocean_env_is_timed_with_and_without_copies(capfd):
    names, best = bench(capfd, "cartpole", "--threads", "1")
    assert names[1:] == ["Gymnasium's NumPy CartPole-v1", "Ocean, copy=True", "Ocean, copy=False"]
    assert "threads=1" in best


@pytest.mark.parametrize(
    "env", ["pettingzoo.classic.tictactoe_v3:env", "mpe2.simple_spread_v4:parallel_env"]
)
def test_a_pettingzoo_env_is_timed_beside_a_plain_loop(capfd, env):
    names, _ = bench(capfd, env, "--backend", "serial", "--num-envs", "2")
    assert names == ["Plain loop", "Puffer Serial"]


def test_an_envs_parameters_reach_every_row_and_the_line_to_paste(capfd):
    flags = ["--env.flaw", "none", "--backend", "serial", "--num-envs", "1"]
    names, best = bench(capfd, "toy_envs:Flawed", *flags)
    assert names[:2] == ["Plain loop", "Gymnasium Sync"] and 'env_kwargs={"flaw": ' in best


def test_the_table_ends_with_a_line_to_paste(capfd):
    assert main(["bench", "snake", "--num-envs", "2", "--seconds", "0.02"]) == 0
    assert 'Fastest: puffer.make("snake", num_envs=2' in capfd.readouterr().out


@pytest.mark.parametrize("flag", ["--num-envs=0", "--backend=nope", "--seconds=0", "--threads=2"])
def test_a_bad_flag_is_a_user_mistake(flag):
    assert main(["bench", "FrozenLake-v1", "--backend=serial", flag]) == 2
