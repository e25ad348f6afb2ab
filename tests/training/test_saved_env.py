"""A run's env is made again as it was, or the user hears why not."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Sequence
from small_runs import SMALL_FLAGS, train

import puffer
from puffer.cli import main

SERIAL = {"backend": "serial", "eval_episodes": 2}


class Errand(gymnasium.Env):
    """Lasts one step, which pays by its parameters. Its observation may need `drop`."""

    action_space = Discrete(2)

    def __init__(self, pay=1, goal=None, prices=None, hook=None, cluttered=False):
        self.pay = pay + 10 * (goal == (3, 4)) + (prices or {}).get(7, 0) + 1000 * bool(hook)
        self.observation = {"place": np.zeros(1, np.float32)}
        self.observation_space = Dict(place=Box(0, 1, (1,)))
        if cluttered:
            self.observation |= {"notes": (), "bag": {"items": (), "size": 0}}
            self.observation_space["notes"] = Sequence(Discrete(2))
            self.observation_space["bag"] = Dict(items=Sequence(Discrete(2)), size=Discrete(2))

    def reset(self, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        return self.observation, self.pay, True, False, {}


def cartpole():
    return gymnasium.make("CartPole-v1")


@pytest.fixture(autouse=True)
def registered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = gymnasium.envs.registration.EnvSpec("Errand-v0", Errand, disable_env_checker=True)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)


@pytest.fixture
def evaluated(capsys):
    def run(*words):
        capsys.readouterr()
        assert main(["eval", "run", "--episodes=2", "--json", *words]) == 0
        out, err = capsys.readouterr()
        return json.loads(out)["mean_return"], err

    return run


@pytest.mark.parametrize(
    ("parameters", "pay"),
    [({"goal": (3, 4)}, 11), ({"prices": {7: np.float64(100)}}, 101), ({"pay": np.int64(5)}, 5)],
)
def test_a_parameter_comes_back_as_it_was_given(evaluated, parameters, pay):
    assert train("Errand-v0", "run", env_kwargs=parameters, **SERIAL).eval_return == pay
    assert evaluated() == (pay, "")
    assert puffer.train(resume="run", total_timesteps=320, env_kwargs=None).eval_return == pay
    assert puffer.train("Errand-v0", config="run/config.toml", out=False).eval_return == pay


def test_what_a_checkpoint_cannot_hold_is_named_unless_it_is_given_again(evaluated, capsys):
    train("Errand-v0", "run", env_kwargs={"hook": print, "pay": 2}, action_masks=False, **SERIAL)
    score, said = evaluated()
    assert score == 2
    assert "could not hold: env.hook, action_masks" in said
    assert puffer.train(resume="run", env_kwargs={"hook": print}, out=False).eval_return == 1002
    assert "could not hold: action_masks" in capsys.readouterr().err


def test_made_envs_keep_their_parameters(evaluated):
    with puffer.make("Errand-v0", 8, backend="serial", env_kwargs={"pay": 2}) as envs:
        puffer.train(envs, out="run", total_timesteps=1, eval_episodes=0)
    assert evaluated() == (2, "")


def test_the_arguments_inside_a_spec_are_known_to_be_missing(evaluated):
    train(gymnasium.make("Errand-v0", pay=2).spec, "run", backend="serial")
    assert "could not hold: any arguments" in evaluated()[1]
    assert evaluated("--env.pay=2")[0] == 2


def test_a_creator_is_not_mistaken_for_the_built_in_env_of_its_name(capsys):
    train(cartpole, "run", backend="serial")
    assert main(["eval", "run"]) == 2
    assert "made by 'cartpole', and a checkpoint holds no code" in capsys.readouterr().err
    with pytest.raises(ValueError, match="pass the env to train"):
        puffer.train(resume="run")


def test_a_creator_named_by_its_module_gets_its_parameters(evaluated):
    Path("errands.py").write_text(
        "import gymnasium\nErrand = gymnasium.spec('Errand-v0').entry_point"
    )
    train(Errand, "run", env_kwargs={"pay": 3}, **SERIAL)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        assert evaluated("--env", "errands:Errand") == (3, "")


def test_another_spelling_of_the_env_keeps_its_parameters_and_another_env_says_so(evaluated):
    train("cartpole", "run", env_kwargs={"max_steps": 5})
    assert evaluated("--env", "puffer_cartpole") == (5, "")
    assert evaluated("--env.max-steps", "3") == (3, "")
    score, said = evaluated("--env", "CartPole-v1")
    assert score > 5
    assert said.endswith("is not given the run's parameters for cartpole: max_steps=5\n")


def test_a_header_is_scored_as_it_was_trained_though_it_is_edited_or_moved(evaluated):
    main(["new", "mine"])
    header = Path("mine.h")
    source = header.read_text()
    run = train(
        "mine.h",
        "run",
        env_kwargs={"max_steps": 1},
        eval_episodes=2,
        callbacks=lambda progress: header.write_text("#error half an edit"),
    )
    header.write_text(source)
    assert evaluated("--env", str(header.absolute())) == (run.eval_return, "")


@pytest.mark.parametrize(
    "words",
    [
        ["--drop", "notes", "--drop", "bag.items"],
        ["--policy.drop", "notes, bag.items"],
        ["--config", "drop.toml"],
        ["--config", "drop.ini"],
    ],
    ids=" ".join,
)
def test_dropped_keys_go_with_the_policy(evaluated, words):
    Path("drop.toml").write_text('[policy]\ndrop = ["notes", "bag.items"]')
    Path("drop.ini").write_text("[policy]\ndrop = ['notes', 'bag.items']")
    quick = ["--train.total-timesteps=1", "--train.eval-episodes=0", "--vec.backend=serial"]
    flags = [*SMALL_FLAGS, *quick, "--env.cluttered=true", "--out=run"]
    assert main(["train", "Errand-v0", *flags, *words]) == 0
    assert evaluated() == (1, "")
    assert main(["train", "--resume", "run", "--train.total-timesteps=100"]) == 0
    assert main(["train", "Errand-v0", "--config", "run/config.toml"]) == 0


@pytest.mark.parametrize("backend", ["serial", "multiprocessing"])
def test_keys_dropped_from_made_envs_go_with_the_policy_too(backend):
    making = {"env_kwargs": {"cluttered": True}, "backend": backend}
    with puffer.make("Errand-v0", 1, drop=["notes", ("bag", "items")], **making) as envs:
        run = puffer.train(envs, out="run", total_timesteps=1, eval_episodes=0)
        with pytest.raises(
            TypeError, match="drop cannot apply to a vector env that is already made"
        ):
            puffer.train(envs, drop="place")
    making["backend"] = "serial"
    assert puffer.evaluate(run.checkpoint, "Errand-v0", 2, **making).mean_return == 1
    with pytest.raises(ValueError, match=r"policy\.drop cannot change"):
        puffer.train("Errand-v0", resume="run", drop=["notes", "bag"], **making)


def test_eval_gives_an_open_ended_env_the_runs_slots(evaluated, monkeypatch):
    Path("crowd.py").write_text(
        "from toy_envs import Lives\ndef make(): return Lives({'a': [(0, 2)]}, open_ended=True)"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    run = train("crowd:make", "run", max_agents=2, **SERIAL)
    assert evaluated("--env", "crowd:make") == (run.eval_return, "")


def test_a_creator_with_the_parameters_built_in_resumes_a_run_on_made_envs(tmp_path, capsys):
    with puffer.make(Errand, 2, env_kwargs={"pay": 5}, backend="serial") as envs:
        puffer.train(envs, out=tmp_path, total_timesteps=64, horizon=8, eval_episodes=0)
    resumed = puffer.train(lambda: Errand(pay=5), resume=tmp_path, total_timesteps=128, **SERIAL)
    assert resumed.eval_return == 5
    assert "the creator is not given the run's parameters" in capsys.readouterr().err
