"""Refuses a run that an off-policy algorithm cannot do, and says what would."""

from puffer.config.off_policy import DqnConfig, OffPolicyConfig
from puffer.config.settings import PolicyConfig
from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.policy.spaces import HUGE_RANGE, PolicySpaces
from puffer.util.ranks import Ranks


def require_fit(
    train: OffPolicyConfig, policy: PolicyConfig, spaces: PolicySpaces, engine: Engine, ranks: Ranks
) -> None:
    _require_actions(train, spaces, engine.name)
    if policy.core != "none":
        raise no_memory(train, f"policy.core={policy.core}")
    for key in ("separate_value", "initial_log_std"):
        if getattr(policy, key) != getattr(PolicyConfig, key):
            raise InvalidValue(f"{train.algo} does not use policy.{key}; it is for ppo and a2c")
    if ranks.size > 1:
        raise InvalidValue(f"{train.algo} runs in one process; several ranks need ppo or a2c")
    if engine.batch.spec.device is not None:
        raise InvalidValue(
            f"{train.algo} keeps its replay buffer on the host; make the envs without device=cuda"
        )
    if getattr(train, "ent_coef", None) and getattr(train, "target_entropy", None) is not None:
        raise InvalidValue(
            "train.target_entropy tunes the temperature, so leave out train.ent_coef"
        )


def no_memory(train: OffPolicyConfig, what: str) -> InvalidValue:
    return InvalidValue(
        f"{train.algo} replays single transitions, so it cannot train {what}; use ppo or a2c, or "
        "policy.frame_stack"
    )


def _require_actions(train: OffPolicyConfig, spaces: PolicySpaces, env: str) -> None:
    widths = zip(spaces.low, spaces.high, spaces.radius, strict=True)
    is_bounded = all(high - low < HUGE_RANGE or radius != 1 for low, high, radius in widths)
    if len(spaces.choices) == 1 and not spaces.low:
        has, others = "a discrete action", ["dqn"]
    elif not spaces.choices and is_bounded:
        has, others = "continuous actions", ["sac", "td3", "ddpg"]
    elif not spaces.choices:
        has, others = "continuous actions without bounds", []
    else:
        has, others = "mixed actions" if spaces.low else "several discrete actions", []
    if train.algo not in others:
        needs = (
            "one discrete action" if isinstance(train, DqnConfig) else "bounded continuous actions"
        )
        choices = ", ".join([*others, "ppo"])
        raise InvalidValue(f"{train.algo} needs {needs}, but {env} has {has}; use {choices} or a2c")
