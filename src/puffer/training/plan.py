"""Chooses a run's network, learner, device and rollouts. torch is imported only if needed."""

from dataclasses import replace
from typing import Any

from puffer.algorithms import ALGORITHMS
from puffer.algorithms.base import Plan
from puffer.algorithms.off_policy.fit import require_fit
from puffer.config.files import tuned
from puffer.config.off_policy import OffPolicyConfig
from puffer.config.settings import Config, PolicyConfig
from puffer.core.engine import Engine
from puffer.core.wrapper import Wrapper
from puffer.errors import InvalidValue
from puffer.ocean.cuda import packages
from puffer.policy.architecture import encoder_for, missing_module
from puffer.policy.net_spec import NetSpec
from puffer.policy.spaces import PolicySpaces
from puffer.policy.stacking import stacked_spaces
from puffer.util.extras import require_extra
from puffer.util.ranks import Ranks
from puffer.util.text import note


def ocean_device(config: Config, learners_device: str | None) -> str | None:
    """The `device` for an Ocean env: the learner's GPU, if the run can keep the envs there."""
    on_gpu = learners_device == "cuda"
    on_gpu &= config.policy.frame_stack == 1  # frames are stacked on the host
    on_gpu &= not config.train.has_opponents  # which also play there
    on_gpu &= not getattr(config.train, "teams", None)
    on_gpu &= not isinstance(config.train, OffPolicyConfig)  # and a replay buffer is kept there
    if on_gpu and config.train.device == "auto" and (reason := packages.why_unusable()):
        note(f"the envs stay on the CPU, and only the learner is on the GPU. {reason}")
        return None
    return "cuda" if on_gpu else None


def plan_run(
    config: Config,
    engine: Engine,
    module: Any,
    ranks: Ranks,
    seed: int,
    saved: PolicySpaces | None = None,
) -> Plan:
    """`engine` must have been reset, since only that shows whether a Python env has masks.

    A resumed run reads observations and scales actions as its `saved` spaces do.
    """
    spec = engine.batch.spec
    frame = PolicySpaces.of(spec)
    if engine.optional_masks and engine.optional_masks.from_method:
        frame = replace(frame, masks_from_method=True)
    if saved:
        frame = replace(frame, center=saved.center, radius=saved.radius, origins=saved.origins)
    spaces = stacked_spaces(frame, config.policy.frame_stack)
    if isinstance(config.train, OffPolicyConfig):
        require_fit(config.train, config.policy, spaces, engine, ranks)
    config = replace(config, policy=_network(config, spaces, module, engine.name))
    if spec.device is None:
        device = torch_device(config, module, ranks)
    elif config.train.learner == "native" or config.train.device == "cpu":
        raise InvalidValue("these envs are on a GPU, so they need learner=torch and device=cuda")
    else:
        device = str(spec.device)
    net, learner = NetSpec.of(spaces, config), "torch" if device else "native"
    train = replace(config.train, seed=seed)
    rollouts = _rollouts(config, engine, learner)
    return Plan(train, spaces, net, module, learner, device or "cpu", ranks, rollouts)


def wanted_rollouts(config: Config, module: Any, ranks: Ranks) -> str:
    """`vec.rollouts`, but "central" where it is already known that nothing else will do."""
    is_native = config.train.learner != "torch" and not _beyond_native(config, module, ranks)
    is_native &= not isinstance(config.train, OffPolicyConfig) and config.policy.core == "none"
    is_native &= not getattr(config.train, "teams", None)
    return "central" if config.vec.rollouts == "auto" and not is_native else config.vec.rollouts


def as_run(config: Config, engine: Engine, plan: Plan) -> Config:
    """`config` with the choices that were made for it, as a run's folder records them."""
    recipe, core = engine.recipe, plan.net.stacks[0].core
    return replace(config, env=recipe.record().parameters).updated(
        {
            "policy": {
                "encoder": plan.net.encoder,
                "core": core.kind if core else "none",
                "preprocess": recipe.preprocess,
                "drop": recipe.options.drop,
            },
            "vec": {
                "num_envs": engine.num_envs * plan.ranks.size,
                "max_agents": recipe.options.max_agents,
            },
        }
    )


def _rollouts(config: Config, engine: Engine, learner: str) -> str:
    """Where they are played. It also refuses an overlap that cannot be had."""
    obstacle = None
    if isinstance(config.train, OffPolicyConfig):
        obstacle = f"ppo or a2c, as {config.train.algo} changes its policy between steps"
    elif learner != "native":
        obstacle = "the native learner, and this run has the torch one"
    elif config.policy.core != "none":
        obstacle = "a policy with no core, whose memory would have to travel"
    elif engine.batch_size < engine.num_envs:
        obstacle = "every env at once; leave out batch_size"
    if obstacle and getattr(config.train, "overlap", False):
        raise InvalidValue(f"train.overlap needs {obstacle}")
    if not obstacle and isinstance(engine, Wrapper):
        obstacle = "envs with no batch-level wrapper, which must see all their rows"
    elif not obstacle and not engine.rollout_workers:
        obstacle = "envs on workers or on Ray, and these are stepped in this process"
    if obstacle and config.vec.rollouts == "local":
        raise InvalidValue(f"vec.rollouts=local needs {obstacle}")
    return "central" if obstacle or config.vec.rollouts == "central" else "local"


def _network(config: Config, spaces: PolicySpaces, module: Any, env_name: str) -> PolicyConfig:
    """The [policy] settings, with the encoder for `spaces` or for the user's `module`."""
    policy, encoder = config.policy, config.policy.encoder
    if module is not None:  # it takes the place of the whole network, tuned core and all
        if policy.core not in ("none", tuned(env_name).policy.core):
            raise InvalidValue("policy.core does not apply to a module of your own; see state_size")
        return replace(policy, encoder="custom", core="none")
    if encoder == "custom":
        raise missing_module()
    if encoder == "auto":
        encoder = "flat" if config.train.learner == "native" else encoder_for(spaces)
    return replace(policy, encoder=encoder)


def torch_device(config: Config, module: Any, ranks: Ranks) -> str | None:
    """Where the torch learner is to run, or None if the native one is."""
    train, reason = config.train, _beyond_native(config, module, ranks)
    if train.learner == "native" and reason:
        raise InvalidValue(f"the native learner does not cover {reason}; use learner=torch")
    if train.learner != "torch" and not reason:
        return None
    require_extra("torch", "torch")
    from puffer.rollout.torch import gpu

    absence = "it was not asked for" if train.device == "cpu" else gpu.why_absent()
    if absence and train.device == "cuda":
        raise InvalidValue(f"device=cuda needs a GPU, but {absence}")
    return "cpu" if absence else "cuda"


def _beyond_native(config: Config, module: Any, ranks: Ranks) -> str | None:
    """Something asked for that only the torch learner can do."""
    train, policy = config.train, config.policy
    if "native" not in ALGORITHMS[train.algo]:
        return train.algo
    if ranks.size > 1:
        return "several ranks"
    if module is not None:
        return "a module of your own"
    for name, value, native in [
        ("device", train.device, ("auto", "cpu")),
        ("policy.core", policy.core, ("none", "mingru")),
        ("policy.encoder", policy.encoder, ("auto", "flat", "custom")),
        ("train.precision", getattr(train, "precision", "float32"), ("float32",)),
        ("train.torch_compile", getattr(train, "torch_compile", False), (False,)),
    ]:
        if value not in native:
            return f"{name}={value}"
    return None
