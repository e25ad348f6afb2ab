"""What a checkpoint holds of a run in progress, and how the run goes on from it."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from puffer.base import VecEnv
from puffer.training.learning.learner import Learner
from puffer.training.learning.loop import Progress
from puffer.training.learning.ranks import Ranks
from puffer.training.policies.stacking import on_stacks
from puffer.training.settings.config import Config
from puffer.training.storage import checkpoint, run_folder, saved_env
from puffer.training.storage.checkpoint import Checkpoint
from puffer.training.support.text import note


def capture(
    envs: VecEnv, config: Config, progress: Progress, unrecorded: tuple[str, ...]
) -> Checkpoint:
    numbers = {name: getattr(progress, name) for name in checkpoint.PROGRESS}
    numbers |= {name: None for name, value in numbers.items() if not math.isfinite(value or 0)}
    snapshot = envs.snapshot() if envs._has_snapshots and Ranks.current().size == 1 else None
    state = progress._learner.state()
    return Checkpoint(envs.name, config, progress.policy(), state, numbers, snapshot, unrecorded)


@dataclass(frozen=True)
class Resume:
    """A checkpoint to go on from."""

    path: Path
    saved: Checkpoint

    @classmethod
    def of(cls, source: str | os.PathLike[str]) -> "Resume":
        path = run_folder.find_checkpoint(source).absolute()
        return cls(path, checkpoint.read(path))

    def config(self, env: object) -> Config:
        """The run's settings. Its env's parameters are left out if another env is named.

        So is a cluster's address: a file alone must not make us start or contact one.
        """
        config, parameters = self.saved.config, saved_env.parameters_for(self.saved, env)
        return replace(config, vec=replace(config.vec, address=None), env=parameters)

    def prepare(self, envs: VecEnv, config: Config) -> Config:
        """Refuse what cannot go on from here, and return the config to make the learner with."""
        saved = self.saved
        fixed = {f"policy.{key}": value for key, value in vars(saved.config.policy).items()}
        for key in ("optimizer", "normalize_observations"):
            fixed[f"train.{key}"] = getattr(saved.config.train, key)
        for name, value in fixed.items():
            section, key = name.split(".")
            if getattr(getattr(config, section), key) != value:
                raise ValueError(f"{name} cannot change when a run resumes; it is {value}")
        on_stacks(saved.policy)._spaces.require_match(envs)
        if saved.progress["steps"] >= config.train.total_timesteps:
            note("the run has all its steps; raise train.total_timesteps to train it further")
        if saved.snapshot is not None and Ranks.current().size == 1:
            return config
        seed = (config.train.seed + (saved.progress["updates"] << 32)) % 2**63
        return replace(config, train=replace(config.train, seed=seed))  # not the first starts again

    def restore(self, envs: Any, learner: Learner, config: Config) -> Progress:
        saved, obstacle = self.saved, None
        if Ranks.current().size > 1:
            obstacle = "the envs are shared among ranks"
        elif saved.snapshot is None or not envs._has_snapshots:
            obstacle = f"{envs.name} cannot save its state"
        else:
            try:
                envs.restore(saved.snapshot)
            except ValueError as error:
                obstacle = str(error)
        try:
            learner.restore(saved.policy, saved.state, same_envs=obstacle is None)
        except (KeyError, IndexError, ValueError) as error:
            raise ValueError(
                f"cannot resume from {self.path}: its learner's state does not fit ({error!r})"
            ) from None
        if obstacle:
            note(f"episodes restart, because {obstacle}")
        return Progress(config.train.total_timesteps, learner, **saved.progress)
