from collections import Counter

import numpy as np
from playing import last_observations, make

LINES = {
    (dy, dx): [
        tuple(zip(*[(y + i * dy, x + i * dx) for i in range(4)], strict=True))
        for y in range(6)
        for x in range(7)
        if y + 3 * dy in range(6) and x + 3 * dx in range(7)
    ]
    for dy, dx in [(0, 1), (1, 0), (1, 1), (1, -1)]
}


def winning_direction(discs):
    for direction, lines in LINES.items():
        ys, xs = np.transpose(lines, (1, 0, 2))
        if discs[ys, xs].all(1).any():
            return direction
    return None


def test_turns_views_masks_and_wins_follow_a_python_model():
    envs, rng, endings = make("connect4"), np.random.default_rng(0), Counter()
    board, mover = np.zeros((2, 6, 7), bool), envs.masks.argmax()
    for _ in range(2000):
        assert envs.masks.tolist() == [mover == 0, mover == 1]
        free = 6 - board.sum((0, 1))
        assert (envs.action_masks == (free > 0)).all()
        actions = rng.integers(7, size=2)
        _, rewards, terminals, _, _ = envs.step(actions)

        column = actions[mover]
        if free[column]:
            board[mover, free[column] - 1, column] = True
        ending = winning_direction(board[mover]) if free[column] else "illegal"
        reward = 0 if ending is None else -1 if ending == "illegal" else 1
        assert (rewards[mover], rewards[1 - mover]) == (reward, -reward)
        assert (terminals == (ending is not None)).all()
        assert (last_observations(envs) == [board, board[::-1]]).all()
        mover = 1 - mover
        if ending:
            endings[ending] += 1
            board[:], mover = False, envs.masks.argmax()
    assert set(endings) == {*LINES, "illegal"}


def test_a_full_board_is_a_draw():
    envs = make("connect4")
    for column in "555054466351352123041430222100021613443666":
        assert not envs.terminals.any()
        assert envs.action_masks[0, int(column)]
        envs.step([int(column)] * 2)
        assert not envs.rewards.any()
    assert envs.terminals.all()
    assert envs.final_observations[0].sum() == 42


def test_either_agent_may_start():
    assert 0.4 < make("connect4", 1000).masks[::2].mean() < 0.6
