"""Where a run stands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from puffer.policy.policy import Policy

RECENT_EPISODES = 100
_BEFORE_ANY: Any = None  # before the first update, which no callback sees


class Numbers(Protocol):
    """A dataclass of floats, whose fields the algorithm names."""

    def __getattr__(self, name: str) -> float: ...


@dataclass(frozen=True)
class Progress:
    """Where training stands after an update. Callbacks are given one.

    Attributes:
        total_steps: The steps that the run is to take.
        steps: The agent steps trained on so far.
        updates: The updates so far, each of one rollout.
        seconds: The time in rollouts and updates.
        learn_seconds: The part of `seconds` in updates.
        env_seconds: The part of `seconds` in the envs; None if the learner cannot tell.
        episodes: How many have ended.
        episode_return: A running mean over about the last 100 episodes; None until one ends.
        episode_length: The same of their lengths.
        eval_return: The mean return of the evaluation after this update, if there was one.
        rates: This update's scheduled settings, such as `learning_rate`.
        losses: This update's losses and other measures.
        infos: The latest mean of each number in the envs' infos, and of an Ocean env's metrics.
        teams: If the run has teams, each one's own progress. The others are then over all agents.
    """

    total_steps: int
    _policy: Callable[[], Policy] = field(repr=False)
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    learn_seconds: float = 0.0
    env_seconds: float | None = None
    episodes: int = 0
    episode_return: float | None = None
    episode_length: float | None = None
    eval_return: float | None = None
    rates: Numbers = _BEFORE_ANY
    losses: Numbers = _BEFORE_ANY
    infos: Mapping[str, float] = field(default_factory=dict)
    teams: Mapping[str, "Progress"] = field(default_factory=dict)

    @property
    def steps_per_second(self) -> float:
        """`steps` over `seconds`."""
        return self.steps / self.seconds if self.seconds else 0.0

    def policy(self) -> Policy:
        """A copy of the policy as it is at this call, which on a kept `Progress` may be later."""
        return self._policy()


Callback = Callable[[Progress], object]  # returns True to stop training
