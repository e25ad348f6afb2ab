"""PPO's loss on one minibatch."""

from typing import Any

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
        # samples and samples. The loss weighs these by `_coefs`.
        self.sums = family.log_std.new_zeros(6, dtype=torch.float64)
        self._coefs = family.log_std.new_tensor([1, vf_coef, 0, 0, 0, 0])
        _, self._value_coef, self._entropy_coef, *_ = self._coefs.unbind()
        self._limits = family.log_std.new_zeros(2)  # of the ratio's change from 1
        self._low, self._high = self._limits.unbind()

    def begin(self, clip_coef: float, ent_coef: float) -> None:
        self._low.fill_(-clip_coef)
        self._high.fill_(clip_coef)
        self._entropy_coef.fill_(-ent_coef)
        self.sums.zero_()

    def __call__(self, outputs: Tensor, values: Tensor, old: dict[str, Tensor]) -> Tensor:
        """A scalar for autograd, to which other losses can be added.

        `old` has each sample's actions, "legal" if there are masks, "log_prob", "advantage",
        "target", and "counts", which is 1, or 0 for padding.
        """
        apply: Any = _WrittenOut.apply
        return apply(outputs, self._family.log_std, values, self._evaluate, old)

    def means(self) -> Tensor:
        """The policy loss, value loss, entropy, KL and clip fraction, from `sums`."""
        return self.sums[:-1] / self.sums[-1].clamp(min=1)

    def _evaluate(
        self, outputs: Tensor, values: Tensor, old: dict[str, Tensor]
    ) -> tuple[Tensor, Gradients]:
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
        self.sums += terms.mv(counts)
        return terms.mv(share).dot(self._coefs), (grad_outputs, grad_log_std, grad_values)


class _WrittenOut(torch.autograd.Function):
    """The loss as one node, whose gradient is written out.

    With a node for each of its small operations, training a 64 x 64 MLP on one CPU thread takes 6%
    longer with minibatches of 1,024, and 8% longer with 128.
    """

    @staticmethod
    def forward(
        ctx: Any, outputs: Tensor, log_std: Tensor, values: Tensor, evaluate: Any, old: Any
    ) -> Tensor:
        loss, ctx.gradients = evaluate(outputs, values, old)
        return loss

    @staticmethod
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if grad is None else grad * grad_loss for grad in ctx.gradients), None, None
