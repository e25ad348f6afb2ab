"""One run, from an env and resolved settings to a trained, saved and evaluated policy."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from puffer.config.settings import Config
from puffer.core import global_random
from puffer.core.engine import Engine
from puffer.core.recipe import EnvSource, VecOptions
from puffer.core.vec_env import VecEnv, engine_of
from puffer.errors import EnvError
from puffer.policy.policy import Policy
from puffer.policy.stacking import frame_of
from puffer.reporting.trackers import Tracker
from puffer.runs import run_folder
from puffer.runs.progress import Callback, Progress
from puffer.training import loop, saved_env
from puffer.training.action_ranges import RangeUse, note_odd_ranges
from puffer.training.callbacks import StopOnSignal, evaluate_every, stop_at_target
from puffer.training.env_wrappers import warn_of_normalizer
from puffer.training.plan import as_run, ocean_device, plan_run, torch_device, wanted_rollouts
from puffer.training.recorder import recording
from puffer.training.result import Run
from puffer.training.resuming import Resume
from puffer.training.scorer import scorer
from puffer.training.scoring import Watch
from puffer.training.trainer import Trainer, start_envs
from puffer.util.extras import require_extra
from puffer.util.ranks import ALONE, Ranks
from puffer.util.text import note
from puffer.vector.backends import is_on_ray, open_envs
from puffer.vector.creators import locate
from puffer.vector.factory import sort_arguments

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
    watch: Watch | None = None,
    ranks: Ranks = ALONE,
) -> Run:
    """Train on made envs, or on whatever `make` takes. With `out=False`, nothing is written.

    `watch` is told how far each evaluation is.
    """
    if ranks.size > 1:
        require_extra("torch", "torch")
        ranks.join()
    with contextlib.ExitStack() as stack:
        seed = (resume.seed(config, ranks) if resume else config.train.seed) ^ (ranks.rank << 48)
        set_by_creators: list[str] = []
        if isinstance(env, VecEnv):
            engine, vec = engine_of(env), None
        else:
            arguments = {"seed": seed, **(make_args or {})}
            source = locate(env)
            before = None if source.is_ocean else global_random.states()
            engine, vec = _open(stack, source, config, arguments, module, ranks)
            if before:
                set_by_creators = _seeded_by_creators(before, engine)
            if resume:
                given = [*engine.recipe.record().unrecorded, *(f"env.{key}" for key in config.env)]
                saved_env.note_unrecorded(resume.saved, given)
        # Envs are built from the script's streams, so that its seed gives the same ones each time.
        building: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if not engine.recipe.source.is_ocean:
            scripts = stack.enter_context(global_random.seeded(seed, but=set_by_creators))
            building = global_random.switched_to(scripts) if scripts else building
        trainer, recorded = build_trainer(engine, config, module, ranks, resume)
        train = config.train
        start = Progress(
            train.total_timesteps,
            lambda: Policy(trainer.algorithm.model(), recorded.policy),
            **resume.saved.progress if resume else {},
        )
        with building:
            score = scorer(stack, recorded, engine, vec, eval_env, watch)
        evaluator = evaluate_every(train.eval_interval, score) if train.eval_interval else None

        with StopOnSignal() as signals:
            ours: list[Callback] = [signals, stop_at_target(train)]
            if ranks.rank == 0:
                note_odd_ranges(trainer.plan.spaces)
                ours.append(RangeUse(trainer))
            recorder = None
            if out is not False and ranks.rank == 0:
                recorder = stack.enter_context(
                    recording(trainer, recorded, start, out, resume, trackers)
                )
                ours.append(recorder)
            try:
                save = recorder.finish if recorder else None
                end = loop.run(trainer.iterate, start, [*ours, *callbacks], evaluator, ranks, save)
            except EnvError:
                if signals.received is None:
                    raise
                end = signals.latest or start  # a job scheduler's signal ends the workers too
                ranks = ALONE  # and perhaps the other ranks
            if recorder:
                recorder.finish(end)
            ranks.gather(None)  # no rank may go on to read the checkpoint before it is there

        policy, final = end.policy(), end.eval_return
        if final is None and train.eval_episodes and signals.received is None:
            if watch and not end.episodes:
                note(
                    "no episode ended in training. If none ever does, the evaluation is long: give "
                    "the env a time limit, or set train.eval_episodes to 0"
                )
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
        learner=recorded.train.learner,
        device=recorded.train.device,
        steps=end.steps,
        seconds=end.seconds,
        eval_return=final,
        target_return=config.info.target_return,
        policy=policy,
        rollouts=trainer.plan.rollouts,
        algo=train.algo,
        gradient_steps=trainer.algorithm.gradient_steps,
    )
    if signals.received is not None:
        raise Interrupted(result, signals.received)
    return result


def build_trainer(
    engine: Engine,
    config: Config,
    module: Any = None,
    ranks: Ranks = ALONE,
    resume: Resume | None = None,
) -> tuple[Trainer, Config]:
    """A trainer that is ready for its first iteration, and the settings to record for its run."""
    seed = resume.seed(config, ranks) if resume else config.train.seed
    if resume and resume.saved.model.spaces.has_action_masks and engine.optional_masks:
        engine.optional_masks.use()
    warn_of_normalizer(engine)
    start_envs(engine, seed, ranks)
    saved = frame_of(resume.saved.model.spaces) if resume else None
    plan = plan_run(config, engine, module, ranks, seed, saved)
    recorded = as_run(config, engine, plan)
    if resume:
        resume.check(recorded, engine)
    trainer = Trainer(plan, engine, is_resumed=resume is not None)
    if resume:
        resume.restore(trainer)
    device, threads = plan.device.partition(":")[0], trainer.algorithm.threads
    train = replace(config.train, learner=plan.learner, device=device, threads=threads)
    return trainer, replace(recorded, train=train)


def _seeded_by_creators(before: dict[str, Any], engine: Engine) -> list[str]:
    """The global generators that building the envs has seeded. Notes any that it only drew from."""
    seeded = global_random.seeded_since(before)
    if drawn := [name for name in global_random.moved_since(before) if name not in seeded]:
        note(
            f"{engine.name} draws from the global generator of {drawn[0]} as it is built. The "
            "envs repeat only if your script seeds that generator"
        )
    return seeded


def _open(
    stack: contextlib.ExitStack,
    source: EnvSource,
    config: Config,
    make_args: Mapping[str, Any],
    module: Any,
    ranks: Ranks,
) -> tuple[Engine, VecOptions]:
    """This rank's share of the run's envs, which `stack` closes."""
    settings = {"copy": False, **config.vec.make_arguments, **config.policy.make_arguments}
    device = torch_device(config, module, ranks)  # it refuses what no learner can do
    recipe, vec = sort_arguments(source, {**settings, "env_kwargs": config.env, **make_args})
    rollouts = wanted_rollouts(config, module, ranks)
    vec = replace(vec, planned_steps=config.train.total_timesteps, rollouts=rollouts)
    if source.is_ocean and not is_on_ray(vec):
        vec = replace(vec, device=ocean_device(config, device))
    if ranks.size > 1:
        size = vec.batch_size and ranks.share(vec.batch_size, "vec.batch_size")
        vec = replace(
            vec, num_envs=ranks.share(config.vec.num_envs, "vec.num_envs"), batch_size=size
        )
        if isinstance(recipe.kwargs, list | tuple):
            recipe = replace(recipe, kwargs=ranks.own(recipe.kwargs))
        if source.is_list:
            recipe = replace(recipe, source=replace(source, creators=ranks.own(source.creators)))
    return engine_of(stack.enter_context(open_envs(recipe, vec))), vec
