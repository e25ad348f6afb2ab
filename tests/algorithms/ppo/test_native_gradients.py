"""The native learner's loss, gradients and optimizer, against torch."""

import numpy as np
import pytest
import torch
from learners import algorithm_for
from scripted_envs import Scripted, random_script

from puffer.algorithms.ppo.common import Rates
from puffer.config.settings import Config
from puffer.core._actions import best_isa
from puffer.native._binding import ENDED
from puffer.policy.torch.muon import orthogonalised
from puffer.util.machine import ISAS

CLIP, ENT_COEF, VF_COEF = 0.2, 0.03, 0.7


@pytest.fixture(params=ISAS[: best_isa() + 1], autouse=True)
def isa(request, monkeypatch):
    monkeypatch.setenv("PUFFER_ISA", request.param)


def make_learner(
    choices=(2,), continuous=0, legal=None, features=3, rows=23, train=None, zeros=0.0, **policy
):
    script = random_script(18, rows, features, choices, live=0.8, legal=legal)
    script.observations[np.random.default_rng(0).random(script.observations.shape) < zeros] = 0
    envs = Scripted(script, [-1.0] * continuous, [3.0] * continuous)
    train = {"horizon": 6, "minibatch_size": 10**6, "update_epochs": 1, "vf_coef": VF_COEF} | (
        train or {}
    )
    config = Config().updated(
        {"train": {"threads": 1} | train, "policy": {"action_gain": 1} | policy}
    )
    return algorithm_for(envs, config)


def padded(learner, array):
    """The weights or their gradient, as C holds them."""
    tensors, optimizer = learner._network.tensors, learner._optimizer
    arrays = [optimizer.arrays(tensor) | {"weights": tensor.weights} for tensor in tensors]
    return np.concatenate([each[array] for each in arrays])


def closed_samples(learner):
    samples, used = learner._buffer.samples(), learner._buffer.in_use()
    chosen = used[samples["next"][used] >= ENDED]
    return {
        name: torch.tensor(array[chosen], dtype=torch.float64) for name, array in samples.items()
    }


def evaluate_actions(learner, weights, batch):
    """(log-probabilities, entropies, values)."""
    net, spaces = learner._plan.net, learner._plan.spaces

    def output(trunk, head):
        x = batch["obs"]
        for layer in range(len(net.stacks[0].layers)):
            x = x @ weights[f"{trunk}.{layer}.weight"].T + weights[f"{trunk}.{layer}.bias"]
            x = getattr(torch, net.activation)(x)
        return x @ weights[f"{head}.weight"].T + weights[f"{head}.bias"]

    logits, means = output("trunk", "action_head").split([sum(spaces.choices), len(spaces.low)], 1)
    if spaces.has_action_masks:
        logits = logits.masked_fill(batch["legal"] == 0, -1e30)
    normal = torch.distributions.Normal(means, weights["log_std"].exp(), validate_args=False)
    log_prob = normal.log_prob(batch["actions"][:, len(spaces.choices) :]).sum(1)
    entropy = normal.entropy().sum(1)
    for column, part in enumerate(logits.split(list(spaces.choices), 1)):
        log_probs = part.log_softmax(1)
        log_prob = log_prob + log_probs.gather(1, batch["actions"][:, column, None].long())[:, 0]
        entropy = entropy - (log_probs.exp() * log_probs).sum(1)
    values = output("value_trunk" if len(net.stacks) > 1 else "trunk", "value_head")[:, 0]
    return log_prob, entropy, values


def ppo_loss(learner, weights, batch):
    log_prob, entropy, values = evaluate_actions(learner, weights, batch)
    advantage = (batch["advantage"] - batch["advantage"].mean()) / batch["advantage"].std(
        correction=0
    )
    ratio = (log_prob - batch["log_prob"]).exp()
    parts = {
        "policy_loss": -torch.min(
            ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage
        ).mean(),
        "value_loss": 0.5 * (values - batch["target"]).square().mean(),
        "entropy": entropy.mean(),
        "approx_kl": (ratio - 1 - ratio.log()).mean(),
        "clip_fraction": ((ratio - 1).abs() > CLIP).double().mean(),
        "explained_variance": 1 - batch["advantage"].var() / batch["target"].var(),
    }
    loss = parts["policy_loss"] + VF_COEF * parts["value_loss"] - ENT_COEF * parts["entropy"]
    return loss, {name: part.item() for name, part in parts.items()}


def torch_weights(learner):
    weights = learner.model().weights
    return {k: torch.tensor(v, dtype=torch.float64, requires_grad=True) for k, v in weights.items()}


