"""Chooses a run's network, learner and device. torch is imported only if the run needs it."""

from dataclasses import replace
from typing import Any

from puffer.base import VecEnv
from puffer.ocean import catalog
from puffer.training.learning import self_play
from puffer.training.learning.learner import Learner
from puffer.training.learning.ranks import Ranks
from puffer.training.native import NativeLearner
from puffer.training.policies.architecture import encoder_for, missing_module
from puffer.training.policies.spaces import PolicySpaces
from puffer.training.settings.config import Config
from puffer.training.settings.config_files import tuned
from puffer.training.support.extras import require_extra


def env_arguments(env: Any, config: Config, module: Any) -> dict[str, Any]:
    """The arguments of `make` that put an Ocean env on the learner's GPU."""
    on_gpu = _torch_device(config, module) == "cuda"
    on_gpu &= config.policy.frame_stack == 1  # frames are stacked on the host
    on_gpu &= not config.train.has_opponents  # which also play there
    return {"device": "cuda"} if on_gpu and catalog.locate(env) else {}


def settled(envs: VecEnv, config: Config, module: Any) -> Config:
    """`config` with the encoder for `envs`, or for the user's `module`."""
    policy, encoder = config.policy, config.policy.encoder
    if module is not None:  # it takes the place of the whole network, tuned core and all
        if policy.core not in ("none", tuned(envs.name).policy.core):
            raise ValueError("policy.core does not apply to a module of your own; see state_size")
        return replace(config, policy=replace(policy, encoder="custom", core="none"))
    if encoder == "custom":
        raise missing_module()
    if encoder == "auto":
        encoder = "flat" if config.train.learner == "native" else encoder_for(PolicySpaces.of(envs))
    return replace(config, policy=replace(policy, encoder=encoder))


def learner(envs: VecEnv, config: Config, module: Any = None) -> Learner:
    """A learner for settled settings."""
    return self_play.learner_for(envs, config, lambda seen: _ppo(seen, config, module))


def _ppo(envs: VecEnv, config: Config, module: Any) -> Learner:
    envs_device = getattr(envs, "_device", None)
    if envs_device is None:
        device = _torch_device(config, module)
    elif config.train.learner == "native" or config.train.device == "cpu":
        raise ValueError("these envs are on a GPU, so they need learner=torch and device=cuda")
    else:
        device = envs_device
    if device is None:
        return NativeLearner(envs, config)
    from puffer.training.torch_learner.learner import TorchLearner

    return TorchLearner(envs, config, device, module)


def _torch_device(config: Config, module: Any) -> str | None:
    """Where the torch learner is to run, or None if the native one is."""
    train, reason = config.train, _beyond_native(config, module)
    if train.learner == "native" and reason:
        raise ValueError(f"the native learner does not cover {reason}; use learner=torch")
    if train.learner != "torch" and not reason:
        return None
    require_extra("torch", "torch")
    from puffer.training.torch_learner import gpu

    absence = "it was not asked for" if train.device == "cpu" else gpu.why_absent()
    if absence and train.device == "cuda":
        raise ValueError(f"device=cuda needs a GPU, but {absence}")
    return "cpu" if absence else "cuda"


def _beyond_native(config: Config, module: Any) -> str | None:
    """Something asked for that only the torch learner can do."""
    train, policy = config.train, config.policy
    if Ranks.current().size > 1:
        return "several ranks"
    if module is not None:
        return "a module of your own"
    for name, value, native in [
        ("device", train.device, ("auto", "cpu")),
        ("policy.core", policy.core, ("none",)),
        ("policy.encoder", policy.encoder, ("auto", "flat", "custom")),
        ("train.precision", train.precision, ("float32",)),
    ]:
        if value not in native:
            return f"{name}={value}"
    return None
