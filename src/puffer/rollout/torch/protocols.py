"""What a torch collector asks of an algorithm: a behaviour that acts, and a buffer that stores.

On a GPU these calls are captured in CUDA graphs, so they must read no value back to the host, and
keep their results in tensors that never move. Their arguments are overwritten by the next step.
"""

from enum import Enum, auto
from typing import NamedTuple, Protocol

from torch import Tensor

Extras = dict[str, Tensor]  # what a behaviour hands on to its buffer, with an entry for each row


class Rows(NamedTuple):
    """The rows of one call. It concerns only those in `mask`; the others may hold anything.

    In a rollout of n steps, each row fills up to n slots, from 1. Slot 0 has the results of an
    action from the last rollout, if they came after it had ended.
    """

    slot: int | Tensor  # for all of the rows, or for each
    ids: slice | Tensor  # which of the engine's rows they are
    mask: Tensor  # bool

    @property
    def place(self) -> tuple[int | Tensor, slice | Tensor]:
        """Their index in an array of [slots][rows]."""
        return self.slot, self.ids


class Ending(Enum):
    """How a transition ends, unless it is by its agent's next action."""

    TERMINATED = auto()  # nothing follows the observation, even if it was also truncated
    TRUNCATED = auto()  # the episode is over, but might have gone on from the observation
    CUT = auto()  # the rollout is over, and the agent will act on the observation in the next
    LOST = auto()  # the step was lost with a worker: the episode is over, with no observation


class Behaviour(Protocol):
    """The policy that plays a rollout. It owns each row's memory and noise."""

    def act(self, rows: Rows, obs: Tensor, legal: Tensor | None) -> tuple[Tensor, Extras]:
        """An action for each row, as the env takes it. `legal` holds the action masks."""

    def reset(self, rows: Rows) -> None:
        """Forget these rows' episodes, which have ended. The buffer has already closed them."""


class Buffer(Protocol):
    """Is told of each transition, with observations as the env gave them.

    A transition opens when an agent acts. It takes that row's rewards until the next `open` or
    `close`, which may be in a later rollout. Those calls may also name a row with none open.
    """

    def open(self, rows: Rows, obs: Tensor, actions: Tensor, extras: Extras) -> None:
        """Start these rows' transitions. `obs` also ends those that they had open."""

    def reward(self, rows: Rows, rewards: Tensor) -> None:
        """Add a step's rewards. They count on every row, so the mask is all true."""

    def close(self, rows: Rows, next_obs: Tensor, ending: Ending) -> None:
        """End these rows' transitions, after the rewards of their last step."""
