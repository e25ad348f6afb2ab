"""Envs from PyPI against their own Python. `pytest --exhaustive` runs them all."""

import pkgutil

import gym_anytrading  # noqa: F401
import gymnasium
import mpe2
import numpy as np
import popgym  # noqa: F401
import pytest
from compiled_envs import Pair, brief_checks  # noqa: F401

from puffer.vector.compiled.roots import Root

TAXI = next(name for name in ("Taxi-v4", "Taxi-v3") if name in gymnasium.registry)
MPE = [
    max(one.name for one in pkgutil.iter_modules(mpe2.__path__) if one.name.startswith(stem))
    for stem in ("simple_spread_v", "simple_tag_v")
]
# Workers get the registry, and the tables in these would have those of every test import pandas.
TRADING = {name: gymnasium.registry.pop(name) for name in ("forex-v0", "stocks-v0")}


@pytest.fixture(autouse=True)
def _trading_envs(monkeypatch):
    for name, spec in TRADING.items():
        monkeypatch.setitem(gymnasium.registry, name, spec)


def is_mujoco(spec):
    return "envs.mujoco" in str(spec.entry_point)


ENVS = [
    *("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"),
    *("Blackjack-v1", "FrozenLake-v1", "CliffWalking-v1", TAXI, *TRADING),
    *(
        f"MinAtar/{game}-v1"
        for game in ("Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders")
    ),
    *(name for name in gymnasium.registry if name.startswith("popgym-") and "Easy" in name),
    *(
        f"MiniGrid-{task}-v0"
        for task in ("Empty-8x8", "DoorKey-8x8", "FourRooms", "LavaGapS7", "KeyCorridorS3R3")
    ),
    "MiniGrid-Dynamic-Obstacles-8x8-v0",
    *(f"mpe2.{name}:{api}" for name in MPE for api in ("parallel_env", "env")),
    *(f"pettingzoo.classic.{game}_v3:env" for game in ("tictactoe", "connect_four")),
    *(name for name, spec in gymnasium.registry.items() if is_mujoco(spec) and spec.version == 5),
]
SAMPLE = (
    *("CartPole-v1", "MinAtar/Breakout-v1", "stocks-v0", "popgym-HigherLowerEasy-v0"),
    *("MiniGrid-LavaGapS7-v0", "pettingzoo.classic.tictactoe_v3:env", "Hopper-v5"),
)
MOST_STEPS = 8000


class WithStandIns(Pair):
    """For an env that draws from the global generators: one env, given the same streams."""

    def reset(self):
        self.ours.reset()
        self.streams = Root()
        self.streams.seed(int(self.engine.seeds(0)[0]))
        assert self.engine.twins.roots[0].np_random is not self.streams.np_random
        with self.streams.as_global():
            self.theirs.reset()

    def step(self, actions):
        with self.streams.as_global():
            return self.__getattr__("step")(actions)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    [name if name in SAMPLE else pytest.param(name, marks=pytest.mark.exhaustive) for name in ENVS],
)
def test_it_gives_pythons_bytes_and_infos_through_several_episodes(name):
    pair = WithStandIns(name, 1) if "Labyrinth" in name else Pair(name, 3)
    shares = []
    while (pair.ended < 6 and len(shares) * 100 < MOST_STEPS) or len(shares) < 3:
        shares.append(pair.play(100))
    assert np.mean(shares) < 0.05 and (pair.ended >= 3 or name == "CliffWalking-v1")
