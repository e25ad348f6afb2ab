"""`puffer.train`: turns keywords into the settings of a run."""

import os
import signal
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from puffer.config.files import apply_file, starting_point
from puffer.config.ppo import PpoConfig
from puffer.config.settings import Config, home_of, key_name, refuse_other_algorithms
from puffer.config.teams import as_entries
from puffer.config.typos import intended
from puffer.core.vec_env import VecEnv, engine_of
from puffer.errors import InvalidType, InvalidValue
from puffer.policy.policy import Policy
from puffer.reporting import trackers
from puffer.reporting.display import Display
from puffer.reporting.notebook import NotebookDisplay, in_notebook
from puffer.runs.progress import Callback
from puffer.training import saved_env, session
from puffer.training.fine_tuning import Init
from puffer.training.result import Run
from puffer.training.resuming import Resume
from puffer.training.session import Out
from puffer.util.ranks import Ranks
from puffer.util.text import say
from puffer.vector.factory import ARGUMENTS


def train(
    env: Any = None,
    *,
    config: str | os.PathLike[str] | None = None,
    out: Out = None,
    resume: str | os.PathLike[str] | None = None,
    init: str | os.PathLike[str] | Run | Policy | None = None,
    policy: Any = None,
    extra_loss: Callable[[Any, Any], Any] | None = None,
    teams: Mapping[str, str | Iterable[str]] | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    eval_env: Any = None,
    dashboard: bool | None = None,
    tensorboard: bool = False,
    wandb: bool | str = False,
    **settings: Any,
) -> Run:
    """Train a policy, save it and evaluate it.

    Ctrl-C and SIGTERM first save the run, and then have their usual effect.

    Args:
        env: A vector env, or whatever `puffer.make` takes. A resumed run knows its Ocean env or
            Gymnasium id.
        config: A file of settings, applied over the env's tuned ones.
        out: The run's folder. By default a new one under runs/; False writes nothing.
        resume: A run's folder, a checkpoint or "latest", to continue from with its settings.
        init: A run, a checkpoint or a policy. The new run starts from its network and weights.
        policy: [policy] settings, such as {"hidden_size": 128}; or a `torch.nn.Module` of your
            own, or a callable that makes one, as docs/policies.md describes.
        extra_loss: A function or a module of (module, batch), whose result is added to the loss of
            PPO or A2C, as docs/extending.md describes. It needs torch.
        teams: For each team's name, a pattern of its agents' names. Each gets its own policy.
        callbacks: Each is given a `Progress` after every update, and may return True to stop.
        eval_env: A vector env, or whatever `puffer.make` takes, to evaluate on instead of `env`.
        dashboard: Show progress, as the command does. By default only in a notebook, as a bar.
        tensorboard: Also log to tensorboard/ in the run's folder.
        wandb: Also log to Weights & Biases: True, or a project's name.
        settings: The hyperparameters in docs/settings.md, such as `algo`, `seed` and
            `learning_rate`, and the arguments of `puffer.make`. They override the file.

    Returns:
        A record of the run, with its `policy`, `folder`, `checkpoint` and `eval_return`.
    """
    if not isinstance(config, str | os.PathLike | None):
        raise InvalidType(
            f"config must be a file's path, not {config!r}; give settings as keywords"
        )
    if out is not False and not isinstance(out, str | os.PathLike | None):
        raise InvalidType(f"out must be a folder's path, None or False, not {out!r}")
    if isinstance(policy, Policy):
        raise InvalidType("to train a policy further, pass it as init=, or its run as resume=")
    if init is not None and resume is not None:
        raise InvalidValue("init starts a new run, so it does not go with resume")
    start = None if resume is None else Resume.of(resume)
    first = None if init is None else Init.of(init)
    if teams is not None:
        settings["teams"] = as_entries(teams) if isinstance(teams, Mapping) else teams
    if env is None:
        if start is None:
            raise InvalidType("train needs an env, or a run to resume")
        env = saved_env.trusted_name(start.saved, "pass the env to train as well")
    env = os.fspath(env) if isinstance(env, os.PathLike) else env
    name = engine_of(env).name if isinstance(env, VecEnv) else env if isinstance(env, str) else None
    resolved = (
        start.config(env)
        if start
        else starting_point(name, settings, config, first.algo if first else None)
    )
    resolved = first.under(resolved) if first else resolved
    policy, module = (policy, None) if isinstance(policy, Mapping) else (None, policy)
    layer, make_args = _sort_keywords(settings, resolved)
    if config is not None:
        resolved = apply_file(resolved, config, name, {**(policy or {}), **layer["policy"]})
    seeing = [
        key for key in resolved.policy.make_arguments if key in {*layer["policy"], *(policy or ())}
    ]
    making = [key for key in layer["vec"] if key_name(key) != "rollouts"]
    if isinstance(env, VecEnv) and (given := [*making, *layer["env"], *seeing, *make_args]):
        raise InvalidType(f"{', '.join(given)} cannot apply to a vector env that is already made")
    if isinstance(env, list | tuple):
        layer["vec"].setdefault("num_envs", len(env))
    resolved = resolved.updated({"policy": policy or {}}).updated(layer)
    if extra_loss is not None:
        resolved = _for_extra_loss(
            resolved, extra_loss, may_switch=start is not None and "learner" not in settings
        )
    callbacks = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for callback in callbacks:
        if not callable(callback):
            raise InvalidType(f"a callback must be callable, not {callback!r}")

    extra = trackers.chosen(tensorboard, wandb)
    if extra and out is False:
        raise InvalidValue(
            "tensorboard and wandb write to the run's folder, so out cannot be False"
        )

    try:
        kind = NotebookDisplay if in_notebook() else Display
        dashboard = in_notebook() if dashboard is None else dashboard
        with kind(name or "training") as display:
            callbacks += [display] if dashboard else []
            return session.run(
                env,
                resolved,
                out,
                callbacks,
                make_args,
                resume=start,
                eval_env=eval_env,
                module=module,
                init=first,
                extra_loss=extra_loss,
                trackers=extra,
                watch=display.evaluating if dashboard else None,
                ranks=Ranks.current(),
            )
    except session.Interrupted as interrupted:
        run, number = interrupted.run, interrupted.signal
    if run.folder:
        say(f"interrupted; continue with resume={str(run.folder)!r}")
    signal.raise_signal(number)
    return run  # the caller has a handler of its own