RAW = {"normalize_observations": False}
CASES = {
    "discrete": {},
    "relu, shared": {"activation": "relu", "separate_value": False, "hidden_size": 32},
    "one unit": {"hidden_size": 1, "num_layers": 1, "features": 1},
    "deep, odd sizes": {"hidden_size": 37, "num_layers": 4, "features": 7, "activation": "relu"},
    "wide": {"hidden_size": 112, "features": 70, "choices": (19,), "separate_value": False},
    "wide, with a pitch": {"hidden_size": 256, "activation": "relu", "separate_value": False},
    "sparse inputs": {"features": 147, "zeros": 0.93, "hidden_size": 112, "train": RAW},
    "sparse, too long for masks": {"features": 2100, "zeros": 0.99, "train": RAW},
    "multi-discrete": {"choices": (3, 1, 5)},
    "continuous": {"choices": (), "continuous": 3},
    "mixed, masked": {"choices": (4, 2), "continuous": 2, "legal": 0.5, "separate_value": False},
    "three threads": {"choices": (3,), "continuous": 1, "train": {"threads": 3}},
    "more threads than groups": {"rows": 4, "train": {"threads": 5}},
}


@pytest.mark.parametrize("case", CASES)
def test_losses_and_gradients_match_autograd(case):
    learner = make_learner(**CASES[case])
    learner.collect()
    batch = closed_samples(learner)
    log_prob, _, values = evaluate_actions(learner, torch_weights(learner), batch)
    torch.testing.assert_close(log_prob, batch["log_prob"], atol=2e-5, rtol=0)
    torch.testing.assert_close(values, batch["value"], atol=2e-5, rtol=0)

    rng = np.random.default_rng(0)  # move the policy, so that some ratios are clipped
    for name, view in learner._network.views().items():
        view += rng.normal(0, 0.3 if name == "action_head.bias" else 0.03, view.shape)
    weights = torch_weights(learner)
    losses = learner.update(Rates(0.0, CLIP, ENT_COEF))
    loss, parts = ppo_loss(learner, weights, closed_samples(learner))
    loss.backward()
    assert vars(losses) == pytest.approx(parts, rel=1e-4, abs=1e-5)
    gradients = learner._optimizer_views("gradient")
    for name, weight in weights.items():
        np.testing.assert_allclose(gradients[name], weight.grad, rtol=1e-3, atol=2e-6, err_msg=name)
    unpadded = sum(map(np.count_nonzero, gradients.values()))
    assert np.count_nonzero(padded(learner, "gradient")) == unpadded


@pytest.mark.parametrize("max_grad_norm", [0.05, 1e6])
def test_updates_match_torchs_adam_and_gradient_clipping(max_grad_norm):
    train = {"max_grad_norm": max_grad_norm, "update_epochs": 3, "threads": 2}
    learner = make_learner((3,), 1, train=train)
    weights = torch_weights(learner)
    adam = torch.optim.Adam(weights.values(), 0.004, betas=(0.9, 0.99), eps=1e-5)
    clipped = 0
    for _ in range(3):
        learner.collect()
        clipped += learner.update(Rates(0.004, CLIP, ENT_COEF)).clip_fraction
        for _ in range(3):
            adam.zero_grad()
            ppo_loss(learner, weights, closed_samples(learner))[0].backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), max_grad_norm)
            adam.step()
    assert clipped > 0
    for name, ours in learner.model().weights.items():
        np.testing.assert_allclose(ours, weights[name].detach(), atol=1e-4, err_msg=name)


@pytest.mark.parametrize("width", [16, 32, 64, 112, 144])
def test_skipping_zeros_changes_no_bit(width):
    """Tiny numbers in place of the zeros vanish from every sum, but keep the products dense."""

    def results(zero):
        learner = make_learner(
            features=100, zeros=0.95, rows=70, hidden_size=width, num_layers=1, train=RAW
        )
        for observations in (
            learner._collector.engine.script.observations,
            learner._collector.engine.batch.observations,
        ):
            observations[observations == 0] = zero
        learner._network.views()["trunk.0.bias"][:] = 0.1
        learner._network.views()["value_trunk.0.bias"][:] = 0.1
        learner.collect()
        learner.update(Rates(0.0, CLIP, ENT_COEF))
        return closed_samples(learner)["value"].numpy(), padded(learner, "gradient")

    for sparse, dense in zip(results(0.0), results(1e-25), strict=True):
        assert np.count_nonzero(sparse) > 100
        np.testing.assert_allclose(sparse, dense, rtol=0, atol=1e-20)


