"""One env to look at, and the players that act in it."""

from collections.abc import Callable, Iterator

import numpy as np

from puffer.base import VecEnv
from puffer.errors import EnvError
from puffer.ocean import _picture
from puffer.ocean.env import OceanEnv
from puffer.ocean.trial import random_actions
from puffer.training.policies.players import act_on, as_player
from puffer.training.policies.policy import Policy

Player = Callable[[], np.ndarray]  # gives an action for each row of the env, as it is now

DEFAULT_FPS = 30.0
ENDING_SECONDS = 0.6  # for which the end of an episode stays in view


class Stage:
    """Steps a batch of one env, and takes its pictures."""

    def __init__(self, envs: VecEnv, seed: int | None) -> None:
        self.envs = envs
        envs.reset(seed=seed)
        if isinstance(envs, OceanEnv):
            playback = _picture.playback(envs._definition.library)
            if playback is None:
                raise ValueError(
                    f"{envs.name} has no picture; define ENV_HAS_DRAW and `draw` in it"
                )
            self.fps, self.keys = playback
        else:
            self.fps, self.keys = _declared_fps(envs), ""
        if not 0 < self.fps < np.inf:
            raise ValueError(f"{envs.name}'s frame rate must be positive, not {self.fps:g}")
        self.frame = envs.render()

    def step(self, actions: np.ndarray) -> list[np.ndarray]:
        """The frames that show one step: several if it ends the episode, and otherwise one."""
        envs, ending = self.envs, self.frame
        before = envs._state.copy() if isinstance(envs, OceanEnv) else None
        envs.step(actions)
        self.frame = envs.render()
        if not envs.env_resets[0]:
            return [self.frame]
        # The env has restarted already. Only an Ocean env's step can be played again to be seen.
        if isinstance(envs, OceanEnv) and before is not None:
            library = envs._definition.library
            last = _picture.render(library, envs._params, before, 0, envs.actions)
            ending = ending if last is None else last
        return [ending] * max(1, round(ENDING_SECONDS * self.fps)) + [self.frame]

    def frames(self, player: Player) -> Iterator[np.ndarray]:
        """Frames without end, to be shown at `fps`."""
        yield self.frame
        while True:
            yield from self.step(player())


def policy_player(policy: Policy, envs: VecEnv, deterministic: bool = True) -> Player:
    policy._spaces.require_match(envs)
    state = policy.initial_state(envs.num_agents)

    def act() -> np.ndarray:
        state[envs.terminals | envs.truncations] = 0
        acting, actions = np.flatnonzero(envs.masks), np.zeros_like(envs.actions)
        actions[acting] = act_on(policy, envs._batch, acting, state, deterministic)
        return actions

    return act


def against(player: Player, opponent: Policy | str, envs: VecEnv, seed: int) -> Player:
    """`player` as the first agent, and `opponent`, drawing its actions, as the second."""
    rival = as_player(opponent, envs)
    rival.seed(seed + 1)
    second = policy_player(rival, envs, deterministic=False)
    return lambda: np.concatenate([player()[:1], second()[1:]])


def random_player(envs: VecEnv, seed: int | None) -> Player:
    rng = np.random.default_rng(seed)
    return lambda: random_actions(envs._batch, rng, illegal_share=0)


def _declared_fps(envs: VecEnv) -> float:
    try:
        return float(envs.get_attr("metadata")[0].get("render_fps") or DEFAULT_FPS)
    except (AttributeError, EnvError):
        return DEFAULT_FPS
