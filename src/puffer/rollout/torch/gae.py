"""From a rollout's slots to its samples' advantages, as linear recurrences along each row."""

import torch
from torch import Tensor

from puffer.config.ppo import PpoConfig
from puffer.rollout.torch.buffer import RolloutBuffer
from puffer.rollout.torch.faults import first_row
from puffer.util.ranks import Ranks

# How a sample ends. Only the middle two are trained on.
_OPEN, _CONTINUED, _ENDED, _DROPPED = range(4)
TOTALS = (
    "samples",  # to train on
    "return_squares",  # of their running discounted returns
    "sequences",  # that hold any
    "bad_observation",  # 1 + a row that had one, or 0
)


class Advantages:
    def __init__(self, buffer: RolloutBuffer, train: PpoConfig, ranks: Ranks) -> None:
        self._buffer, self._gamma, self._lambda = buffer, train.gamma, train.gae_lambda
        self._ranks, self._standardises = ranks, train.standardises_advantages
        reward = buffer.data["reward"]
        self.counts = torch.zeros_like(reward)  # 1 for a sample to train on, otherwise 0
        self.advantage = torch.zeros_like(reward)  # standardised
        self.target = torch.zeros_like(reward)
        self.useful = reward.new_zeros((buffer.sequences, buffer.rows), dtype=torch.bool)
        self.discounted = torch.zeros_like(reward[0])  # each row's running return
        self.reward_scale = reward.new_ones(())
        self.totals = reward.new_zeros(len(TOTALS), dtype=torch.float64)
        self.variances = self.totals.new_zeros(2)  # of the advantages and of the targets

    def settle(self) -> None:
        """Give each sample the rewards up to its end, and fill `totals`."""
        buffer, data = self._buffer, self._buffer.data
        live, ended, reward = data["live"], data["ended"], data["reward"]
        closes = ended | torch.cat([live[1:], buffer.last_live[None]])
        ending = closes.float() + ended + data["dropped"]
        sums = _scan((~closes).float()[:, None], torch.stack([reward, ending], 1), 0.0, back=True)
        reward.copy_(sums[:-1, 0])
        ending = sums[:-1, 1]
        data["open"].copy_(live & (ending == _OPEN))
        counts = self.counts.copy_(live & (ending >= _CONTINUED) & (ending < _DROPPED))
        torch.any(counts.view(-1, buffer.length, buffer.rows) > 0, 1, out=self.useful)

        goes_on = ~(live & (ending >= _ENDED))
        decay = torch.where(counts > 0, self._gamma, 1.0)
        running = _scan(decay * goes_on, reward * counts * goes_on, self.discounted, back=False)
        self.discounted.copy_(running[-1])
        returns = torch.add(reward, running[:-1], alpha=self._gamma) * counts

        terms = counts, returns.double().square_(), self.useful
        totals = [term.sum(dtype=torch.float64) for term in terms]
        torch.stack([*totals, first_row(buffer.nan_if_bad.isnan())], out=self.totals)

    def estimate(self) -> None:
        """Generalised advantage estimation, with rewards multiplied by `reward_scale`."""
        data, counts = self._buffer.data, self.counts
        live, ended, value, final = data["live"], data["ended"], data["value"], data["final_value"]
        reward = data["reward"] * self.reward_scale
        # What a slot is worth to the sample before it: value + lambda * advantage if it is live,
        # and otherwise whatever follows it.
        gain = torch.where(live, counts * (self._gamma * self._lambda), 1.0)
        own = torch.where(live, value + self._lambda * counts * (reward - value), 0.0)
        worth = _scan(gain * ~ended, own + gain * final, self._buffer.last_value, back=True)
        target = reward + self._gamma * torch.where(ended, final, worth[1:])
        torch.mul(target, counts, out=self.target)
        advantage = (target - value) * counts

        both = torch.stack([advantage, self.target]).double().flatten(1)
        sums = torch.cat([both.sum(1), both.square_().sum(1), counts.sum(dtype=both.dtype)[None]])
        self._ranks.add_up(sums)
        means, squares = (sums[:4] / sums[4].clamp(min=1)).chunk(2)
        torch.clamp(squares - means.square(), min=0, out=self.variances)
        if self._standardises:
            advantage = (advantage - means[0]) * (1 / (self.variances[0].sqrt() + 1e-8))
        torch.mul(advantage, counts, out=self.advantage)


def _scan(gain: Tensor, term: Tensor, initial: Tensor | float, back: bool) -> Tensor:
    """x = term + gain * (the x before), along axis 0, with `initial` at the end it starts from."""
    result = term.new_empty((len(term) + 1, *term.shape[1:]))
    order = -1 if back else 1
    slots = result.unbind()[::order]
    slots[0].copy_(initial) if isinstance(initial, Tensor) else slots[0].fill_(initial)
    steps = zip(gain.unbind()[::order], term.unbind()[::order], slots, slots[1:], strict=False)
    for one_gain, one_term, before, after in steps:
        torch.addcmul(one_term, one_gain, before, out=after)
    return result
