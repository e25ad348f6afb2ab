"""The native learner's MinGRU, against torch's module stepped one sample at a time."""

import numpy as np
import pytest
import torch
from learners import algorithm_for
from scripted_envs import Scripted, random_script
from small_runs import assert_same_tensors, stop_after, train

import puffer
from puffer.algorithms.ppo.common import Rates
from puffer.config.settings import Config
from puffer.core._actions import best_isa
from puffer.native._binding import ENDED
from puffer.policy.torch.model import TorchModel
from puffer.util.machine import ISAS

STILL = Rates(0.0, 100, 0.0)
MINGRU = {"core": "mingru", "hidden_size": 8}


def learner_on(script, policy, **train):
    train = {"minibatch_size": 10**6, "update_epochs": 1, "threads": 1} | train
    train |= {"learner": "native", "max_grad_norm": 1e30, "normalize_observations": False}
    layer = {"train": train, "policy": MINGRU | {"action_gain": 1} | policy}
    return algorithm_for(Scripted(script, [], []), Config().updated(layer))


def torch_gradient(learner, samples, used, length):
    """A sequence starts from its stored state, and runs along `next` for `length` samples."""
    model = learner.model()
    network = TorchModel(model.net, model.spaces, model.weights, None).network
    counts = [index for index in used if samples["next"][index] >= ENDED]
    advantages = samples["advantage"][counts]
    advantages = (advantages - advantages.mean()) / advantages.std()
    reached, loss = {}, 0.0
    for index, advantage in zip(counts, advantages, strict=True):
        stored = torch.tensor(samples["state"][index][None])
        state, age = reached.get(index, (stored, 0))
        np.testing.assert_allclose(state.detach(), stored, atol=1e-5)
        inputs = {"features": torch.tensor(samples["obs"][index][None])}
        logits, value, after = network(inputs, state if age % length else stored)
        reached[samples["next"][index]] = after, age + 1
        log_prob = logits.log_softmax(1)[0, int(samples["actions"][index, 0])]
        loss -= advantage * (log_prob - samples["log_prob"][index]).exp()
        loss += 0.5 * 0.5 * (value[0] - samples["target"][index]) ** 2
    (loss / len(counts)).backward()
    return {name: weight.grad for name, weight in network.named_parameters() if weight.numel()}


@pytest.mark.parametrize(
    ("isa", "policy", "horizon", "length", "ends", "threads"),
    [
        *((isa, {"hidden_size": 21}, 12, 5, 0.1, 1) for isa in ISAS[: best_isa() + 1]),
        (None, {"separate_value": False, "activation": "relu", "num_layers": 1}, 12, 32, 0.05, 3),
        (None, {"hidden_size": 256, "separate_value": False}, 6, 1, 0.1, 1),
        (None, {"num_layers": 1}, 220, 140, 0.001, 2),  # sequences of up to three tiles
    ],
)
def test_gradients_follow_each_agents_sequences(
    isa, policy, horizon, length, ends, threads, monkeypatch
):
    if isa:
        monkeypatch.setenv("PUFFER_ISA", isa)
    script = random_script(2 * horizon, 2 if horizon > 99 else 9, choices=(3,), live=0.8, ends=ends)
    learner = learner_on(script, policy, horizon=horizon, sequence_length=length, threads=threads)
    for _ in range(2):  # the second has samples that were carried over
        learner.collect()
        assert learner.update(STILL).approx_kl == pytest.approx(0, abs=1e-6)
    samples, used = learner._buffer.samples(), learner._buffer.in_use()
    found = learner._optimizer_views("gradient")
    for name, wanted in torch_gradient(learner, samples, used, length).items():
        np.testing.assert_allclose(found[name], wanted, rtol=2e-3, atol=2e-6, err_msg=name)


def test_memory_is_that_of_the_policy_and_is_cleared_with_each_episode():
    script = random_script(30, 5, live=0.7)
    learner = learner_on(script, {}, horizon=30)
    learner.collect()
    model = learner.model()
    state, ended = model.initial_state(5), script.terminals | script.truncations
    for step in range(30):
        live = script.masks[step]
        state[live] = model.forward(script.observations[step][live], state[live])[1]
        state[ended[step + 1]] = 0
    assert state.any()
    np.testing.assert_allclose(learner._network.behaviour.states, state, atol=1e-5)


@pytest.mark.no_sanitizer
def test_it_learns_the_maze_without_torch_and_a_seed_repeats():
    first, second = (puffer.train("tmaze", out=False, threads=2) for _ in range(2))
    assert first.learner == "native" and first.eval_return > 0.95
    obs, states = np.ones((1, 2), np.float32), first.policy.initial_state(2)
    first.policy.act(obs, state=states[:1]), second.policy.act(obs, state=states[1:])
    assert states.any() and (states[0] == states[1]).all()


@pytest.mark.parametrize("env", ["tmaze", "connect4"])
def test_a_resumed_run_ends_as_an_unbroken_one(env, tmp_path):
    whole = train(env, tmp_path / "whole", policy=MINGRU)
    train(env, tmp_path / "half", policy=MINGRU, callbacks=stop_after(2))
    assert_same_tensors(puffer.train(resume=tmp_path / "half").checkpoint, whole.checkpoint)


@pytest.mark.parametrize("setting", [{"overlap": True}, {"rollouts": "local"}])
def test_its_rollouts_are_played_in_one_place(setting):
    with pytest.raises(ValueError, match="needs a policy with no core"):
        train("CartPole-v1", policy=MINGRU, **setting)
