"""Self-play's pool, and matches between two players."""

import json

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from learners import weights_of
from ocean import fixtures

import puffer
from puffer.cli import main
from puffer.config.settings import PolicyConfig
from puffer.core.vec_env import engine_of
from puffer.policy.actors import FunctionActor
from puffer.policy.model import Model
from puffer.policy.net_spec import NetSpec
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.wrappers.opponents import Opponents
from puffer.runs import checkpoint

TICTACTOE = "pettingzoo.classic.tictactoe_v3:env"
SMALL = {
    "self_play": True,
    "past_share": 0.5,
    "random_share": 0.2,
    "pool_size": 2,
    "pool_interval": 2,
    "horizon": 7,
    "minibatch_size": 32,
    "update_epochs": 1,
    "threads": 1,
    "eval_episodes": 0,
    "policy": {"hidden_size": 16},
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class HigherCard:
    """Both agents show a card at once, and each is paid its value. An agent observes its side."""

    possible_agents = ("left", "right")

    def observation_space(self, agent):
        return Box(0, 1, (1,), np.float32)

    def action_space(self, agent):
        return Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return {"left": [0], "right": [1]}, {}

    def step(self, actions):
        self.agents = []
        return {"left": [0], "right": [1]}, actions, dict.fromkeys(actions, True), {}, {}


def scripted(envs, function):
    """A policy that is sure of the action that `function` gives."""
    spaces = PolicySpaces.of(engine_of(envs).batch.spec)

    class Scripted(Model):
        def forward(self, obs, state, heads=()):
            logits = 100 * np.eye(spaces.action_outputs)[function(obs, None).astype(int)]
            return {"action": logits}, state

    net = NetSpec.actor_critic(spaces, PolicyConfig())
    return puffer.Policy(Scripted(net, spaces, {"log_std": np.zeros(0)}, None), PolicyConfig())


def always(action):
    return lambda obs, legal: np.full(len(obs), action)


def perfect_nim(obs, legal):
    return np.maximum(obs[:, 0].astype(int) % 4, 1) - 1


def test_the_learner_sees_its_own_side_of_the_raw_game_and_nothing_of_the_other():
    envs, raw = fixtures.make("nim", 6), fixtures.make("nim", 6)
    opponents = Opponents(engine_of(envs), random_share=0, past_share=0.5)
    opponents.actors += [FunctionActor(always(0)), FunctionActor(always(1))]
    seen_by_learner = puffer.VecEnv(opponents, seed=0, copy=False)
    seen_by_learner.async_reset(0)
    raw.reset(seed=0)
    games, seen = np.ones(6, int), set()
    learns = np.ones((6, 2), bool)
    for _ in range(40):
        observations, rewards, terminals, _, _, _, masks = seen_by_learner.recv()
        assert np.array_equal(observations, raw.observations)
        assert np.array_equal(rewards, raw.rewards * learns.ravel())
        assert np.array_equal(terminals, raw.terminals & learns.ravel())
        games += raw.terminals[::2]
        learns[:3] = np.arange(2) == ((np.arange(3) + games[:3]) % 2)[:, None]
        assert np.array_equal(masks, raw.masks & learns.ravel())
        seen_by_learner.send(np.full(12, 2))
        assert (envs.actions[masks] == 2).all()
        seen |= {(row, envs.actions[row]) for row in np.flatnonzero(raw.masks & ~masks)}
        raw.step(envs.actions)
    assert seen == {(row, action) for row in range(6) for action in (0, 1)}


@pytest.mark.parametrize("learner", ["native", "torch"])
def test_self_play_finds_nims_winning_strategy(learner):
    settings = SMALL | {"horizon": 16, "minibatch_size": 256, "update_epochs": 2}
    envs = fixtures.make("nim", 64)
    run = puffer.train(
        envs, **settings, learner=learner, total_timesteps=25_000, learning_rate=0.02, ent_coef=0.05
    )
    result = puffer.evaluate(run.policy, envs, 128, opponent=perfect_nim)
    assert result.win_rate == 0.5  # whoever starts with 7 stones can win


@pytest.mark.parametrize(
    ("learner", "policy"),
    [("native", {}), ("native", {"frame_stack": 2}), ("torch", {}), ("torch", {"core": "lstm"})],
)
def test_a_resumed_run_has_the_same_bytes_pool_included(learner, policy):
    settings = SMALL | {"learner": learner, "num_envs": 12, "total_timesteps": 10**6}
    settings["policy"] = {"hidden_size": 16, **policy}

    def until(updates):
        return lambda progress: progress.updates == updates

    whole = checkpoint.read(puffer.train("connect4", **settings, callbacks=until(9)).checkpoint)
    half = puffer.train("connect4", **settings, callbacks=until(5))
    resumed = checkpoint.read(puffer.train(resume=half.folder, callbacks=until(9)).checkpoint)
    assert "pool.1.policy.action_head.weight" in whole.state
    np.testing.assert_equal(resumed.model.weights, whole.model.weights)
    np.testing.assert_equal(resumed.state, whole.state)
    assert resumed.snapshot == whole.snapshot
    matches = [puffer.evaluate(half.policy, "connect4", 20, opponent=half.folder) for _ in range(2)]
    assert np.array_equal(matches[0].lengths, matches[1].lengths)
    assert len(set(matches[0].lengths)) > 2  # the games differ


def test_a_module_of_your_own_is_frozen_in_the_pool_and_resumes():
    import torch

    class Linear(torch.nn.Module):
        def __init__(self, shape, outputs):
            super().__init__()
            self.heads = torch.nn.Linear(84, outputs + 1)

        def forward(self, obs):
            return self.heads(obs.flatten(1)).split([7, 1], dim=1)

    def train(updates, **arguments):
        run = puffer.train(**arguments, callbacks=lambda progress: progress.updates == updates)
        return run.folder, weights_of(run.policy)

    settings = SMALL | {"env": "connect4", "num_envs": 12, "policy": Linear}
    resumed = train(6, resume=train(3, **settings)[0], policy=Linear)
    np.testing.assert_equal(resumed[1], train(6, **settings)[1])


def test_the_pool_holds_the_latest_copies_of_the_policy_even_after_it_grows():
    heads = {}

    def note(progress):
        heads[weights_of(progress.policy())["action_head.weight"].tobytes()] = progress.updates
        return progress.updates in (7, 11)

    def pool(run):
        state = checkpoint.read(run.checkpoint).state
        return sorted(
            heads[v.tobytes()] for k, v in state.items() if k.endswith("policy.action_head.weight")
        )

    run = puffer.train("connect4", **SMALL, num_envs=4, callbacks=note)
    assert pool(run) == [4, 6]
    assert pool(puffer.train(resume=run.folder, pool_size=4, callbacks=note)) == [4, 6, 8, 10]


@pytest.mark.parametrize("learner", ["native", "torch"])
def test_a_pettingzoo_game_in_async_batches_is_scored_against_random_play(learner):
    layout = {"num_envs": 6, "batch_size": 2, "backend": "serial"}
    settings = SMALL | {"eval_episodes": 30, "learner": learner, "total_timesteps": 200}
    run = puffer.train(TICTACTOE, **settings, **layout)
    match = puffer.evaluate(run.policy, TICTACTOE, 30, opponent="random", **layout)
    assert run.eval_return == match.mean_return == pytest.approx(match.win_rate - match.loss_rate)
    assert np.array_equal(match.returns, -match.opponent_returns)


def test_sides_alternate_and_the_larger_return_wins():
    with puffer.make(HigherCard, 3, backend="serial") as envs:
        policy = scripted(envs, lambda obs, legal: 1 + obs[:, 0])
        result = puffer.evaluate(policy, envs, 8, opponent=always(1))
    assert result.returns.tolist() == [1, 2, 1, 2, 1, 2, 1, 2]
    assert result.opponent_returns.tolist() == result.lengths.tolist() == [1] * 8
    assert (result.win_rate, result.draw_rate, result.loss_rate) == (0.5, 0.5, 0)


def test_random_play_is_uniform_over_the_legal_moves():
    envs = fixtures.make("nim", 1000, stones=2)
    result = puffer.evaluate(scripted(envs, always(1)), envs, 4000, opponent="random")
    assert result.loss_rate == pytest.approx(0.25, abs=0.02)  # it starts, and takes both stones


def test_a_game_that_never_ends_is_stopped_with_a_warning():
    envs = fixtures.make("nim", 2, stones=100)
    with pytest.warns(match="max_episode_steps=6"):
        result = puffer.evaluate(
            scripted(envs, always(0)), envs, 2, opponent=always(0), max_episode_steps=6
        )
    assert (result.lengths.tolist(), result.draw_rate) == ([3, 3], 1)


def test_the_command_matches_two_checkpoints_or_one_against_random_play(capfd):
    def evaluate(*words):
        capfd.readouterr()
        assert not main(["eval", *map(str, words), "--episodes", "400", "--json"])
        return json.loads(capfd.readouterr().out)

    weak = puffer.train("connect4", **SMALL, num_envs=4, total_timesteps=1)
    strong = puffer.train("connect4", threads=1, total_timesteps=1_500_000, eval_episodes=400)
    alone = evaluate(strong.folder)
    assert alone["opponent"] == "random" and alone["mean_return"] == strong.eval_return
    assert strong.eval_return > 0.75  # five seeds gave 0.83 to 0.94
    result = evaluate(weak.folder, "--opponent", strong.checkpoint)
    assert 0 < result["win_rate"] < 0.45 and result["episodes"] == 400
    assert result["win_rate"] + result["draw_rate"] + result["loss_rate"] == pytest.approx(1)
    film = ["--video", "game.gif", "--video-seconds", "1"]
    assert not main(["eval", "latest", "--opponent", "random", *film])
    assert "against random: won" in capfd.readouterr().out


def test_what_cannot_work_is_refused():
    with pytest.raises(ValueError, match="two agents an env, but cartpole has 1"):
        puffer.train("cartpole", self_play=True)
    with pytest.raises(ValueError, match="add up to at most 1"):
        puffer.train("connect4", past_share=0.6, random_share=0.6)
    with pytest.raises(ValueError, match=r"needs train\.eval_interval"):
        puffer.train("connect4", stop_at_return=0.9)
    envs = fixtures.make("nim", 2)
    policy = scripted(envs, always(0))
    with pytest.raises(TypeError, match="opponent must be"):
        puffer.evaluate(policy, envs, opponent=3)
    with pytest.raises(ValueError, match=r"shape \(1,\)"):
        puffer.evaluate(policy, envs, opponent=lambda obs, legal: 0)
    with pytest.raises(ValueError, match=r"is 0\.5"):
        puffer.evaluate(policy, envs, opponent=always(0.5))
    with pytest.raises(ValueError, match="the policy is for"):
        puffer.evaluate(policy, envs, opponent=scripted(puffer.make("connect4"), always(0)))
