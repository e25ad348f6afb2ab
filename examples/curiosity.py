"""A bonus for states that are seldom seen, on a sparse task: python examples/curiosity.py [STEPS]

The car pays for its fuel, and is paid only at the flag. On those rewards it learns to stand still.
"""

import sys

import numpy as np

import puffer

SETTINGS = {"horizon": 64, "minibatch_size": 512, "update_epochs": 2, "learning_rate": 0.005}
SETTINGS |= {"gamma": 0.99, "gae_lambda": 0.95, "policy": {"initial_log_std": -1.0}}


class Curiosity(puffer.VecWrapper):
    """Counts the visits to each cell of a grid, and pays more for the cells with fewer."""

    def __init__(self, envs: puffer.VecEnv, cells: int = 16, weight: float = 2.0) -> None:
        super().__init__(envs)
        space = self.single_observation_space
        self.low, self.size = space.low, (space.high - space.low) * 1.001 / cells
        self.visits, self.weight = np.zeros((cells,) * len(space.low)), weight

    def after_step(self, rows: np.ndarray) -> None:
        cell = tuple(((self.observations[rows] - self.low) // self.size).astype(int).T)
        np.add.at(self.visits, cell, 1)
        self.rewards[rows] += self.weight / np.sqrt(self.visits[cell])


def train(steps: int = 500_000, seed: int = 0, is_curious: bool = True) -> float:
    """The mean return, which is over 90 for a car that arrives, and at most 0 for any other."""
    with puffer.make("mountain_car_continuous", 64) as plain:
        envs = Curiosity(plain) if is_curious else plain
        run = puffer.train(envs, total_timesteps=steps, seed=seed, out=False, **SETTINGS)
    return run.eval_return


if __name__ == "__main__":
    print("return", train(*map(int, sys.argv[1:2])))
