"""A policy for each team."""

import json
import threading

import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from learners import weights_of
from small_runs import SMALL_FLAGS, assert_same_tensors, log, stop_after, train
from torch import nn

import puffer
from puffer.cli import main

TEAMS = {"pickers": "picker_*", "pilots": ["pilot"], "counters": "counter"}
TAG, TAG_TEAMS = "mpe2.simple_tag_v4:parallel_env", {"prey": "agent_*", "hunters": "adversary_*"}


class Trades:
    """Three kinds of agent, each paid for following a cue that it alone observes."""

    possible_agents = ("picker_0", "pilot", "picker_1", "counter")

    def observation_space(self, agent):
        if agent == "pilot":
            return Dict(cue=Box(0, 2, (1,)), noise=Discrete(2))
        return Box(0, 2, (1,) if agent == "counter" else (2, 2), np.float64)

    def action_space(self, agent):
        return Box(0, 2, (1,)) if agent == "pilot" else Discrete(2 if agent == "counter" else 3)

    def reset(self, seed=None, options=None):
        self.rng = getattr(self, "rng", None) if seed is None else np.random.default_rng(seed)
        self.agents, self.age = list(self.possible_agents), 0
        return self.observe(), {}

    def step(self, actions):
        assert all(self.action_space(agent).contains(actions[agent]) for agent in self.agents)
        rewards = {k: 1 - abs(float(np.sum(actions[k])) - cue) for k, cue in self.cues.items()}
        self.age += 1
        flags = dict.fromkeys(self.agents, self.age == 4), dict.fromkeys(self.agents, False)
        obs = self.observe()
        self.agents = self.agents * (self.age < 4)
        return obs, rewards, *flags, {}

    def observe(self):
        self.cues = {k: int(self.rng.integers(2 if k == "counter" else 3)) for k in self.agents}
        obs = {k: np.full(self.observation_space(k).shape or 1, v) for k, v in self.cues.items()}
        return obs | {"pilot": {"cue": obs["pilot"], "noise": 1}}


