"""What a checkpoint holds of a run in progress, and how the run goes on from it."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from puffer.config.settings import Config
from puffer.config.teams import patterns_by_team
from puffer.core.engine import Engine
from puffer.errors import InvalidValue, UsageError
from puffer.policy.spaces import has_new_mask_method, require_fit
from puffer.policy.stacking import on_single_frames
from puffer.runs import checkpoint, run_folder
from puffer.runs.checkpoint import Checkpoint
from puffer.runs.progress import Progress
from puffer.training import replay_file, saved_env
from puffer.training.teams import TeamTrainer
from puffer.training.trainer import Trainer
from puffer.util.ranks import Ranks
from puffer.util.text import note

_TEAM_PROGRESS = ("steps", "episodes", "episode_return", "episode_length")


def capture(trainer: Trainer | TeamTrainer, config: Config, progress: Progress) -> Checkpoint:
    numbers = {name: getattr(progress, name) for name in checkpoint.PROGRESS}
    numbers |= {name: None for name, value in numbers.items() if not math.isfinite(value or 0)}
    snapshot = trainer.engine.snapshot() if trainer.plan.ranks.size == 1 else None
    env, state = trainer.engine.recipe.record(), trainer.state()
    for name, own in progress.teams.items():
        values = [getattr(own, key) for key in _TEAM_PROGRESS]
        state[f"{name}.progress"] = np.array([np.nan if one is None else one for one in values])
    models = {name: member.algorithm.model() for name, member in trainer.members.items()}
    return Checkpoint(env.name, config, models, state, numbers, snapshot, env.unrecorded)


@dataclass(frozen=True)
class Resume:
    """A checkpoint to go on from."""

    path: Path
    saved: Checkpoint
    stamp: tuple[int, ...]  # of the file, from before it was read

    @classmethod
    def of(cls, source: str | os.PathLike[str]) -> "Resume":
        path = run_folder.find_checkpoint(source).absolute()
        stamp = _stamp(path)
        return cls(path, checkpoint.read(path), stamp)

    def require_latest(self) -> None:
        """Refuse to go on in place if the run has been saved again. Hold its folder's lock."""
        if _stamp(self.path) != self.stamp:
            raise InvalidValue(
                f"the run in {self.path.parent} has trained further since {self.path.name} was "
                "read; resume it again to continue from where it is now"
            )

    def config(self, env: object) -> Config:
        """The run's settings. Its env's parameters are left out if another env is named.

        So is a cluster's address: a file alone must not make us start or contact one.
        """
        config, parameters = self.saved.config, saved_env.parameters_for(self.saved, env)
        return replace(config, vec=replace(config.vec, address=None), env=parameters)

    def seed(self, config: Config, ranks: Ranks) -> int:
        """The run's own, unless its episodes restart: they should not be the first ones again."""
        if self.saved.snapshot is not None and ranks.size == 1:
            return config.train.seed
        return (config.train.seed + (self.saved.progress["updates"] << 32)) % 2**63

    def progress(self, team: str = "") -> dict[str, Any]:
        """The numbers of the run's `Progress`, or of a team's."""
        if not team:
            return self.saved.progress
        steps, episodes, *means = self.saved.state[f"{team}.progress"].tolist()
        own = [int(steps), int(episodes), *(None if math.isnan(one) else one for one in means)]
        return self.saved.progress | dict(zip(_TEAM_PROGRESS, own, strict=True))

    def check_teams(self, config: Config) -> None:
        if (own := patterns_by_team(self.saved.config.train)) != patterns_by_team(config.train):
            raise InvalidValue(f"train.teams cannot change when a run resumes; it is {own or None}")

    def check(self, config: Config, engine: Engine, team: str = "") -> None:
        """Refuse what cannot go on from here. `config` is as `as_run` gives it."""
        saved = self.saved
        fixed = {f"policy.{key}": value for key, value in vars(saved.config.policy).items()}
        fixed["policy.encoder"] = saved.models[team].net.encoder
        for key in ("optimizer", "normalize_observations"):
            fixed[f"train.{key}"] = getattr(saved.config.train, key)
        for name, value in fixed.items():
            section, key = name.split(".")
            if getattr(getattr(config, section), key) != value:
                raise InvalidValue(f"{name} cannot change when a run resumes; it is {value}")
        require_fit(on_single_frames(saved.models[team]).spaces, engine)
        if has_new_mask_method(saved.models[team].spaces, engine):
            note("the run continues with the env's action_masks(); action_masks=False ignores them")

    def restore(self, trainer: Trainer | TeamTrainer) -> None:
        saved, engine, obstacle = self.saved, trainer.engine, None
        if saved.progress["steps"] >= trainer.plan.train.total_timesteps:
            note("the run has all its steps; raise train.total_timesteps to train it further")
        if "extra_loss" in saved.state and trainer.plan.extra_loss is None:
            note("the run continues without its extra_loss; to keep it, give it again")
        if trainer.plan.ranks.size > 1:
            obstacle = "the envs are shared among ranks"
        elif saved.snapshot is None:
            obstacle = f"{engine.name} cannot save its state"
        else:
            try:
                engine.restore(saved.snapshot)
            except (ValueError, UsageError) as error:
                obstacle = str(error)
        try:
            for name, member in trainer.members.items():
                member.algorithm.load_model(saved.models[name])
            trainer.load_state(saved.state, same_envs=obstacle is None)
        except (KeyError, IndexError, ValueError) as error:
            raise InvalidValue(
                f"cannot resume from {self.path}: its learner's state does not fit ({error!r})"
            ) from None
        if obstacle:
            note(f"new episodes begin, because {obstacle}")
        if replay := trainer.replay:
            folder = run_folder.home_of(self.path) or self.path.parent
            replay_file.read(folder / run_folder.REPLAY, replay, engine, obstacle is None)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
