"""PPO's loss on one minibatch."""

import torch
from torch import Tensor

from puffer.policy.torch.distribution import ActionDistribution, DistributionFamily

_MAX_LOG_RATIO = 20.0  # keeps one wild sample's gradient finite

Gradients = tuple[Tensor, Tensor | None, Tensor]  # of the outputs, log_std and the values


class PpoLoss:
    """The mean of max(-A r, -A clip(r)) + vf_coef (value - target)^2 / 2 - ent_coef entropy.

    The coefficients are tensors, so that a schedule needs no new CUDA graph.
    """

    def __init__(self, family: DistributionFamily, vf_coef: float) -> None:
        self._family = family
        # Over the minibatches since `begin`: the policy loss, value loss, entropy, KL, clipped
        # samples and samples.
        self.sums = family.log_std.new_zeros(6, dtype=torch.float64)
        self._value_coef, self._entropy_coef = vf_coef, family.log_std.new_zeros(())
        # Of the ratio's change from 1.
        self._low, self._high = family.log_std.new_zeros(()), family.log_std.new_zeros(())

    def begin(self, clip_coef: float, ent_coef: float) -> None:
        self._low.fill_(-clip_coef)
        self._high.fill_(clip_coef)
        self._entropy_coef.fill_(-ent_coef)
        self.sums.zero_()

    def means(self) -> Tensor:
        """The policy loss, value loss, entropy, KL and clip fraction, from `sums`."""
        return self.sums[:-1] / self.sums[-1].clamp(min=1)

    def differentiate(self, outputs: Tensor, values: Tensor, old: dict[str, Tensor]) -> Gradients:
        """The loss's gradients, written out: autograd would need a node for each small operation.

        `old` has each sample's actions, "legal" if there are masks, "log_prob", "advantage",
        "target", and "counts", which is 1, or 0 for padding. It is called without autograd.
        """
        distribution = ActionDistribution(self._family, outputs, old.get("legal"))
        counts, cost = old["counts"], -old["advantage"]
        log_ratio = distribution.log_prob(old) - old["log_prob"]
        ratio = log_ratio.clamp_(max=_MAX_LOG_RATIO).mul_(counts).exp()
        change = ratio - 1
        held = change.clamp(self._low, self._high)
        is_clipped = held != change
        unclipped, clipped = cost * ratio, torch.addcmul(cost, cost, held)
        entropy, error = distribution.entropy(), values - old["target"]

        share = counts / counts.sum().clamp_(min=1)
        grad_log_prob = (unclipped * share).masked_fill_(is_clipped & (clipped > unclipped), 0.0)
        grad_outputs, grad_log_std = distribution.backward(
            grad_log_prob, share * self._entropy_coef
        )
        grad_values = (error * share).mul_(self._value_coef)

        losses = [unclipped.maximum(clipped), error.square_().mul_(0.5), entropy]
        terms = torch.stack([*losses, change - log_ratio, is_clipped.float(), counts])
        self.sums += (terms * counts).sum(1)
        return grad_outputs, grad_log_std, grad_values
