"""TD3 (Fujimoto et al., 2018), in torch.

With one critic, no target noise and no delay it is DDPG (Lillicrap et al., 2016).
"""

import torch
from torch import Tensor

from puffer.algorithms.base import Plan
from puffer.algorithms.off_policy.torch import Minibatch, TorchOffPolicy
from puffer.config.off_policy import Td3Config
from puffer.core.engine import Engine
from puffer.policy.torch.inputs import Inputs


class TorchTd3(TorchOffPolicy[Td3Config]):
    def __init__(self, plan: Plan[Td3Config], engine: Engine) -> None:
        super().__init__(plan, engine)
        self.critics = self.new_critics(plan.train.critics)
        self.target_actor = self.target_of("policy", self.policy)
        self.target_critics = self.target_of("critics", self.critics)
        self.actor_optimizer = self.optimize(policy=self.policy)
        self.critic_optimizer = self.optimize(critics=self.critics)

    def explore(self, obs: Inputs, legal: Tensor | None, at_random: bool) -> Tensor:
        if at_random:
            return 2 * self.uniform(len(obs["features"]), len(self.plan.spaces.low)) - 1
        action = self.outputs(self.policy, obs).tanh()
        return (action + self.train.action_noise * self.gaussian(action)).clamp(-1, 1)

    def gradient_step(self, batch: Minibatch) -> None:
        train = self.train

        # Target policy smoothing, and clipped double Q-learning.
        noise = train.target_policy_noise * self.gaussian(batch.actions)
        noise = noise.clamp(-train.target_noise_clip, train.target_noise_clip)
        next_action = (self.outputs(self.target_actor, batch.next_obs).tanh() + noise).clamp(-1, 1)
        next_q = self.target_critics(batch.next_obs, next_action).amin(0)
        target = batch.rewards + batch.discounts * next_q

        with torch.enable_grad():
            q = self.critics(batch.obs, batch.actions)
            q_losses = 0.5 * (q - target).square().mean(1)
            critic_loss = q_losses.sum()
        self.descend(self.critic_optimizer, critic_loss)
        self.report(q_loss=q_losses, q_value=q)

        # Delayed policy updates.
        if self.gradient_steps % train.policy_delay == 0:
            with torch.enable_grad():
                action = self.outputs(self.policy, batch.obs).tanh()
                actor_loss = -self.critics(batch.obs, action, first_only=True).mean()
            self.descend(self.actor_optimizer, actor_loss)
            self.report(actor_loss=actor_loss)
            self.move_target(self.target_actor, self.policy)
            self.move_target(self.target_critics, self.critics)
