"""A user's own loss, added to PPO's."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from learners import weights_of
from small_runs import assert_same_tensors, log, opened, stop_after, train
from torch import nn
from torch_runs import Plain
from toy_envs import Counter, Lives, Scripted

import puffer


class Forward(nn.Module):
    """Predicts the next observation."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(5, 4)
        nn.init.zeros_(self.layer.weight), nn.init.zeros_(self.layer.bias)

    def forward(self, module, batch):
        guess = self.layer(torch.cat([batch.observations, batch.actions[:, None]], 1))
        return (guess - batch.next_observations).square().mean()


def batches_of(env, **settings):
    seen = []
    settings |= {"normalize_observations": False, "backend": "serial", "compile": False}
    run = train(env, extra_loss=lambda _, b: seen.append(b) or torch.zeros(()), **settings)
    assert sum(len(batch.values) for batch in seen) > 0.8 * run.steps
    return seen


@pytest.mark.parametrize(
    "settings", [{}, {"batch_size": 2}, {"policy": {"core": "lstm", "hidden_size": 4}}]
)
@pytest.mark.parametrize("ending", [(True, False), (False, True)])
def test_each_sample_has_the_observation_that_it_led_to(ending, settings):
    for batch in batches_of(Counter, env_kwargs={"length": 5, "ending": ending}, **settings):
        assert (batch.next_observations - batch.observations == torch.tensor([0, 0, 1])).all()
        assert (batch.rewards == batch.next_observations[:, 2]).all()
        assert batch.logits.shape == (len(batch.actions), 2) and batch.logits.requires_grad


def test_it_sees_only_the_rows_that_acted():
    lives = {"a": [(0, 9)], "b": [(2, 4), (6, 8)]}
    for batch in batches_of(Lives, env_kwargs={"lives": lives}):
        agent, time = batch.observations.T
        assert set(time[agent == 1].tolist()) <= {2, 3, 6, 7}
        assert (batch.next_observations - batch.observations == torch.tensor([0, 1])).all()


@pytest.mark.parametrize("policy", [None, Plain])
def test_a_loss_of_zero_changes_nothing_and_another_moves_the_policy(policy):
    def toward_left(module, batch):
        logits = module(batch.observations)[0]
        np.testing.assert_allclose(logits.detach(), batch.logits.detach(), atol=1e-6)
        return -10 * logits.log_softmax(1)[:, 0].mean()

    settings = {"policy": policy, "learner": "torch", "updates": 8, "learning_rate": 0.03}
    losses = None, lambda _, batch: 0 * batch.values.sum(), toward_left
    plain, same, moved = (train("cartpole", extra_loss=one, **settings).policy for one in losses)
    for name, weight in weights_of(plain).items():
        np.testing.assert_allclose(weights_of(same)[name], weight, atol=1e-6)
    obs, left = np.zeros((1, 4), np.float32), np.zeros(1, int)
    assert moved.log_prob(obs, left) > np.log(0.9) > plain.log_prob(obs, left)


def test_the_built_in_network_can_be_called_on_nested_observations():
    space = Dict(image=Box(0, 255, (32, 32), np.uint8), kind=Discrete(3), speed=Box(0, 1, (2,)))

    def repeats(module, batch):
        assert batch.observations.keys() == space.keys()
        np.testing.assert_allclose(
            module(batch.observations)[1].detach(), batch.values.detach(), atol=1e-5
        )
        return batch.values.mean()

    kwargs = {"observation_space": space, "observations": [space.sample() for _ in range(3)]}
    assert train(Scripted, updates=1, env_kwargs=kwargs, backend="serial", extra_loss=repeats).steps


def test_a_modules_parameters_are_trained_logged_saved_and_resumed(tmp_path, capsys):
    settings = {"updates": 20, "learning_rate": 0.03, "normalize_observations": False}
    whole = train("cartpole", tmp_path / "whole", extra_loss=(model := Forward()), **settings)
    losses = [float(row["extra_loss"]) for row in log(whole.folder)]
    assert whole.learner == "torch" and losses[-1] < losses[0] / 2
    saved = opened(whole.checkpoint)[1]["state.extra_loss.layer.weight"]
    np.testing.assert_array_equal(saved, model.layer.weight.detach())

    train("cartpole", tmp_path / "half", extra_loss=Forward(), callbacks=stop_after(9), **settings)
    with pytest.raises(ValueError, match="extra_loss was another module"):
        other = Forward()
        other.more = nn.Linear(1, 1)
        puffer.train(resume=tmp_path / "half", extra_loss=other)
    puffer.train(resume=tmp_path / "half", out=False)
    assert "without its extra_loss" in capsys.readouterr().err
    resumed = puffer.train(resume=tmp_path / "half", extra_loss=Forward())
    assert_same_tensors(resumed.checkpoint, whole.checkpoint)


def test_a_native_run_can_go_on_with_one(tmp_path):
    train("cartpole", tmp_path, callbacks=stop_after(2))
    assert puffer.train(resume=tmp_path, extra_loss=Forward()).learner == "torch"
    assert [bool(row["extra_loss"]) for row in log(tmp_path)] == [False, False, True, True]


def test_its_exception_keeps_its_traceback_and_spares_the_checkpoint(tmp_path):
    calls = iter(range(5, -1, -1))

    def failing(module, batch):
        return batch.values.mean() * (1 / next(calls))

    with pytest.raises(ZeroDivisionError) as caught:
        train("cartpole", tmp_path, extra_loss=failing, checkpoint_interval=1)
    assert caught.traceback[-1].name == "failing"
    assert opened(tmp_path / "checkpoint.safetensors")[0]["progress"]["updates"] == 2


@pytest.mark.parametrize(
    ("loss", "settings", "message"),
    [
        (Forward(), {"learner": "native"}, "needs torch"),
        (Forward(), {"algo": "dqn"}, "is for ppo and a2c"),
        (Forward, {}, "a function or a module"),
        (lambda batch: 0, {}, r"must take \(module, batch\)"),
        (lambda _, batch: batch.values, {}, "one number, not shape"),
        (lambda _, batch: batch.values.sum() / 0, {}, "extra_loss returned"),
    ],
)
def test_mistakes_are_named(loss, settings, message):
    with pytest.raises((TypeError, ValueError, FloatingPointError), match=message):
        puffer.train("cartpole", extra_loss=loss, out=False, **settings)
