import numpy as np
import pytest
from playing import last_observations, make

STRIKE, WAIT = 4, 8
BESIDE = ([2, 3, 4, 3], [3, 4, 3, 2])  # in a view: up, right, down, left
CLOSE = {"ranks": 2, "files": 3, "gap": 0, "health": 2, "max_steps": 10_000}


def views(observations):
    return observations[:, :147].reshape(-1, 3, 7, 7).astype(int)


def healths(observations):
    return views(observations)[:, 0, 3, 3]


def test_the_armies_start_whole_and_apart():
    envs = make("battle", 4)
    assert envs.agents_per_env == 128 and envs.masks.all()
    assert (healths(envs.observations) == 4).all() and not views(envs.observations)[:, 1].any()
    enemy_is_right = envs.observations[:, -3].reshape(4, 2, 64)
    assert (enemy_is_right[:, 0] != enemy_is_right[:, 1]).all()


def test_under_random_play_each_hit_costs_one_health_and_the_dead_stay_dead():
    envs, rng, battles = make("battle", 32, **CLOSE), np.random.default_rng(0), 0
    for _ in range(600):
        alive, before = envs.masks.copy(), healths(envs.observations)
        _, rewards, terminals, _, _ = envs.step(actions := rng.integers(9, size=envs.num_agents))
        seen, over = views(last_observations(envs)), envs.env_resets.repeat(12)
        after = seen[:, 0, 3, 3] * alive
        died = alive & (after == 0)
        assert np.array_equal(terminals, died | (alive & over)) and not rewards[~alive].any()
        assert np.array_equal(envs.masks, over | (alive & ~died))
        hits = 4 * (rewards + died - (over & alive & ~died))
        assert set(hits) <= {0, 1} and not hits[(actions < STRIKE) | (actions == WAIT)].any()
        lost = (before * alive - after).reshape(32, 2, 6).sum(2)
        assert np.array_equal(lost, hits.reshape(32, 2, 6).sum(2)[:, ::-1])
        assert ((seen > 0).sum(1) <= 1).all()  # one soldier or wall to a cell
        left = (after > 0).reshape(32, 2, 6).sum(2)
        assert np.array_equal(envs.env_resets, left.min(1) == 0)
        for name, expected in ("survivors", left[:, 0]), ("won", left[:, 0] > 0):
            assert (envs.episode_metrics[name] == expected)[envs.env_resets].all()
        battles += envs.env_resets.sum()
    assert battles > 3


def test_a_soldier_moves_only_into_a_free_cell():
    envs, rng = make("battle", 64, **CLOSE), np.random.default_rng(0)
    for _ in range(30):
        before, actions = views(envs.observations)[::12], np.full(envs.num_agents, WAIT)
        actions[::12] = rng.integers(4, size=64)
        after = views(envs.step(actions)[0])[::12]
        for old, new, direction in zip(before, after, actions[::12], strict=True):
            y, x = BESIDE[0][direction], BESIDE[1][direction]
            y, x = (3, 3) if old[:, y, x].any() else (y, x)
            assert np.array_equal(new[1:, 1:6, 1:6], old[1:, y - 2 : y + 3, x - 2 : x + 3])


def standing_ground(observations):
    """Strike an enemy in reach, or else the cell that one is about to step into."""
    enemies = views(observations)[:, 1] > 0
    near = sum(np.roll(enemies, shift, axis) for shift in (-1, 1) for axis in (1, 2))
    free = views(observations)[:, 0] == 0
    return STRIKE + (9 * enemies + near * free)[:, *BESIDE].argmax(1)


@pytest.mark.parametrize(
    ("script", "outcome"),
    [(lambda rows: np.full(len(rows), WAIT), "lost"), (standing_ground, "won")],
)
def test_the_rush_beats_an_idle_army_and_loses_to_one_that_strikes_first(script, outcome):
    envs, results = make("battle", 8, rush=1), []
    assert envs.agents_per_env == 64
    for _ in range(200):
        envs.step(script(envs.observations))
        results.extend(envs.episode_metrics[outcome][envs.env_resets])
    assert len(results) >= 8 and np.mean(results) >= 0.75
