from pathlib import Path

import numpy as np
import pytest
from bench.greedy_capturer import GreedyCapturer
from playing import make

GAMES = np.load(Path(__file__).with_name("pgx_games.npz"))  # from bench/peers/pgx_go.py
STONES, CAPTURES, EYES, LAST, IS_BLACK = 0, 2, 4, 6, 7


def black(envs):
    return int(envs.observations[1, IS_BLACK, 0, 0])


def played(moves, **params):
    envs = make("go", **params)
    first = black(envs)
    for move in moves:
        envs.step([move] * 2)
    return envs, first


@pytest.mark.parametrize("size", [3, 5, 9, 19])
def test_random_games_go_as_in_pgx_move_by_move(size):
    envs = make("go", size=size)
    columns = (GAMES[f"{name}_{size}"] for name in ("stones", "legal", "moves", "rewards"))
    moves = 0
    for stones, legal, move, reward in zip(*columns, strict=True):
        first = black(envs)
        assert envs.masks.argmax() == first ^ moves % 2
        assert np.array_equal(envs.observations[first, :2], stones)
        assert np.array_equal(envs.observations[1 - first, :2], stones[::-1])
        assert np.array_equal(envs.action_masks[envs.masks][0], legal)
        _, rewards, terminals, _, _ = envs.step([move] * 2)
        assert (rewards[first], rewards.sum(), terminals.all()) == (reward, 0, reward != 0)
        moves = 0 if reward else moves + 1


def test_the_recorded_games_have_superko_and_wins_for_both_sides():
    assert GAMES["superko_3"].sum() > 10 and GAMES["superko_5"].any()
    assert set(GAMES["rewards_9"]) == {-1, 0, 1}


def test_a_ko_can_be_taken_back_only_after_a_move_elsewhere():
    # . B W .    Black takes at 6, and White may not take back at 5.
    # B W . W
    # . B W .
    envs, first = played([1, 2, 4, 5, 9, 10, 16, 7], size=4)
    assert np.flatnonzero(envs.observations[first, CAPTURES]).tolist() == [6]
    envs.step([6] * 2)
    assert not envs.action_masks[1 - first, 5] and envs.observations[0, LAST].argmax() == 6
    for move in 15, 12:
        envs.step([move] * 2)
    assert envs.action_masks[1 - first, 5]


def test_an_eye_is_shown_and_is_suicide_for_the_other_side():
    envs, first = played([1, 25, 5], size=5)
    assert np.flatnonzero(envs.observations[first, EYES]).tolist() == [0]
    assert np.flatnonzero(envs.observations[1 - first, EYES + 1]).tolist() == [0]
    assert not envs.action_masks[1 - first, 0]
    _, rewards, terminals, _, _ = envs.step([0] * 2)
    assert terminals.all() and (rewards[first], rewards[1 - first]) == (1, -1)


@pytest.mark.parametrize(("komi", "margin", "reward"), [(7.5, 0, -1), (5, 0, 0), (0, 2, 1.4)])
def test_each_side_scores_its_stones_and_the_regions_that_only_it_touches(komi, margin, reward):
    walls = [5 * row + column for row in range(5) for column in (2, 3)]  # 15 points against 10
    envs, first = played([*walls, 25, 25], size=5, komi=komi, margin=margin)
    assert envs.rewards[first] == pytest.approx(reward)
    metrics = {name: column[0] for name, column in envs.episode_metrics.items()}
    assert metrics == {"black_won": reward > 0, "black_lead": 5 - komi, "moves": 12, "captures": 0}


def test_a_greedy_capturer_beats_random_play():
    envs, greedy, rng = make("go", 100), GreedyCapturer(0), np.random.default_rng(0)
    returns = np.zeros(100)
    while not returns.all():
        actions = (rng.random(envs.action_masks.shape) * envs.action_masks).argmax(1)
        actions[::2] = greedy(envs.observations[::2], envs.action_masks[::2])
        returns = np.where(returns, returns, envs.step(actions)[1][::2])
    assert (returns > 0).mean() > 0.9
