"""One run, from an env and resolved settings to a trained, saved and evaluated policy."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from puffer.config.settings import Config
from puffer.core import global_random
from puffer.core.engine import Engine
from puffer.core.vec_env import VecEnv, engine_of
from puffer.errors import EnvError
from puffer.policy.policy import of_team
from puffer.reporting.curves import Curves
from puffer.reporting.trackers import Tracker
from puffer.runs import run_folder
from puffer.runs.progress import Callback, Progress
from puffer.training import loop, saved_env
from puffer.training.action_ranges import RangeUse, note_odd_ranges
from puffer.training.building import build_trainer
from puffer.training.callbacks import StopOnSignal, evaluate_every, stop_at_target
from puffer.training.fine_tuning import Init
from puffer.training.opening import open_for_training
from puffer.training.recorder import recording
from puffer.training.result import Run
from puffer.training.resuming import Resume
from puffer.training.scorer import scorer
from puffer.training.scoring import Watch
from puffer.training.teams import TeamTrainer, without_self_play
from puffer.training.trainer import Trainer
from puffer.util.extras import require_extra
from puffer.util.ranks import ALONE, Ranks
from puffer.util.text import note
from puffer.vector.creators import locate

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
    init: Init | None = None,
    extra_loss: Any = None,
    trackers: Sequence[Tracker] = (),
    watch: Watch | None = None,
    ranks: Ranks = ALONE,
) -> Run:
    """Train on a vector env, or on whatever `make` takes. `out=False` writes nothing.

    `watch` is told how far each evaluation is.
    """
    config = without_self_play(config)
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
            engine, vec = open_for_training(stack, source, config, arguments, module, ranks)
            if before:
                set_by_creators = _seeded_by_creators(before, engine)
            if resume:
                given = [*engine.recipe.record().unrecorded, *(f"env.{key}" for key in config.env)]
                if source.is_ocean:
                    saved_env.require_data(resume.saved, source.name, given)
                saved_env.note_unrecorded(resume.saved, given)
        # Envs are built from the script's streams, so that its seed gives the same ones each time.
        building: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if not engine.recipe.source.is_ocean:
            scripts = stack.enter_context(global_random.seeded(seed, but=set_by_creators))
            building = global_random.switched_to(scripts) if scripts else building
        trainer, recorded = build_trainer(engine, config, module, ranks, resume, init, extra_loss)
        stack.callback(trainer.close)
        train, start = config.train, _start(trainer, recorded, resume)
        with building:
            score = scorer(stack, recorded, engine, vec, eval_env, watch)
        evaluator = evaluate_every(train.eval_interval, score) if train.eval_interval else None

        with StopOnSignal() as signals:
            ours: list[Callback] = [signals, stop_at_target(train)]
            for member in trainer.members.values() if ranks.rank == 0 else ():
                note_odd_ranges(member.plan.spaces)
                ours.append(RangeUse(member))
            ours.append(curves := Curves())
            recorder = None
            if out is not False and ranks.rank == 0:
                recorder = stack.enter_context(
                    recording(
                        trainer,
                        recorded,
                        start,
                        out,
                        resume,
                        trackers,
                        init.label if init else None,
                    )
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

        policy = end.policy()
        if end.eval_return is None and train.eval_episodes and signals.received is None:
            if watch and not end.episodes:
                note(
                    "no episode ended in training. If none ever does, the evaluation is long: give "
                    "the env a time limit, or set train.eval_episodes to 0"
                )
            try:
                end = loop.evaluated(end, score(policy))
            except BaseException:
                if recorder:
                    note(f"the evaluation did not finish; the run is saved in {recorder.folder}")
                raise
        if recorder and signals.received is None:
            recorder.conclude(end, end.eval_return)
    result = Run(
        folder=recorder.folder if recorder else None,
        checkpoint=recorder.folder / run_folder.CHECKPOINT if recorder else None,
        learner=recorded.train.learner,
        device=recorded.train.device,
        steps=end.steps,
        seconds=end.seconds,
        eval_return=end.eval_return,
        target_return=config.info.target_return,
        policy=policy,
        rollouts=trainer.plan.rollouts,
        algo=train.algo,
        gradient_steps=sum(one.algorithm.gradient_steps for one in trainer.members.values()),
        _curves=curves,
    )
    teams = {
        name: replace(
            result,
            steps=own.steps,
            eval_return=own.eval_return,
            policy=of_team(policy, name),
            gradient_steps=trainer.members[name].algorithm.gradient_steps,
        )
        for name, own in end.teams.items()
    }
    result = replace(result, teams=teams)
    if signals.received is not None:
        raise Interrupted(result, signals.received)
    return result


def _start(trainer: Trainer | TeamTrainer, config: Config, resume: Resume | None) -> Progress:
    def of(team: str) -> Progress:
        return Progress(
            config.train.total_timesteps,
            lambda: of_team(trainer.policy(config.policy), team or None),
            **resume.progress(team) if resume else {},
        )

    return replace(of(""), teams={name: of(name) for name in trainer.members if name})


def _seeded_by_creators(before: dict[str, Any], engine: Engine) -> list[str]:
    """The global generators that building the envs has seeded. Notes any that it only drew from."""
    seeded = global_random.seeded_since(before)
    if drawn := [name for name in global_random.moved_since(before) if name not in seeded]:
        note(
            f"{engine.name} draws from the global generator of {drawn[0]} as it is built. The "
            "envs repeat only if your script seeds that generator"
        )
    return seeded
