"""How a learner has an engine's workers play whole rollouts. Neither knows the other's code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from puffer.core.tape import Tape

if TYPE_CHECKING:
    from puffer.core.engine import Engine


class Player(Protocol):
    """It lives in a worker, and records rollouts of that worker's envs."""

    def play(self, shared: Any, own: Any, tapes: list[Tape], done: list[int] | None) -> Any:
        """Fill the blank `tapes`, and return a report.

        If the envs have just replaced lost ones, `done` has the steps that each tape can leave out.
        """


@dataclass(frozen=True)
class Order:
    """One rollout. It must be possible to pickle all that it holds."""

    player: "Callable[[Engine], Player]"  # a worker keeps its player while this is the same object
    shared: Any  # for every player
    own: Sequence[Any]  # for each
    rooms: Sequence[Sequence[int]]  # for each, the bytes that each of its tapes may need


class Played(NamedTuple):
    """One worker's part of a rollout."""

    tapes: list[np.ndarray]  # their frames, which the next rollout overwrites
    report: Any


class RolloutWorkers(Protocol):
    @property
    def shares(self) -> list[range]:
        """Each worker's envs."""

    @property
    def threads(self) -> int:
        """How many a player may use."""

    def play(self, order: Order) -> list[Played]:
        """Afterwards the engine's batch shows the last step, and every env awaits an action."""