@pytest.mark.parametrize(
    ("features", "hidden", "threads"), [(3, 32, 1), (70, 37, 2), (20, 256, 3), (1, 1, 1)]
)
def test_muon_matches_the_torch_learners(features, hidden, threads):
    train = {"optimizer": "muon", "threads": threads, "max_grad_norm": 0.1}
    learner = make_learner((3,), 1, features=features, hidden_size=hidden, train=train)
    weights = torch_weights(learner)
    matrices = [k for k in weights if "trunk" in k and "weight" in k and hidden > 1]
    others = [weight for name, weight in weights.items() if name not in matrices]
    adam = torch.optim.Adam(others, 0.004, betas=(0.9, 0.99), eps=1e-5)
    momentum = dict.fromkeys(matrices, 0)
    for _ in range(3):
        learner.collect()
        learner.update(Rates(0.004, CLIP, ENT_COEF))
        for name, gradient in learner._optimizer_views("gradient").items():
            weights[name].grad = torch.tensor(gradient, dtype=torch.float64)
        torch.nn.utils.clip_grad_norm_(weights.values(), 0.1)
        adam.step()
        for name in matrices:
            gradient = weights[name].grad
            momentum[name] = 0.9 * momentum[name] + 0.1 * gradient
            direction = orthogonalised(0.9 * momentum[name] + 0.1 * gradient)
            weights[name].data -= 0.004 * 0.2 * max(gradient.shape) ** 0.5 * direction
    for name, ours in learner.model().weights.items():
        np.testing.assert_allclose(ours, weights[name].detach(), atol=2e-6, err_msg=name)
    unpadded = sum(map(np.count_nonzero, learner._network.views().values()))
    assert np.count_nonzero(padded(learner, "weights")) == unpadded


def test_tanh_is_right_to_a_millionth_everywhere():
    learner = make_learner(features=1, rows=500, hidden_size=1, num_layers=1, train=RAW)
    for name, view in learner._network.views().items():
        view[...] = "weight" in name
    learner._collector.engine.script.observations *= 5
    learner.collect()
    batch = closed_samples(learner)
    assert batch["obs"].min() < -10 and batch["obs"].max() > 10
    torch.testing.assert_close(batch["value"], batch["obs"][:, 0].tanh(), atol=1e-6, rtol=0)


def test_each_epoch_visits_every_sample_once():
    learner = make_learner(rows=50, train={"minibatch_size": 48, "threads": 2, "update_epochs": 2})
    learner.collect()
    losses = learner.update(Rates(0.0, CLIP, ENT_COEF))
    parts = ppo_loss(learner, torch_weights(learner), closed_samples(learner))[1]
    assert losses.value_loss == pytest.approx(parts["value_loss"], rel=1e-5)
    assert learner._optimizer.steps == 2 * round(len(learner._buffer.in_use()) / 48)


def test_actions_follow_the_distribution_and_are_legal_and_in_bounds():
    learner = make_learner((4,), 2, legal=0.8, rows=4000, action_gain=0, initial_log_std=-1)
    script = learner._collector.engine.script
    script.action_masks[:] = learner._collector.engine.batch.action_masks[:] = [
        True,
        False,
        True,
        True,
    ]
    learner._network.views()["action_head.bias"][:] = [*np.log([0.1, 9, 0.3, 0.6]), 0.5, 0]
    learner.collect()
    sampled = closed_samples(learner)["actions"].numpy()
    shares = np.bincount(sampled[:, 0].astype(int)) / len(sampled)
    assert shares == pytest.approx([0.1, 0, 0.3, 0.6], abs=0.015)
    assert shares[1] == 0
    noise = (sampled[:, 1:] - [0.5, 0]) / np.exp(-1)
    for power, moment in [(1, 0), (2, 1), (3, 0), (4, 3)]:
        assert (noise**power).mean() == pytest.approx(moment, abs=0.04 * power)
    assert np.corrcoef(sampled.T) == pytest.approx(np.eye(3), abs=0.03)
    assert abs(np.corrcoef(noise[1:, 1], noise[:-1, 1])[0, 1]) < 0.03

    first = learner._buffer.samples()["actions"][: script.masks[0].sum(), 1:]
    sent = learner._collector.engine.sent[0][script.masks[0], 1:]
    np.testing.assert_allclose(sent, np.clip(1 + 2 * first, -1, 3), atol=1e-6)
    assert sent.max() == 3
