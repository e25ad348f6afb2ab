import math
from collections import Counter

import numpy as np
from playing import first_returns, make, moves

SPEED = 0.25  # of the paddle: too slow to reach every ball


def follow(observations):
    return 1 + np.sign(observations[:, 0] + observations[:, 1] / 18).astype(int)


def model(obs, action):
    """The next observation, the reward, and what happened. A lost ball has no next observation."""
    _, vx, vy, x, y, speed, paddle, narrowed, balls, _ = obs[:10].tolist()
    x, y, bricks, events = 18 * x, 16 * y, obs[10:].reshape(6, 18).copy(), []
    half = 0.75 if narrowed else 1.5
    paddle = min(max(18 * paddle + SPEED * (action - 1), half), 18 - half)

    def bounces(x, y):
        row, column = math.floor((y - 2.5) / 0.625), math.floor(x)
        if y < 0 or column not in range(18):
            events.append("ceiling" if y < 0 else "side")
        elif row in range(6) and bricks[row, column]:
            bricks[row, column] = 0
            events.append("brick")
        else:
            return False
        return True

    x, vx = (x, -vx) if bounces(x + vx, y) else (x + vx, vx)
    y, vy = (y, -vy) if bounces(x, y + vy) else (y + vy, vy)
    if y >= 16:
        offset = (x - paddle) / (half + 0.2)
        if abs(offset) > 1:
            return None, -1, ["lost"]
        y, speed = 32 - y, min(speed + 0.02, 0.6)
        vx, vy = speed * math.sin(1.05 * offset), -speed * math.cos(1.05 * offset)
        events.append("paddle")
    narrowed = narrowed or "ceiling" in events
    head = [(x - paddle) / 18, vx, vy, x / 18, y / 16, speed, paddle / 18, narrowed, balls]
    return np.array([*head, bricks.mean(), *bricks.flat]), events.count("brick"), events


def test_ball_paddle_and_bricks_follow_a_python_model():
    seen = Counter()
    for move in moves(make("breakout", 4, paddle_speed=SPEED), 4000, follow):
        expected, reward, events = model(move.before, move.action)
        seen.update(events)
        if expected is None:
            served = [7 / 16, 0.35, 0, move.before[8] - 0.2]
            assert np.allclose(move.after[[4, 5, 7, 8]], served, atol=1e-6)
            assert (move.after[9:] == move.before[9:]).all()
        elif np.abs(move.after - expected).max() > 1e-4:
            seen["differs"] += 1  # observations round a position, which may be on a brick's edge
            continue
        assert move.reward == reward
        assert move.terminated == (move.after[8] == 0 or move.after[9] == 0)
    assert seen.pop("differs", 0) <= 1
    assert set(seen) == {"ceiling", "side", "brick", "paddle", "lost"}


def test_clearing_the_wall_ends_the_game_with_a_point_a_brick():
    envs = make("breakout", 8, paddle_width=14, paddle_speed=2, max_steps=100_000)
    rng = np.random.default_rng(0)
    returns = first_returns(envs, lambda obs: follow(obs + rng.uniform(-0.02, 0.02, (8, 1))))
    assert (returns == 108).all()
    assert envs.terminals.any()


def test_the_game_ends_with_the_last_ball():
    played = moves(make("breakout", balls=3), 2000, lambda _: [0])
    rewards = []
    for move in played:
        rewards.append(move.reward)
        if move.terminated:
            break
    assert rewards.count(-1) == 3
    assert rewards[-1] == -1
