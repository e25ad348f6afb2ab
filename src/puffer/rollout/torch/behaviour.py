"""Plays a rollout by sampling from an actor-critic network."""

import torch
from torch import Tensor

from puffer.config.ppo import PpoConfig
from puffer.policy.torch.cores import SequenceMask
from puffer.policy.torch.distribution import ActionDistribution, DistributionFamily
from puffer.policy.torch.inputs import Inputs, ObservationEncoder
from puffer.policy.torch.networks import Network
from puffer.policy.torch.working import compiled
from puffer.rollout.torch.protocols import Extras, Rows


class ActorCritic:
    """A `Behaviour`. Its extras are all that it worked out, so that a buffer repeats none of it."""

    def __init__(
        self, encoder: ObservationEncoder, network: Network, train: PpoConfig, rows: int
    ) -> None:
        self.encoder, self.network = encoder, network
        self.family = DistributionFamily(encoder.spaces, network.log_std)
        self.state = torch.zeros((rows, network.state_size), device=encoder.device)
        self._noise = self.state.new_zeros((train.horizon + 1, rows, encoder.spaces.action_outputs))
        self._bfloat16 = train.precision == "bfloat16" and encoder.device.type != "meta"
        self._decide = compiled(ActorCritic.decision, train.torch_compile)

    def sample_noise(self, generator: torch.Generator) -> None:
        """A whole rollout's, beforehand, so that no CUDA graph holds a generator."""
        self.family.fill_noise(self._noise, generator)

    def forward(
        self, inputs: Inputs, state: Tensor, sequences: SequenceMask | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The network's forward pass, in the run's precision."""
        if not self._bfloat16:
            return self.network(inputs, state, sequences)
        with torch.autocast(self.encoder.device.type, torch.bfloat16, cache_enabled=False):
            return self.network(inputs, state, sequences)

    def act(self, rows: Rows, obs: Tensor, legal: Tensor | None) -> tuple[Tensor, Extras]:
        state, noise = self.state[rows.ids], self._noise[rows.place]
        actions, extras, after = self._decide(self, obs, legal, rows.mask, state, noise)
        if self.network.state_size:
            extras["state"] = state.clone()  # `state` may be a view of what is overwritten here
            self.state[rows.ids] = torch.where(rows.mask[:, None], after, state)
        return actions, extras

    def decision(
        self, obs: Tensor, legal: Tensor | None, live: Tensor, state: Tensor, noise: Tensor
    ) -> tuple[Tensor, Extras, Tensor]:
        """The actions, their extras and the next state. It changes nothing."""
        inputs, differences = self.encoder.read(obs, live)
        outputs, values, after = self.forward(inputs, state)
        distribution = ActionDistribution(self.family, outputs, legal)
        actions = distribution.sample(noise)
        extras = inputs | actions | {"log_prob": distribution.log_prob(actions), "value": values}
        extras["differences"] = differences
        if legal is not None:
            extras["legal"] = legal
        return self.family.for_env(actions), extras, after

    def reset(self, rows: Rows) -> None:
        if self.network.state_size:
            self.state[rows.ids] = self.state[rows.ids].masked_fill(rows.mask[:, None], 0.0)
