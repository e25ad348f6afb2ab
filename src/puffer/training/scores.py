"""What `puffer.evaluate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The episodes that a policy played, in the order of their envs.

    Attributes:
        returns: Each episode's sum of rewards, undiscounted.
        lengths: How many actions the policy took in each.
        success_rate: Of the episodes whose last info has "is_success", the share where it is true.
            None if there are none.
        teams: If the policy is of teams, each one's own share of the episodes.
        metrics: The mean of each metric that an Ocean env reports, over the games that ended.
    """

    returns: np.ndarray
    lengths: np.ndarray
    success_rate: float | None = field(default=None, kw_only=True)
    teams: Mapping[str, "Evaluation"] = field(default_factory=dict, kw_only=True)
    metrics: Mapping[str, float] = field(default_factory=dict, kw_only=True)

    @property
    def episodes(self) -> int:
        """How many were played."""
        return len(self.returns)

    @property
    def mean_return(self) -> float:
        """The mean of `returns`."""
        return float(self.returns.mean())

    @property
    def std_return(self) -> float:
        """The standard deviation of `returns`, not the error of their mean."""
        return float(self.returns.std())

    def __repr__(self) -> str:
        return f"<return {self.mean_return:g} ± {self.std_return:g} over {self.episodes} episodes>"


@dataclass(frozen=True, eq=False, repr=False)
class Match(Evaluation):
    """The policy's side of each game against an opponent. The larger return wins.

    Attributes:
        opponent_returns: The other side's return in each game.
    """

    opponent_returns: np.ndarray

    @property
    def win_rate(self) -> float:
        """The share of games in which the policy's return was the larger."""
        return float((self.returns > self.opponent_returns).mean())

    @property
    def draw_rate(self) -> float:
        """The share of games in which the returns were equal."""
        return float((self.returns == self.opponent_returns).mean())

    @property
    def loss_rate(self) -> float:
        """The share of games in which the opponent's return was the larger."""
        return float((self.returns < self.opponent_returns).mean())

    def __repr__(self) -> str:
        return f"<{match_rates(self)} of {self.episodes} games>"


def match_rates(match: Match) -> str:
    return f"won {match.win_rate:.1%}, drew {match.draw_rate:.1%}, lost {match.loss_rate:.1%}"
