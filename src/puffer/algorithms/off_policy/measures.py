"""What each algorithm reports. A loss is a mean over an update's samples, and NaN with none."""

from dataclasses import dataclass, field
from typing import Any

from puffer.algorithms.base import Rate


def _shown(label: str) -> Any:
    return field(default=float("nan"), metadata={"label": label})


@dataclass(frozen=True)
class DqnRates(Rate):
    """`epsilon` is the chance of a random action."""

    epsilon: float = _shown("epsilon")


@dataclass(frozen=True)
class DqnLosses:
    """The Huber loss of the temporal difference, and the value of the replayed actions."""

    q_loss: float = _shown("Q loss")
    q_value: float = _shown("Q value")


@dataclass(frozen=True)
class Td3Losses(DqnLosses):
    """Here `q_loss` is half of a critic's squared error."""

    actor_loss: float = _shown("actor loss")


@dataclass(frozen=True)
class SacLosses(Td3Losses):
    """`entropy` is that of actions scaled to lie between -1 and 1, in nats."""

    entropy: float = _shown("entropy")
    temperature: float = _shown("temperature")


LOSSES = {"dqn": DqnLosses, "ddpg": Td3Losses, "td3": Td3Losses, "sac": SacLosses}
