import numpy as np
import pytest
from playing import make, moves


def slide(board, direction):
    """The board of exponents after a move up, right, down or left, and the score."""
    turns = (direction + 1) % 4  # quarter turns that make it a move left
    rows, score = [], 0
    for row in np.rot90(board, turns).tolist():
        tiles, merged = [tile for tile in row if tile], []
        while tiles:
            tile = tiles.pop(0)
            if tiles and tiles[0] == tile:
                tile = tiles.pop(0) + 1
                score += 2**tile
            merged.append(tile)
        rows.append(merged + [0] * (4 - len(merged)))
    return np.rot90(np.array(rows), -turns), score


def legal(board):
    return [(slide(board, direction)[0] != board).any() for direction in range(4)]


def matches_to_the_right(board):
    return [
        [tile > 0 and tile == next(filter(None, row[x + 1 :]), 0) for x, tile in enumerate(row)]
        for row in board.tolist()
    ]


@pytest.mark.parametrize(
    ("row", "left", "score"),
    [
        ([1, 1, 1, 1], [2, 2, 0, 0], 8),
        ([2, 1, 0, 1], [2, 2, 0, 0], 4),
        ([0, 3, 3, 3], [4, 3, 0, 0], 16),
    ],
)
def test_the_model_merges_once_and_from_the_wall(row, left, score):
    board, total = slide(np.array([row] * 4), 3)
    assert (board.tolist(), total) == ([left] * 4, 4 * score)


def test_moves_masks_and_planes_follow_a_python_model():
    endings = illegal = 0
    for move in moves(make("g2048", 12), 250):
        board, after = move.before[0], move.after[0]
        slid, score = slide(board, move.action)
        assert move.legal.tolist() == legal(board)
        assert move.reward == score
        new = after != slid
        assert new.sum() == move.legal[move.action]
        assert not slid[new].any()
        assert set(after[new]) <= {1, 2}
        assert move.terminated == (after.all() and not any(legal(after)))
        assert (move.after[1] == (after == 0)).all()
        assert move.after[2].T.tolist() == matches_to_the_right(after.T)
        assert move.after[3].tolist() == matches_to_the_right(after)
        endings += move.terminated
        illegal += not move.legal[move.action]
    assert endings >= 5
    assert illegal >= 100


def test_a_game_starts_with_two_tiles_anywhere_and_a_tenth_are_fours():
    boards = make("g2048", 8000).observations[:, 0]
    assert (np.count_nonzero(boards, axis=(1, 2)) == 2).all()
    assert np.allclose((boards > 0).mean(0), 1 / 8, atol=0.015)
    assert (boards == 2).sum() / 16000 == pytest.approx(0.1, abs=0.01)
