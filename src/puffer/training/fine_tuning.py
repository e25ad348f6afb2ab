"""How a new run starts from a trained policy."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from puffer.config.settings import Config, PolicyConfig
from puffer.core.engine import Engine
from puffer.errors import InvalidType, InvalidValue
from puffer.policy.model import Model
from puffer.policy.net_spec import NetSpec, Tensors, under
from puffer.policy.policy import Policy, config_of, model_of, teams_of
from puffer.policy.spaces import require_fit
from puffer.policy.stacking import as_trained, frame_of
from puffer.runs import checkpoint, run_folder
from puffer.training.result import Run
from puffer.training.trainer import Trainer

_ALGORITHMS = {"gaussian": "ppo", "greedy": "dqn", "tanh": "td3", "squashed": "sac"}
_LEARNED = ("critics.", "target.critics.", "log_temperature", "extra_loss.")  # of a run's state


@dataclass(frozen=True)
class Init:
    """`models` and `state` are as in a checkpoint. A bare policy has no state."""

    label: str
    algo: str
    config: PolicyConfig
    models: Mapping[str, Model]
    state: Tensors

    @classmethod
    def of(cls, source: Any) -> "Init":
        source = (source.checkpoint or source.policy) if isinstance(source, Run) else source
        if isinstance(source, str | os.PathLike):
            path = run_folder.find_checkpoint(source).absolute()
            saved = checkpoint.read(path)
            config = saved.config
            return cls(str(path), config.train.algo, config.policy, saved.models, saved.state)
        if not isinstance(source, Policy):
            raise InvalidType(f"init must be a run, a checkpoint or a policy, not {source!r}")
        policies = {team.name: own for team, own in teams_of(source).items()} or {"": source}
        models = {name: as_trained(model_of(own)) for name, own in policies.items()}
        algo = _ALGORITHMS[next(iter(models.values())).net.distribution]
        return cls("a policy", algo, config_of(source), models, {})

    def under(self, config: Config) -> Config:
        """The env's tuned settings, with this policy's network and its way of reading."""
        normalizes = next(iter(self.models.values())).normalizer is not None
        config = config.updated({"train": {"normalize_observations": normalizes}})
        return replace(config, policy=self.config)

    def model_for(self, team: str) -> Model:
        """A lone policy starts every team."""
        if team not in self.models and len(self.models) > 1:
            whom = f"none for {team}" if team else "this run has no teams"
            raise InvalidValue(
                f"init has a policy for each of {', '.join(self.models)}, and {whom}"
            )
        return self.models.get(team) or next(iter(self.models.values()))

    def check(self, config: Config, engine: Engine, team: str) -> None:
        """`config` is as the user has it, before any automatic choice."""
        ours, model = self.under(config), self.model_for(team)
        for section, key in [
            ("train", "normalize_observations"),
            *(("policy", k) for k in vars(ours.policy)),
        ]:
            own, asked = (getattr(getattr(one, section), key) for one in (ours, config))
            if asked != own:
                raise InvalidValue(
                    f"{section}.{key} comes from init, where it is {own}; leave it out"
                )
        if model.net.distribution != NetSpec.of(model.spaces, config).distribution:
            algo = config.train.algo
            raise InvalidValue(f"{algo} cannot start from a policy that {self.algo} trained")
        require_fit(frame_of(model.spaces), engine)

    def apply(self, trainer: Trainer, team: str) -> None:
        model, algorithm, train = self.model_for(team), trainer.algorithm, trainer.plan.train
        algorithm.load_model(model)
        state, saved = (
            algorithm.state(),
            under(f"{team}." if team in self.models and team else "", self.state),
        )
        for name, fresh in state.items():
            if name.startswith("target.policy."):
                state[name] = model.weights[name.removeprefix("target.policy.")]
            elif name.startswith(_LEARNED) and name in saved and saved[name].size == fresh.size:
                state[name] = saved[name]
        if "returns.scale" in state:  # the values' units, which the new returns soon outweigh
            count = train.total_timesteps / 100
            mean_square = (train.reward_scale / model.reward_scale) ** 2
            state["returns.scale"] = np.array([count, count * mean_square])
        algorithm.load_state(state, same_envs=False)
