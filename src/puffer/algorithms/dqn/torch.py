"""DQN (Mnih et al., 2015) with double Q-learning (van Hasselt et al., 2016), in torch.

The policy is the Q-network: it has an output for each action.
"""

import torch
from torch import Tensor
from torch.nn import functional

from puffer.algorithms.base import Plan
from puffer.algorithms.off_policy.common import epsilon
from puffer.algorithms.off_policy.torch import Minibatch, TorchOffPolicy
from puffer.config.off_policy import DqnConfig
from puffer.core.engine import Engine
from puffer.policy.torch.inputs import Inputs


class TorchDqn(TorchOffPolicy[DqnConfig]):
    def __init__(self, plan: Plan[DqnConfig], engine: Engine) -> None:
        super().__init__(plan, engine)
        self.target = self.target_of("policy", self.policy)
        self.optimizer = self.optimize(policy=self.policy)

    def explore(self, obs: Inputs, legal: Tensor | None, at_random: bool) -> Tensor:
        """Epsilon-greedy, among the legal actions."""
        rows = len(obs["features"])
        scores = self.uniform(rows, *self.plan.spaces.choices)
        if not at_random:
            explores = self.uniform(rows, 1) < epsilon(self.train, self.replay.steps)
            scores = torch.where(explores, scores, self.outputs(self.policy, obs))
        return best_legal(scores, legal)

    def begin_round(self) -> None:
        interval = self.train.target_update_interval
        if self.replay.steps // interval > self.target_steps // interval:
            self.target_steps = self.replay.steps
            self.move_target(self.target, self.policy)

    def gradient_step(self, batch: Minibatch) -> None:
        # The online network chooses the next action, and the target network values it.
        next_action = best_legal(self.outputs(self.policy, batch.next_obs), batch.next_legal)
        next_q = self.outputs(self.target, batch.next_obs).gather(1, next_action).squeeze(1)
        target = batch.rewards + batch.discounts * next_q

        with torch.enable_grad():
            q = self.outputs(self.policy, batch.obs).gather(1, batch.actions.long()).squeeze(1)
            loss = functional.huber_loss(q, target)
        self.descend(self.optimizer, loss)
        self.report(q_loss=loss, q_value=q)


def best_legal(scores: Tensor, legal: Tensor | None) -> Tensor:
    return (scores if legal is None else scores.where(legal, -torch.inf)).argmax(1, keepdim=True)