def _for_extra_loss(config: Config, extra_loss: Any, may_switch: bool) -> Config:
    """`may_switch` says that the learner was chosen for the run, and not by the user."""
    if not callable(extra_loss) or isinstance(extra_loss, type):
        raise InvalidType(f"extra_loss must be a function or a module, not {extra_loss!r}")
    if not isinstance(config.train, PpoConfig):
        raise InvalidValue(f"extra_loss is for ppo and a2c, not {config.train.algo}")
    if config.train.learner == "native" and not may_switch:
        raise InvalidValue(
            'extra_loss needs torch, and not the native learner; use learner="torch"'
        )
    return config.updated({"train": {"learner": "torch"}})


def _sort_keywords(
    keywords: Mapping[str, Any], config: Config
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Keywords as a layer of settings, and the arguments of `make` that no setting can hold."""
    layer: dict[str, dict[str, Any]] = {section: {} for section in (*config.fields, "env")}
    make_args = {}
    homes = {key: section for section, fields in config.fields.items() for key in fields}
    for key, value in keywords.items():
        if key == "env_kwargs" and isinstance(value, Mapping | None):
            layer["env"] = dict(value or {})
        elif key_name(key) in homes and not (key == "backend" and isinstance(value, type)):
            layer[homes[key_name(key)]][key] = value
        elif key in ARGUMENTS:
            make_args[key] = value
        else:
            refuse_other_algorithms(key, config)
            home = home_of(key, fields=config.fields)
            meant = intended((home or key).rpartition(".")[2], [*homes, *ARGUMENTS])
            hint = "see docs/settings.md, and give the env's own parameters in env_kwargs"
            if meant:
                hint = f"did you mean {meant}?"
            raise InvalidType(f"train has no setting {key!r}; {hint}")
    return layer, make_args
