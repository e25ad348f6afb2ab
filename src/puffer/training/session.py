"""`puffer.train`: from an env and some settings to a finished run."""

import contextlib
import inspect
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from puffer.base import VecEnv
from puffer.errors import suggestion
from puffer.ocean.env import OceanEnv
from puffer.training import checkpoint, config_files, loop, run_folder
from puffer.training.config import FIELDS, Config, VecConfig, key_name
from puffer.training.evaluation import evaluate
from puffer.training.learner import Learner
from puffer.training.loop import Callback, Progress
from puffer.training.native import NativeLearner
from puffer.training.policy import Policy
from puffer.vector import make


@dataclass(frozen=True)
class Run:
    """What `puffer.train` did."""

    folder: Path
    checkpoint: Path
    learner: str
    device: str
    steps: int
    seconds: float  # in rollouts and updates
    eval_return: float | None  # the mean of the closing evaluation, unless that was skipped
    target_return: float | None
    policy: Policy = field(repr=False)

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds if self.seconds else 0.0


def train(
    env: Any,
    *,
    config: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    policy: Mapping[str, Any] | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    **settings: Any,
) -> Run:
    """Train a policy with PPO, save it and evaluate it.

    Args:
        env: Made envs, or whatever `puffer.make` takes.
        config: A file of settings, applied over the env's tuned ones.
        out: The run's folder. By default a new one under runs/.
        policy: [policy] settings, such as {"hidden_size": 128}.
        callbacks: Each is given a `Progress` after every update, and may return True to stop.
        settings: The [train] keys, among them `seed`, `learner`, `device` and `threads`, and the
            arguments of `puffer.make`. They override the file.
    """
    name = env.name if isinstance(env, VecEnv) else env if isinstance(env, str) else None
    resolved = config_files.tuned(name)
    if config is not None:
        resolved = config_files.apply_file(resolved, config)
    if policy is not None and not isinstance(policy, Mapping):
        raise TypeError(f"policy must be a dict of [policy] settings, not {policy!r}")
    layer, make_args = _sort_keywords(settings)
    if isinstance(env, VecEnv) and (given := [*layer["vec"], *layer["env"], *make_args]):
        raise TypeError(f"{', '.join(given)} cannot apply to envs that are already made")
    if isinstance(env, list | tuple):
        layer["vec"].setdefault("num_envs", len(env))
    resolved = resolved.updated({"policy": policy or {}}).updated(layer)
    return run(env, resolved, out, [callbacks] if callable(callbacks) else callbacks, make_args)


def run(
    env: Any,
    config: Config,
    out: str | os.PathLike[str] | None,
    callbacks: Iterable[Callback],
    make_args: Mapping[str, Any] | None = None,
) -> Run:
    """Train with settings that are already resolved."""
    callbacks = list(callbacks)
    for callback in callbacks:
        if not callable(callback):
            raise TypeError(f"a callback must be callable, not {callback!r}")
    with contextlib.ExitStack() as stack:
        if isinstance(env, VecEnv):
            envs = env
        else:
            arguments = _make_arguments(config) | dict(make_args or {})
            envs = stack.enter_context(make(env, **arguments))
        learner: Learner = NativeLearner(envs, config)
        config = _as_run(config, envs, learner, made=envs is env)
        path = run_folder.create(envs.name, out) / run_folder.CHECKPOINT

        def save(progress: Progress) -> None:
            numbers = {
                key: getattr(progress, key) for key in ("steps", "updates", "seconds", "episodes")
            }
            saved = checkpoint.Checkpoint(
                envs.name, config, learner.policy(), learner.state(), numbers
            )
            checkpoint.write(path, saved)

        def save_when_due(progress: Progress) -> None:
            if (
                config.train.checkpoint_interval
                and progress.updates % config.train.checkpoint_interval == 0
            ):
                save(progress)

        start = Progress(config.train.total_timesteps, learner)
        end = loop.run(config.train, start, [save_when_due, *callbacks])
        save(end)

        trained, score, episodes = learner.policy(), None, config.train.eval_episodes
        if episodes and isinstance(envs, OceanEnv):  # in as many envs as the episodes need
            score = evaluate(trained, envs.name, episodes, env_kwargs=config.env).mean_return
        elif episodes:
            score = evaluate(trained, envs, episodes).mean_return
    target = config.info.target_return
    return Run(
        path.parent,
        path,
        learner.name,
        learner.device,
        end.steps,
        end.seconds,
        score,
        target,
        trained,
    )


def _sort_keywords(keywords: Mapping[str, Any]) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Keywords as a layer of settings, and the arguments of `make` that no setting can hold."""
    layer: dict[str, dict[str, Any]] = {section: {} for section in (*FIELDS, "env")}
    make_args = {}
    homes = {key: section for section, fields in FIELDS.items() for key in fields}
    others = [name for name in inspect.signature(make).parameters if name != "env"]
    for key, value in keywords.items():
        if key == "env_kwargs" and isinstance(value, Mapping):
            layer["env"] = dict(value)
        elif key_name(key) in homes and not (key == "backend" and isinstance(value, type)):
            layer[homes[key_name(key)]][key] = value
        elif key in others:
            make_args[key] = value
        else:
            raise TypeError(f"train has no setting {key!r}; {suggestion(key, [*homes, *others])}")
    return layer, make_args


def _make_arguments(config: Config) -> dict[str, Any]:
    defaults = vars(VecConfig())
    changed = {key: value for key, value in vars(config.vec).items() if value != defaults[key]}
    return changed | {
        "copy": False,
        "num_envs": config.vec.num_envs,
        "env_kwargs": dict(config.env),
    }


def _as_run(config: Config, envs: VecEnv, learner: Learner, made: bool) -> Config:
    """The settings with each automatic choice filled in, as a checkpoint records them."""
    chosen = replace(
        config.train, learner=learner.name, device=learner.device, threads=learner.threads
    )
    if isinstance(envs, OceanEnv):
        params = dict(envs._values)
    else:
        params = {} if made else {k: v for k, v in config.env.items() if _is_json(v)}
    return replace(
        config, train=chosen, vec=replace(config.vec, num_envs=envs.num_envs), env=params
    )


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True
