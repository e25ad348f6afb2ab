"""Soft Actor-Critic with a tuned temperature (Haarnoja et al., 2018), in torch.

The actor's outputs are the means of a Gaussian, and then the logarithms of its deviations.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from puffer.algorithms.base import Plan
from puffer.algorithms.off_policy.common import target_entropy
from puffer.algorithms.off_policy.torch import Minibatch, TorchOffPolicy
from puffer.config.off_policy import SacConfig
from puffer.core.engine import Engine
from puffer.policy.distribution import LOG_STD_RANGE
from puffer.policy.torch.inputs import Inputs


class TorchSac(TorchOffPolicy[SacConfig]):
    def __init__(self, plan: Plan[SacConfig], engine: Engine) -> None:
        super().__init__(plan, engine)
        self.critics = self.new_critics(plan.train.critics)
        self.target_critics = self.target_of("critics", self.critics)
        self.target_entropy = target_entropy(plan.train, len(plan.spaces.low))
        first = math.log(plan.train.ent_coef or 1)
        self.log_alpha = nn.Parameter(torch.full((1,), first, device=self.device))
        self.actor_optimizer = self.optimize(policy=self.policy, log_temperature=self.log_alpha)
        self.critic_optimizer = self.optimize(critics=self.critics)

    def explore(self, obs: Inputs, legal: Tensor | None, at_random: bool) -> Tensor:
        if at_random:
            return 2 * self.uniform(len(obs["features"]), len(self.plan.spaces.low)) - 1
        return self.sample(obs)[0]

    def sample(self, obs: Inputs) -> tuple[Tensor, Tensor]:
        """Reparameterised actions, squashed by tanh, and the logarithm of their density."""
        mean, log_std = self.outputs(self.policy, obs).chunk(2, 1)
        log_std, z = log_std.clamp(*LOG_STD_RANGE), self.gaussian(mean)
        u = mean + log_std.exp() * z
        log_gaussian = -0.5 * z.square() - log_std - 0.5 * math.log(2 * math.pi)
        log_slope = 2 * (math.log(2) - u - functional.softplus(-2 * u))  # log(1 - tanh(u)^2)
        return u.tanh(), (log_gaussian - log_slope).sum(1)

    def gradient_step(self, batch: Minibatch) -> None:
        alpha = self.log_alpha.exp()

        # The soft Bellman backup, with clipped double Q-learning.
        next_action, next_log_prob = self.sample(batch.next_obs)
        next_q = self.target_critics(batch.next_obs, next_action).amin(0)
        target = batch.rewards + batch.discounts * (next_q - alpha * next_log_prob)

        with torch.enable_grad():
            q = self.critics(batch.obs, batch.actions)
            q_losses = 0.5 * (q - target).square().mean(1)
            critic_loss = q_losses.sum()
        self.descend(self.critic_optimizer, critic_loss)

        with torch.enable_grad():
            action, log_prob = self.sample(batch.obs)
            actor_loss = (alpha * log_prob - self.critics(batch.obs, action).amin(0)).mean()
            loss = actor_loss
            if self.train.ent_coef is None:  # the temperature rises while entropy is too low
                loss = loss - (self.log_alpha * (log_prob.detach() + self.target_entropy)).mean()
        self.descend(self.actor_optimizer, loss)

        if self.gradient_steps % self.train.target_update_interval == 0:
            self.move_target(self.target_critics, self.critics)
        self.report(q_loss=q_losses, q_value=q, actor_loss=actor_loss, entropy=-log_prob)

    def take_report(self) -> dict[str, float]:
        return super().take_report() | {"temperature": self.log_alpha.exp().item()}
