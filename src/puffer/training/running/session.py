"""One run, from an env and resolved settings to a trained, saved and evaluated policy."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from puffer.base import VecEnv
from puffer.emulation.structure import Options
from puffer.errors import EnvError
from puffer.ocean.common import OceanBase
from puffer.training import choice
from puffer.training.learning import loop
from puffer.training.learning.learner import Learner
from puffer.training.learning.loop import Callback, Progress
from puffer.training.learning.ranks import Ranks
from puffer.training.policies.stacking import stacked_envs
from puffer.training.running.callbacks import StopOnSignal, evaluate_every, stop_at_target
from puffer.training.running.result import Run
from puffer.training.running.scorer import scorer
from puffer.training.settings.config import Config, VecConfig
from puffer.training.storage import run_folder, saved_env
from puffer.training.storage.recorder import Tracker, recording
from puffer.training.storage.resuming import Resume
from puffer.training.support.extras import require_extra
from puffer.training.support.text import note
from puffer.vector import make

Out = str | os.PathLike[str] | Literal[False] | None


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, which was saved first."""

    def __init__(self, run: Run, signal: int) -> None:
        super().__init__(run, signal)
        self.run, self.signal = run, signal


def run(
    env: Any,
    config: Config,
    out: Out = None,
    callbacks: Iterable[Callback] = (),
    make_args: Mapping[str, Any] | None = None,
    *,
    resume: Resume | None = None,
    eval_env: Any = None,
    module: Any = None,
    trackers: Sequence[Tracker] = (),
) -> Run:
    """Train on made envs, or on whatever `make` takes. With `out=False`, nothing is written."""
    made = isinstance(env, VecEnv)
    arguments = _make_arguments(config) | dict(make_args or {})
    ranks = Ranks.current()
    if ranks.size > 1:
        require_extra("torch", "torch")
        ranks.join()
        out = False if ranks.rank else out
        if not made:
            env, arguments = _own_envs(ranks, env, arguments)
    with contextlib.ExitStack() as stack:
        placed = {} if made else choice.env_arguments(env, config, module)
        envs = env if made else stack.enter_context(make(env, **arguments, **placed))
        seen = stacked_envs(envs, config.policy.frame_stack)
        unrecorded = saved_env.unrecorded(env, envs, config.env, make_args or {})
        if resume and not made:
            given = [*unrecorded, *(f"env.{key}" for key in config.env)]
            saved_env.note_unrecorded(resume.saved, given)
        config = choice.settled(seen, _with_options_of(envs, config), module)
        learner = choice.learner(seen, resume.prepare(seen, config) if resume else config, module)
        config = _as_run(config, envs, learner, made)
        train, start = config.train, Progress(config.train.total_timesteps, learner)
        if resume:
            start = resume.restore(seen, learner, config)
        score = scorer(stack, config, env, envs, arguments, eval_env)
        evaluator = evaluate_every(train.eval_interval, score) if train.eval_interval else None

        with StopOnSignal() as signals:
            ours: list[Callback] = [signals, stop_at_target(train)]
            recorder = None
            if out is not False:
                recorder = stack.enter_context(
                    recording(seen, config, start, out, resume, trackers, unrecorded)
                )
                ours.append(recorder)
            try:
                end = loop.run(train, start, [*ours, *callbacks], evaluator)
            except EnvError:
                if signals.received is None:
                    raise
                end = signals.latest or start  # a job scheduler's signal ends the workers too
            if recorder:
                recorder.finish(end)

        policy, final = end.policy(), end.eval_return
        if final is None and train.eval_episodes and signals.received is None:
            try:
                final = score(policy)
            except BaseException:
                if recorder:
                    note(f"the evaluation did not finish; the run is saved in {recorder.folder}")
                raise
        if recorder and signals.received is None:
            recorder.conclude(end, final)
    result = Run(
        folder=recorder.folder if recorder else None,
        checkpoint=recorder.folder / run_folder.CHECKPOINT if recorder else None,
        learner=learner.name,
        device=learner.device,
        steps=end.steps,
        seconds=end.seconds,
        eval_return=final,
        target_return=config.info.target_return,
        policy=policy,
    )
    if signals.received is not None:
        raise Interrupted(result, signals.received)
    return result


def _make_arguments(config: Config) -> dict[str, Any]:
    defaults = vars(VecConfig())
    changed = {key: value for key, value in vars(config.vec).items() if value != defaults[key]}
    return changed | {
        "copy": False,
        **config.policy.make_arguments,
        "num_envs": config.vec.num_envs,
        "env_kwargs": dict(config.env),
    }


def _own_envs(ranks: Ranks, env: Any, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """What `make` needs for this rank's share of the run's envs."""
    own = dict(arguments)
    for name in ("num_envs", "batch_size"):
        if own.get(name) is not None:
            own[name] = ranks.share(own[name], f"vec.{name}")
    if isinstance(own["env_kwargs"], list | tuple):
        own["env_kwargs"] = ranks.own(own["env_kwargs"])
    return ranks.own(env) if isinstance(env, list | tuple) else env, own


def _with_options_of(envs: VecEnv, config: Config) -> Config:
    """`config` with the arguments that `envs` really had, since the caller may have made them."""
    structure = getattr(envs, "_structure", None)
    options = structure.options if structure else Options()
    seeing = {"preprocess": envs._preprocess, "drop": options.drop}
    return config.updated({"policy": seeing, "vec": {"max_agents": options.max_agents}})


def _as_run(config: Config, envs: VecEnv, learner: Learner, made: bool) -> Config:
    """The settings with each automatic choice filled in, as a checkpoint records them."""
    chosen = replace(
        config.train, learner=learner.name, device=learner.device, threads=learner.threads
    )
    if isinstance(envs, OceanBase):
        params = dict(envs._values)
    else:
        params = {} if made else saved_env.recordable(config.env)
    return replace(
        config,
        train=chosen,
        vec=replace(config.vec, num_envs=envs.num_envs * Ranks.current().size),
        env=params,
    )
