"""What the collectors share. A collector plays rollouts into a buffer, and knows no loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from puffer.core.engine import Engine
from puffer.errors import EnvError
from puffer.rollout.env_stats import EnvStats


@dataclass(frozen=True)
class RolloutStats:
    """Totals over one rollout."""

    steps: int  # agent steps
    episodes: int  # that ended
    returns: float
    lengths: float
    env_seconds: float | None = field(default=None, compare=False)  # in the envs, if known
    infos: Mapping[str, float] = field(default_factory=dict)  # means of the envs' numeric infos


class Collector:
    """It takes over an engine just after `async_reset`. `ready` has the rows that await actions."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.ready = engine, engine.recv()
        self._env_stats = EnvStats(engine)

    def collect(self, behaviour: Any, buffer: Any, steps: int) -> RolloutStats:
        """Take `steps` steps of each env with `behaviour`'s actions, and tell `buffer` of them.

        What a behaviour and a buffer look like depends on where the learner keeps its arrays.
        """
        raise NotImplementedError

    def _step(self, actions: Any) -> None:
        """Answer `ready`, and wait for the next rows."""
        self.ready = self._env_stats.step(actions)


def not_finite(engine: Engine, what: str, row: int) -> EnvError:
    agents = engine.batch.spec.agents
    env, agent = divmod(row, agents)
    who = f"env {env}" if agents == 1 else f"env {env}, agent {agent},"
    return EnvError(f"{engine.name} {who} returned a NaN or infinite {what}")
