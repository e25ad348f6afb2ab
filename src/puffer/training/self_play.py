"""Self-play's pool of past policies."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from puffer.config.ppo import PpoConfig
from puffer.config.train import TrainConfig
from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.policy.actors import ModelActor
from puffer.policy.model import Model
from puffer.policy.net_spec import Tensors
from puffer.rollout.native.network import NativeModel
from puffer.rollout.play import require_two_players
from puffer.rollout.wrappers.opponents import Opponents


def check_self_play(engine: Engine, train: TrainConfig) -> None:
    require_two_players(engine, "train.self_play")
    if train.past_share + train.random_share > 1 + 1e-9:
        raise InvalidValue("train.past_share and train.random_share must add up to at most 1")
    if train.stop_at_return is not None and not train.eval_interval:
        raise InvalidValue(
            "in self-play, returns in training do not show progress, "
            "so train.stop_at_return needs train.eval_interval"
        )


class OpponentPool:
    """Regularly replaces the oldest opponent with a copy of the policy."""

    def __init__(
        self, opponents: Opponents, train: TrainConfig, current: Callable[[], Model]
    ) -> None:
        self._opponents, self._train, self._current = opponents, train, current
        self.models: list[Model] = []
        self._hidden = current().initial_state(opponents.batch.num_rows)  # the whole pool's
        self._updates = self._additions = 0
        self._seed()

    def after_update(self) -> None:
        self._updates += 1
        if self._train.past_share and self._updates % self._train.pool_interval == 0:
            place = self._additions % self._train.pool_size
            self.models[place : place + 1] = [self._current()]
            self._additions += 1
            self._install()
        self._seed()

    def state(self) -> Tensors:
        state = {
            "pool.counters": np.array([self._updates, self._additions]),
            "pool.games": self._opponents.games.copy(),
            "pool.memory": self._hidden.copy(),
        }
        for index, model in enumerate(self.models):
            state |= {f"pool.{index}.policy.{k}": v for k, v in model.weights.items()}
            if normalizer := model.normalizer:
                state[f"pool.{index}.normalizer"] = np.stack([normalizer.mean, normalizer.variance])
        return state

    def load_state(self, state: Tensors, same_envs: bool) -> None:
        if "pool.counters" in state:
            self._updates, self._additions = state["pool.counters"].tolist()
            stored = (self._stored(state, index) for index in range(self._train.pool_size))
            self.models = [model for model in stored if model]
            if len(self.models) < self._train.pool_size:  # the next goes to the first free place
                self._additions = len(self.models)
            if same_envs:
                self._opponents.games[:] = state["pool.games"]
                self._hidden[:] = state["pool.memory"]
        self._install()
        self._seed()

    def _install(self) -> None:
        # Workers may play PPO's opponents, whose rows must then not depend on one another.
        in_c = isinstance(self._train, PpoConfig)
        models = [NativeModel.of(model) if in_c else model for model in self.models]
        self._opponents.actors[1:] = [ModelActor(model, self._hidden) for model in models]
        self._opponents.assign_all()

    def _seed(self) -> None:
        """A checkpoint then needs no generator's state."""
        self._opponents.draws.position = (self._train.seed, self._updates), 0

    def _stored(self, state: Tensors, index: int) -> Model | None:
        prefix = f"pool.{index}.policy."
        if not any(name.startswith(prefix) for name in state):
            return None
        like = self._current()
        weights = {k: state[prefix + k].reshape(v.shape) for k, v in like.weights.items()}
        if normalizer := like.normalizer:
            mean, variance = state[f"pool.{index}.normalizer"]
            normalizer = replace(normalizer, mean=mean, variance=variance)
        model = replace(like, weights=weights, normalizer=normalizer)
        model.initial_state(0)  # a torch model checks its weights now, rather than in a rollout
        return model
