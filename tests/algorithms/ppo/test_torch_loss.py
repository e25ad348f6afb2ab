"""The loss, whose gradient is written out, against the plain one that autograd differentiates."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from puffer.algorithms.ppo.torch_loss import PpoLoss
from puffer.core.batch import Spec, flat_action_space
from puffer.policy.spaces import PolicySpaces
from puffer.policy.torch.distribution import ActionDistribution, DistributionFamily


def family_of(choices, continuous):
    actions = flat_action_space(choices, -np.ones(continuous), np.ones(continuous))
    spaces = PolicySpaces.of(Spec(Box(0, 1, (1,)), actions, choices))
    return DistributionFamily(spaces, torch.linspace(-1, 0, continuous).requires_grad_())


def plain_loss(family, outputs, values, old):
    distribution = ActionDistribution(family, outputs, old.get("legal"))
    ratio, advantage = (distribution.log_prob(old) - old["log_prob"]).exp(), old["advantage"]
    losses = torch.maximum(-advantage * ratio, -advantage * ratio.clamp(0.8, 1.2))
    losses += 3 * (values - old["target"]) ** 2 / 2 - 0.05 * distribution.entropy()
    return losses[old["counts"] > 0].mean()


@pytest.mark.parametrize(
    ("choices", "continuous", "masked"),
    [((3,), 0, False), ((3, 3), 0, True), ((), 2, False), ((2, 4), 2, True)],
)
def test_the_loss_and_its_gradient_are_the_plain_ones(choices, continuous, masked):
    generator, family = torch.Generator().manual_seed(0), family_of(choices, continuous)

    def normal(*shape):
        return torch.randn(64, *shape, generator=generator)

    width = sum(choices) + continuous
    outputs, values = normal(width).requires_grad_(), normal().requires_grad_()
    old = {"advantage": normal(), "target": normal(), "counts": (normal() > -1).float()}
    old |= {"legal": normal(sum(choices)) > 0} if masked else {}
    with torch.no_grad():
        played = ActionDistribution(family, outputs, old.get("legal"))
        old |= played.sample(normal(width))
        old["log_prob"] = played.log_prob(old) + 0.3 * normal()

    loss = PpoLoss(family, vf_coef=3)
    loss.begin(clip_coef=0.2, ent_coef=0.05)
    plain, inputs = plain_loss(family, outputs, values, old), (outputs, family.log_std, values)
    expected = torch.autograd.grad(plain, inputs, allow_unused=True)
    with torch.no_grad():
        torch.testing.assert_close(loss.differentiate(outputs, values, old), expected)
    policy, value, entropy, *_ = loss.means().tolist()
    assert policy + 3 * value - 0.05 * entropy == pytest.approx(plain.item(), rel=1e-5)
    assert 0.2 < loss.means()[-1] < 0.8  # the share that was clipped


def test_a_wild_ratio_is_capped_and_keeps_its_gradient():
    loss, one = PpoLoss(family_of((2,), 0), vf_coef=0.5), torch.ones(1)
    loss.begin(clip_coef=0.2, ent_coef=0)
    old = {"log_prob": -500 * one, "advantage": -one, "target": one, "counts": one}
    gradient, *_ = loss.differentiate(
        torch.zeros(1, 2), one, old | {"choices": one.long()[None] - 1}
    )
    assert gradient[0].tolist() == pytest.approx(np.exp(20) * np.array([0.5, -0.5]))
