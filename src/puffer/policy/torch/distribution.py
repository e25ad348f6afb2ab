"""The policy's distribution: a categorical for each discrete part, a Gaussian for each other."""

import math

import torch
from torch import Tensor

from puffer.policy.spaces import PolicySpaces

_ILLEGAL_LOGIT = -1e30  # finite, so that a part with no legal choice gives no NaN
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)

# "choices" is int64 [n][discrete parts]; "controls" is [n][continuous parts], before scaling.
Actions = dict[str, Tensor]


class DistributionFamily:
    """What the distributions over one action space have in common.

    A network's outputs are [n][logits, then means], and `legal` is bool [n][logits] or None.
    """

    def __init__(self, spaces: PolicySpaces, log_std: Tensor) -> None:
        device, choices = log_std.device, spaces.choices
        self.log_std = log_std
        self.parts, self.logits, self.continuous = len(choices), sum(choices), len(spaces.low)
        self._widest = max(choices, default=0)
        self._scaling = [torch.tensor(array, device=device) for array in spaces.action_scaling]
        self._padded: Tensor | None = None  # where each logit goes, if the parts' sizes differ
        if len(set(choices)) > 1:
            places = [part * self._widest + k for part, n in enumerate(choices) for k in range(n)]
            self._padded = torch.tensor(places, device=device)

    def layout(self) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
        """The shape and dtype of one row of each kind of action that there is."""
        kinds = {
            "choices": ((self.parts,), torch.int64),
            "controls": ((self.continuous,), torch.float32),
        }
        return {name: kind for name, kind in kinds.items() if kind[0] != (0,)}

    def fill_noise(self, noise: Tensor, generator: torch.Generator) -> None:
        """Fill [...][outputs] for `sample`: Gumbel noise for logits, Gaussian for means."""
        gumbel, gaussian = noise[..., : self.logits], noise[..., self.logits :]
        gumbel.uniform_(generator=generator).clamp_(1e-20, 1 - 2**-24).log_().neg_().log_().neg_()
        gaussian.normal_(generator=generator)

    def for_env(self, actions: Actions) -> Tensor:
        """Rows as an env takes them, with continuous parts scaled and clipped."""
        if not self.continuous:
            return actions["choices"]
        center, radius, low, high = self._scaling
        controls = torch.addcmul(center, radius, actions["controls"]).clamp_(low, high)
        return torch.cat([actions["choices"].float(), controls], 1) if self.parts else controls

    def by_part(self, outputs: Tensor, legal: Tensor | None) -> Tensor:
        """Logits as [parts][choices][n]: with samples last, short reductions vectorise."""
        logits = outputs[:, : self.logits] if self.continuous else outputs
        if legal is not None:
            logits = torch.where(legal, logits, _ILLEGAL_LOGIT)
        logits = logits.T.contiguous()
        if self._padded is not None:
            padded = logits.new_full((self.parts * self._widest, len(outputs)), 2 * _ILLEGAL_LOGIT)
            logits = padded.index_copy_(0, self._padded, logits)
        return logits.view(self.parts, self._widest, len(outputs))

    def by_sample(self, grad_logits: Tensor, legal: Tensor | None) -> Tensor:
        """A gradient's way back through `by_part`."""
        flat = grad_logits.flatten(0, 1)
        flat = (flat if self._padded is None else flat.index_select(0, self._padded)).T
        return flat if legal is None else flat * legal


class ActionDistribution:
    """The distributions for a batch of outputs. `log_prob` and `entropy` are differentiable."""

    def __init__(self, family: DistributionFamily, outputs: Tensor, legal: Tensor | None) -> None:
        self._family, self._legal = family, legal
        if family.parts:
            self._log_probs = family.by_part(outputs, legal).log_softmax(1)
        if family.continuous:
            self._means = outputs[:, family.logits :] if family.parts else outputs
            self._std = family.log_std.exp()

    def sample(self, noise: Tensor) -> Actions:
        family, actions = self._family, {}
        if family.parts:
            scores = self._log_probs + family.by_part(noise, None)
            actions["choices"] = scores.max(1).indices.T
        if family.continuous:
            actions["controls"] = torch.addcmul(self._means, self._std, noise[:, family.logits :])
        return actions

    def log_prob(self, actions: Actions) -> Tensor:
        family, terms = self._family, []
        if family.parts:
            self._chosen = actions["choices"].T.unsqueeze(1)
            terms.append(_summed(self._log_probs.gather(1, self._chosen)))
        if family.continuous:
            self._z = (actions["controls"] - self._means) / self._std
            terms.append((-0.5 * self._z.square() - (family.log_std + _HALF_LOG_TWO_PI)).sum(1))
        return sum(terms[1:], terms[0])

    def entropy(self) -> Tensor:
        family, terms = self._family, []
        if family.parts:
            self._probs = self._log_probs.exp()
            self._minus_entropies = (self._probs * self._log_probs).sum(1, keepdim=True)
            terms.append(-_summed(self._minus_entropies))
        if family.continuous:
            terms.append((family.log_std + (0.5 + _HALF_LOG_TWO_PI)).sum().expand(len(self._means)))
        return sum(terms[1:], terms[0])

    def backward(self, grad_log_prob: Tensor, grad_entropy: Tensor) -> tuple[Tensor, Tensor | None]:
        """What autograd would give the outputs and log_std, in fewer calls.

        The arguments are the gradients of the latest results of `log_prob` and `entropy`.
        """
        family, grad_outputs, grad_log_std = self._family, [], None
        if family.parts:
            grad_logits = (self._minus_entropies - self._log_probs).mul_(grad_entropy)
            grad_logits.sub_(grad_log_prob).mul_(self._probs)
            grad_logits.scatter_add_(1, self._chosen, grad_log_prob.expand_as(self._chosen))
            grad_outputs.append(family.by_sample(grad_logits, self._legal))
        if family.continuous:
            weighted = grad_log_prob[:, None] * self._z
            grad_outputs.append(weighted / self._std)
            grad_log_std = (weighted * self._z).sum(0) + (grad_entropy - grad_log_prob).sum()
        return torch.cat(grad_outputs, 1), grad_log_std


def _summed(parts: Tensor) -> Tensor:
    """From [parts][1][n] to [n]."""
    return parts.view(-1) if len(parts) == 1 else parts.sum((0, 1))
