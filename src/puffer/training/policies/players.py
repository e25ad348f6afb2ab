"""Players that do not learn, and the rows of a two-player game that each one plays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from puffer.base import VecEnv
from puffer.batch import Batch
from puffer.training.policies.policy import Policy
from puffer.training.policies.spaces import PolicySpaces
from puffer.training.settings.config import PolicyConfig

NOBODY = -1


class RandomPlayer(Policy):
    """Uniform over the legal choices. A continuous action is a wide Gaussian, clipped."""

    def __init__(self, spaces: PolicySpaces) -> None:
        super().__init__(spaces, PolicyConfig(), {"log_std": np.zeros(len(spaces.low))}, None)

    def act(self, obs: Any, *, action_masks: Any = None, **unused: Any) -> np.ndarray:
        outputs = np.zeros((len(obs), self._spaces.action_outputs), np.float32)
        return self._choose(outputs, action_masks, deterministic=False)


class FunctionPlayer(Policy):
    """A user's function from (observations, action masks) to actions."""

    def __init__(self, spaces: PolicySpaces, function: Callable[[Any, Any], Any]) -> None:
        super().__init__(spaces, PolicyConfig(), {}, None)
        self._function = function

    def act(self, obs: Any, *, action_masks: Any = None, **unused: Any) -> np.ndarray:
        actions = np.asarray(self._function(obs, action_masks))
        shape = (len(obs), *self._spaces.action_shape)
        if actions.shape != shape or actions.dtype.kind not in "iuf":
            raise ValueError(
                f"the opponent must return numbers of shape {shape}, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        return actions


def as_player(opponent: Any, envs: VecEnv) -> Policy:
    """The player for a policy, a function, or else random play."""
    require_two_players(envs, "an opponent")
    if isinstance(opponent, Policy):
        opponent._spaces.require_match(envs)
        return opponent
    if callable(opponent):
        return FunctionPlayer(PolicySpaces.of(envs), opponent)
    if not isinstance(opponent, str):
        raise TypeError(
            f'opponent must be "random", a policy, a checkpoint or a function, not {opponent!r}'
        )
    return RandomPlayer(PolicySpaces.of(envs))


def require_two_players(envs: VecEnv, what: str) -> None:
    if envs.agents_per_env != 2:
        raise ValueError(
            f"{what} needs two agents an env, but {envs.name} has {envs.agents_per_env}"
        )


def home_rows(members: np.ndarray, games: np.ndarray) -> np.ndarray:
    """The row of the policy under study in each env, after `games` games there. Sides alternate."""
    return 2 * members + (members + games) % 2


def act_on(
    player: Policy, batch: Batch, rows: np.ndarray, memory: np.ndarray, deterministic: bool
) -> np.ndarray:
    """The actions for some of a batch's rows. `memory`, a state for each row, is updated."""
    state = memory[rows]
    actions = player.act(
        batch.observations[rows],
        action_masks=None if batch.action_masks is None else batch.action_masks[rows],
        state=state,
        deterministic=deterministic,
    )
    memory[rows] = state
    return actions


class Cast:
    """`owners` gives each row an index into `players`, or NOBODY.

    Players that are added later share the last of the `memories`.
    """

    def __init__(self, envs: VecEnv, players: Sequence[Policy]) -> None:
        if not isinstance(envs.observations, np.ndarray):
            raise ValueError("opponents play on the CPU; make the envs without `device`")
        self.players = list(players)
        self.owners = np.full(envs.num_agents, NOBODY)
        self.memories = [player.initial_state(envs.num_agents) for player in players]
        self._batch = envs._batch

    def seed(self, *key: int) -> None:
        seeds = np.random.SeedSequence(key).generate_state(len(self.players), np.uint64)
        for player, seed in zip(self.players, seeds, strict=True):
            player.seed(seed)

    def forget(self, rows: np.ndarray) -> None:
        """Clear the memory of those of `rows` whose episode has just ended."""
        for memory in self.memories:
            if memory.size:
                memory[rows[self._batch.terminals[rows] | self._batch.truncations[rows]]] = 0

    def act(self, rows: np.ndarray, actions: np.ndarray, deterministic: bool = False) -> None:
        """Fill in `actions`, which has an entry for each of `rows`, where a player is to move."""
        batch = self._batch
        owners = np.where(batch.masks[rows], self.owners[rows], NOBODY)
        for index, player in enumerate(self.players):
            places = (owners == index).nonzero()[0]
            if len(places):
                memory = self.memories[min(index, len(self.memories) - 1)]
                actions[places] = act_on(player, batch, rows[places], memory, deterministic)
