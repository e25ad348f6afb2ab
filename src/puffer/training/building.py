"""Builds a run's trainer: afresh, from a checkpoint, or from another run's policy."""

from dataclasses import replace
from typing import Any

from puffer.config.settings import Config
from puffer.config.teams import patterns_by_team
from puffer.core.engine import Engine
from puffer.policy.model import Model
from puffer.policy.stacking import frame_of
from puffer.training.env_wrappers import warn_of_normalizer
from puffer.training.fine_tuning import Init
from puffer.training.plan import as_run, plan_run
from puffer.training.resuming import Resume
from puffer.training.teams import TeamTrainer, check_teams
from puffer.training.trainer import Trainer, start_envs
from puffer.util.ranks import ALONE, Ranks


def build_trainer(
    engine: Engine,
    config: Config,
    module: Any = None,
    ranks: Ranks = ALONE,
    resume: Resume | None = None,
    init: Init | None = None,
    extra_loss: Any = None,
) -> tuple[Any, Config]:
    """A trainer that is ready for its first iteration, and the settings to record for its run."""
    seed = resume.seed(config, ranks) if resume else config.train.seed
    teams, saved = [*patterns_by_team(config.train)], dict[str, Model]()
    if resume:
        resume.check_teams(config)
        saved = resume.saved.models
    elif init:
        saved = {team: init.model_for(team) for team in teams or [""]}
    if any(model.spaces.has_action_masks for model in saved.values()) and engine.optional_masks:
        engine.optional_masks.use()
    warn_of_normalizer(engine)
    start_envs(engine, seed, ranks)

    def build(team: str, view: Engine) -> Trainer:
        own, spaces = config, None
        if model := saved.get(team):
            spaces = frame_of(model.spaces)
            if team:  # each has the encoder that suits its own observations
                own = config.updated({"policy": {"encoder": model.net.encoder}})
        if init:
            init.check(config, view, team)
        own_seed = (seed + (teams.index(team) << 56 if team else 0)) % 2**63
        plan = replace(plan_run(own, view, module, ranks, own_seed, spaces), extra_loss=extra_loss)
        if resume:
            resume.check(as_run(own, engine, plan), view, team)
        member = Trainer(plan, view, has_origins=model is not None, may_restart=not team)
        if init:
            init.apply(member, team)
        return member

    trainer: Trainer | TeamTrainer
    if teams:
        check_teams(config, engine, ranks, module, extra_loss)
        trainer = TeamTrainer(config, engine, build, {k: v.spaces for k, v in saved.items()})
    else:
        trainer = build("", engine)
    if resume:
        resume.restore(trainer)
    members = trainer.members.values()
    # If only some teams need torch, all of them get it when the run resumes.
    plan = max((member.plan for member in members), key=lambda plan: plan.learner == "torch")
    threads = max(member.algorithm.threads for member in members)
    device = plan.device.partition(":")[0]
    train = replace(config.train, learner=plan.learner, device=device, threads=threads)
    return trainer, replace(as_run(config, engine, plan), train=train)