class Plain(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.head = nn.Linear(np.prod(shape), outputs + 1)

    def forward(self, obs):
        return self.head(obs.flatten(1)).tensor_split([-1], 1)


def trades(out=False, **settings):
    return train(Trades, out, **{"teams": TEAMS, "backend": "serial", "compile": False} | settings)


@pytest.mark.parametrize("learner", ["native", "torch"])
def test_each_team_learns_in_its_own_spaces_and_is_logged_loaded_and_exported(learner, tmp_path):
    settings = {"updates": 160, "learning_rate": 0.01, "gamma": 0, "eval_episodes": 80}
    run = trades(tmp_path, learner=learner, **settings)
    assert (run.learner, run.teams["pickers"].steps) == (learner, run.steps / 2)
    assert all(team.eval_return > 3.2 for team in run.teams.values())
    last = log(tmp_path)[-1]
    assert all(float(last[f"{name}/episode_return"]) > 2 for name in TEAMS)
    assert len({last[f"{name}/entropy"] for name in TEAMS}) == 3

    cues = np.arange(3.0)
    pickers, pilots, counters = (puffer.load(tmp_path, team=name) for name in TEAMS)
    assert pickers.act(cues.repeat(4).reshape(3, 2, 2), deterministic=True).tolist() == [0, 1, 2]
    assert counters.act(cues[:2, None], deterministic=True).tolist() == [0, 1]
    flown = pilots.act({"cue": cues[:, None], "noise": [1] * 3}, deterministic=True)
    np.testing.assert_allclose(flown, cues[:, None], atol=0.4)
    assert pickers.value(np.ones((1, 2, 2))) == run.teams["pickers"].policy.value(
        np.ones((1, 2, 2))
    )

    assert main(["export", str(tmp_path)]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "policy-counters.onnx")
    assert session.run(None, {"observations": np.float32([[0], [1]])})[0].tolist() == [0, 1]
    alone = puffer.evaluate(counters, Trades, 40, backend="serial")
    assert (alone.episodes, alone.mean_return, [*alone.teams]) == (10, 4, ["counters"])


@pytest.mark.parametrize("policy", [{"frame_stack": 2}, {"core": "mingru"}, Plain])
def test_a_resumed_run_ends_as_an_unbroken_one(policy, tmp_path):
    settings = {"teams": {"red": "agent_0", "blue": "agent_1"}}
    settings |= {"policy": policy, "normalize_observations": True, "eval_episodes": 4}
    whole = train("connect4", tmp_path / "whole", **settings)
    train("connect4", tmp_path / "half", callbacks=stop_after(2), **settings)
    resumed = puffer.train(resume=tmp_path / "half", policy=policy)
    assert_same_tensors(resumed.checkpoint, whole.checkpoint)
    assert resumed.teams["red"].eval_return == -resumed.teams["blue"].eval_return
    with pytest.raises(ValueError, match=r"train\.teams cannot change"):
        puffer.train(resume=tmp_path / "half", policy=policy, teams={"all": "*"})


def test_workers_give_the_same_weights_and_a_run_starts_from_the_teams():
    serial, workers = trades(), trades(backend="multiprocessing", num_workers=2)
    again = trades(init=serial, learning_rate=0, seed=5)
    for name, team in serial.teams.items():
        for other in workers, again:
            np.testing.assert_equal(weights_of(other.teams[name].policy), weights_of(team.policy))


def test_the_commands_train_evaluate_and_match_teams(tmp_path, capfd):
    teams = "--train.teams=prey=agent_*,hunters=adversary_*"
    flags = [*SMALL_FLAGS, "--train.total-timesteps=512", "--vec.backend=serial", "--json"]
    flags += ["--train.eval-episodes=8", "--train.eval-interval=1"]
    assert main(["train", TAG, teams, *flags, "--out", str(tmp_path)]) == 0
    scores = json.loads(capfd.readouterr().out)["teams"]
    assert float(log(tmp_path)[-1]["prey/eval_return"]) == pytest.approx(scores["prey"], rel=1e-5)
    found = []
    for more in [], ["--team=prey", f"--opponent={tmp_path}"], ["--team=prey"]:
        assert main(["eval", str(tmp_path), "--env", TAG, "--episodes=8", "--json", *more]) == 0
        found.append(json.loads(capfd.readouterr().out))
    assert found[0]["teams"] == scores and found[1]["mean_return"] == scores["prey"]
    assert found[2]["episodes"] == 2 and [*found[2]["teams"]] == ["prey"]
    for team, width in ("prey", 14), ("hunters", 16):
        assert puffer.load(tmp_path, team=team).act(np.zeros((2, width))).shape == (2,)
    with pytest.raises(ValueError, match="a policy for each of hunters, prey; choose one"):
        puffer.load(tmp_path).act(np.zeros((2, 16)))
    with pytest.raises(ValueError, match="no team 'pray'; did you mean prey"):
        puffer.load(tmp_path, team="pray")


@pytest.mark.parametrize("where", ["env", "policy"])
def test_an_error_reaches_the_caller_and_leaves_no_thread(where, monkeypatch):
    class Broken(Plain):
        def forward(self, obs):
            raise KeyError("broken")

    before = threading.active_count()
    if where == "env":
        monkeypatch.setattr(Trades, "step", lambda *_: {}["broken"])
    with pytest.raises((KeyError, puffer.EnvError), match="broken"):
        if where == "env":
            trades()
        train("connect4", teams={"a": "*0", "b": "*1"}, self_play=False, policy=Broken)
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"teams": TEAMS | {"ghosts": "ghost*"}},
            r"'ghost\*' of team ghosts matches no agent; .*pilot",
        ),
        ({"teams": {"most": "pi*"}}, "none has counter"),
        ({"teams": TEAMS | {"all": "*_1"}}, "picker_1 is in two teams, all and pickers"),
        ({"teams": {"=A1": "*"}}, "cannot be named '=A1'"),
        ({"teams": {"all": None}}, "needs a pattern"),
        ({"teams": "all"}, "entries like prey="),
        ({"extra_loss": lambda module, batch: 0}, "does not go with extra_loss"),
        ({"batch_size": 4}, r"does not go with vec\.batch_size"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        puffer.train(Trades, **{"teams": TEAMS, "backend": "serial", "out": False} | settings)
