from collections import Counter

import numpy as np
from playing import at_random, first_returns, make, moves
from pytest import approx

REACH = 0.12 + 0.025


def follow(observations):
    return 1 + np.sign(observations[:, 1] - observations[:, 4]).astype(int)


def clamp(value, limit):
    return max(-limit, min(limit, value))


def test_ball_paddles_and_score_follow_a_python_model():
    seen = Counter()
    for move in moves(make("pong", 24, points=3), 500):
        x, y, vx, vy, paddle, opponent, won, lost = move.before.tolist()
        vx, vy = 0.08 * vx, 0.08 * vy
        opponent = clamp(opponent + clamp((y if vx < 0 else 0) - opponent, 0.03), 0.63)
        paddle = clamp(paddle + 0.04 * (move.action - 1), 0.63)
        x, y = x + vx, y + vy
        offset = (y if abs(y) <= 0.75 else np.sign(y) * 1.5 - y) - (paddle if x > 0 else opponent)
        if min(abs(abs(x) - 1), abs(abs(y) - 0.75), abs(abs(offset) - REACH)) < 1e-5:
            continue  # rounding decides
        if abs(y) > 0.75:
            y, vy = np.sign(y) * 1.5 - y, -vy
            seen["wall"] += 1
        point, bend, side = 0, 1e-6, np.sign(x)
        if abs(x) > 1 and abs(offset) <= REACH:
            speed = min(1.05 * abs(vx), 0.08)
            x, vx, vy, bend = 2 * side - x, -side * speed, speed * offset / REACH, 0.1001 * speed
            seen["hit", side] += 1
        elif abs(x) > 1:
            point, x, y, vx, vy, bend = -side, 0, 0, 0.04 * side, 0, 0.02
            seen["miss", side] += 1
        won, lost = won + (point > 0) / 3, lost + (point < 0) / 3
        expected = [x, y, vx / 0.08, paddle, opponent, won, lost]
        assert np.abs(np.delete(move.after, 3) - expected).max() < 1e-5
        assert 0.08 * move.after[3] == approx(vy, abs=bend)
        assert move.reward == point
        assert move.terminated == (max(won, lost) > 0.99)
    assert len(seen) == 5


def test_the_opponent_beats_random_play_and_standing_still():
    envs = make("pong", 200)
    assert first_returns(envs, at_random(envs)).max() < 0
    assert first_returns(make("pong", 200), lambda _: np.ones(200, int)).max() < 0


def test_an_opponent_that_cannot_move_loses_to_following_the_ball():
    assert first_returns(make("pong", 50, opponent_speed=0), follow).min() > 0
