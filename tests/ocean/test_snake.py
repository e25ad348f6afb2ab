"""Snake beside a model of its rules. The model is told only where things are placed at random."""

import zlib
from collections import Counter

import numpy as np
import pytest
from ocean import fixtures

import puffer
from puffer.core.vec_env import engine_of

FOOD, EMPTY, BODY, HEAD, WALL = range(5)
MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]


class Model:
    def __init__(self, agents, width, height):
        self.width, self.height = width, height
        self.snakes = [[] for _ in range(agents)]  # cells, the head first
        self.headings = [0] * agents
        self.food = set()

    def step(self, actions):
        taken = {cell for snake in self.snakes for cell in snake}
        targets = {}
        for agent, snake in enumerate(self.snakes):
            if snake:
                if len(snake) == 1 or (actions[agent] - self.headings[agent]) % 4 != 2:
                    self.headings[agent] = actions[agent]
                down, right = MOVES[self.headings[agent]]
                targets[agent] = (snake[0][0] + down, snake[0][1] + right)
        crowd, rewards = Counter(targets.values()), [0] * len(self.snakes)
        for agent, (y, x) in targets.items():
            inside = 0 <= y < self.height and 0 <= x < self.width
            if not inside or (y, x) in taken or crowd[y, x] > 1:
                self.snakes[agent], rewards[agent] = [], -1
            elif (y, x) in self.food:
                self.food.remove((y, x))
                self.snakes[agent], rewards[agent] = [(y, x), *self.snakes[agent]], 1
            else:
                self.snakes[agent] = [(y, x), *self.snakes[agent][:-1]]
        return rewards

    def grid(self):
        inner = np.full((self.height, self.width), EMPTY, np.uint8)
        for cell in self.food:
            inner[cell] = FOOD
        for snake in self.snakes:
            for place, cell in enumerate(snake):
                inner[cell] = BODY if place else HEAD
        return np.pad(inner, 5, constant_values=WALL)

    def view(self, cell):
        return self.grid()[cell[0] : cell[0] + 11, cell[1] : cell[1] + 11]


def random_placements(envs, model):
    """Each agent's head, and the cells with food, read from the one arena's state."""
    agents, stride = len(model.snakes), model.width + 10
    start = 24 + 24 * agents + 12  # the driver's record and lives, then State
    heads = engine_of(envs).state[start : start + 20 * agents].view(np.int32)[::5]
    cells = engine_of(envs).state[start + 20 * agents :][: stride * (model.height + 10)]
    food = np.argwhere(cells.reshape(-1, stride) == FOOD) - 5
    return [(cell // stride - 5, cell % stride - 5) for cell in heads], set(map(tuple, food))


@pytest.mark.parametrize(
    ("agents", "width", "height", "food"), [(6, 12, 9, 30), (8, 4, 3, 2), (3, 5, 5, 512)]
)
def test_snake_follows_its_rules(agents, width, height, food):
    params = {"agents": agents, "width": width, "height": height, "food": food}
    envs, model = puffer.make("snake", env_kwargs=params), Model(agents, width, height)
    envs.reset(seed=0)
    rng, totals, last_seen = np.random.default_rng(0), Counter(), {}
    for _ in range(300):
        heads, now_food = random_placements(envs, model)
        assert model.food <= now_food
        model.food = now_food
        for agent, cell in last_seen.items():  # before anyone is reborn
            np.testing.assert_array_equal(envs.final_observations[agent], model.view(cell))
        for agent, snake in enumerate(model.snakes):
            if not snake:
                assert model.view(heads[agent])[5, 5] == EMPTY
                snake.append(heads[agent])
        assert len(model.food) == food or not (model.grid() == EMPTY).any()
        assert envs.masks.all()
        np.testing.assert_array_equal(envs.observations, [model.view(s[0]) for s in model.snakes])

        actions = rng.integers(4, size=agents)
        _, rewards, terminals, _, _ = envs.step(actions)
        assert rewards.tolist() == model.step(actions)
        assert terminals.tolist() == [not snake for snake in model.snakes]
        last_seen = {agent: heads[agent] for agent in np.flatnonzero(terminals)}
        totals.update(rewards.tolist())
    assert min(totals[1], totals[-1]) > 20


def test_snakes_without_room_are_absent_until_there_is_some():
    envs = puffer.make("snake", env_kwargs={"agents": 9, "width": 2, "height": 2})
    envs.reset(seed=0)
    for _ in range(10):
        assert envs.masks.sum() == 4
        acting = envs.masks.copy()
        _, rewards, terminals, _, _ = envs.step(np.where(acting, 0, 99))
        assert terminals.tolist() == acting.tolist()
        assert rewards.tolist() == (-1.0 * acting).tolist()


def test_a_released_snapshot_of_a_crowded_arena_plays_on_to_the_released_bytes():
    arena = {"agents": 6, "width": 40, "height": 30, "food": 1200}
    stored = (fixtures.FOLDER / "snake.snapshot").read_bytes()
    envs = puffer.make("snake", env_kwargs=arena, threads=1)
    envs.reset(seed=3)
    assert envs.snapshot() == stored
    envs.restore(stored)
    for step in range(300):
        envs.step((np.arange(6) + step // 3) % 4)
    assert zlib.crc32(envs.snapshot()) == 3276088699
