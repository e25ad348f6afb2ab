"""The policy's distribution: a categorical for each discrete part, a Gaussian for each other."""

import math

import torch
from torch import Tensor

from puffer.training.policies.spaces import PolicySpaces

_ILLEGAL_LOGIT = -1e30  # finite, so that a part with no legal choice gives no NaN
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)

# "choices" is int64 [n][discrete parts]; "controls" is [n][continuous parts], before scaling.
Actions = dict[str, Tensor]


class Distribution:
    """A network's outputs are [n][logits, then means], and `legal` is bool [n][logits] or None."""

    def __init__(self, spaces: PolicySpaces, log_std: Tensor) -> None:
        device, choices = log_std.device, spaces.choices
        self._log_std = log_std
        self._parts, self._logits, self._continuous = len(choices), sum(choices), len(spaces.low)
        self._widest = max(choices, default=0)
        self._scaling = [torch.tensor(array, device=device) for array in spaces.action_scaling]
        self._padded: Tensor | None = None  # where each logit goes, if the parts' sizes differ
        if len(set(choices)) > 1:
            places = [part * self._widest + k for part, n in enumerate(choices) for k in range(n)]
            self._padded = torch.tensor(places, device=device)

    def layout(self) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
        """The shape and dtype of one row of each kind of action that there is."""
        kinds = {
            "choices": ((self._parts,), torch.int64),
            "controls": ((self._continuous,), torch.float32),
        }
        return {name: kind for name, kind in kinds.items() if kind[0] != (0,)}

    def fill_noise(self, noise: Tensor, generator: torch.Generator) -> None:
        """Fill [...][outputs] for `Odds.draw`: Gumbel noise for logits, Gaussian for means."""
        gumbel, gaussian = noise[..., : self._logits], noise[..., self._logits :]
        gumbel.uniform_(generator=generator).clamp_(1e-20, 1 - 2**-24).log_().neg_().log_().neg_()
        gaussian.normal_(generator=generator)

    def for_env(self, actions: Actions) -> Tensor:
        """Rows as an env takes them, with continuous parts scaled and clipped."""
        if not self._continuous:
            return actions["choices"]
        center, radius, low, high = self._scaling
        controls = torch.addcmul(center, radius, actions["controls"]).clamp_(low, high)
        return torch.cat([actions["choices"].float(), controls], 1) if self._parts else controls

    def _by_part(self, outputs: Tensor, legal: Tensor | None) -> Tensor:
        """Logits as [parts][choices][n]: with samples last, short reductions vectorise."""
        logits = outputs[:, : self._logits] if self._continuous else outputs
        if legal is not None:
            logits = torch.where(legal, logits, _ILLEGAL_LOGIT)
        logits = logits.T.contiguous()
        if self._padded is not None:
            padded = logits.new_full((self._parts * self._widest, len(outputs)), 2 * _ILLEGAL_LOGIT)
            logits = padded.index_copy_(0, self._padded, logits)
        return logits.view(self._parts, self._widest, len(outputs))

    def _by_sample(self, slopes: Tensor, legal: Tensor | None) -> Tensor:
        """A gradient's way back through `_by_part`."""
        slopes = slopes.flatten(0, 1)
        slopes = (slopes if self._padded is None else slopes.index_select(0, self._padded)).T
        return slopes if legal is None else slopes * legal


class Odds:
    """The distribution for a batch of outputs. Its gradient is written out, since autograd's
    bookkeeping for so many small operations would cost more than a small network does.
    """

    def __init__(self, distribution: Distribution, outputs: Tensor, legal: Tensor | None) -> None:
        self._distribution, self._legal = distribution, legal
        if distribution._parts:
            self._log_probs = distribution._by_part(outputs, legal).log_softmax(1)
        if distribution._continuous:
            self._means = outputs[:, distribution._logits :]
            self._std = distribution._log_std.exp()

    def draw(self, noise: Tensor) -> Actions:
        distribution, actions = self._distribution, {}
        if distribution._parts:
            scores = self._log_probs + distribution._by_part(noise, None)
            actions["choices"] = scores.max(1).indices.T
        if distribution._continuous:
            gaussian = noise[:, distribution._logits :]
            actions["controls"] = torch.addcmul(self._means, self._std, gaussian)
        return actions

    def log_prob(self, actions: Actions) -> Tensor:
        """It must come before `differentiate`, which is for the same actions."""
        distribution, terms = self._distribution, []
        if distribution._parts:
            self._chosen = actions["choices"].T.unsqueeze(1)
            terms.append(_summed(self._log_probs.gather(1, self._chosen)))
        if distribution._continuous:
            self._z = (actions["controls"] - self._means) / self._std
            constant = distribution._log_std + _HALF_LOG_TWO_PI
            terms.append((-0.5 * self._z.square() - constant).sum(1))
        return sum(terms[1:], terms[0])

    def differentiate(self, pull: Tensor, push: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """The gradients of sum(pull * log_prob - push * entropy) with respect to the outputs and
        to log_std, and each sample's entropy.
        """
        distribution = self._distribution
        slopes, entropies, log_std_slope = [], [], None
        if distribution._parts:
            probs = self._log_probs.exp()
            minus_entropy = (probs * self._log_probs).sum(1, keepdim=True)
            slope = (self._log_probs - minus_entropy).mul_(push).sub_(pull).mul_(probs)
            slope.scatter_add_(1, self._chosen, pull.expand_as(self._chosen))
            slopes.append(distribution._by_sample(slope, self._legal))
            entropies.append(_summed(minus_entropy).neg_())
        if distribution._continuous:
            pulled = pull[:, None] * self._z
            slopes.append(pulled / self._std)
            log_std_slope = (pulled * self._z).sum(0) - (pull + push).sum()
            entropy = (distribution._log_std + (0.5 + _HALF_LOG_TWO_PI)).sum()
            entropies.append(entropy.expand_as(pull))
        return torch.cat(slopes, 1), log_std_slope, sum(entropies[1:], entropies[0])


def _summed(parts: Tensor) -> Tensor:
    """From [parts][1][n] to [n]."""
    return parts.view(-1) if len(parts) == 1 else parts.sum((0, 1))
