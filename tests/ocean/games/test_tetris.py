import numpy as np
import pytest
from playing import make, moves

WAIT, LEFT, RIGHT, CLOCKWISE, ANTICLOCKWISE, DOWN, DROP, HOLD = range(8)
KINDS = "IOTSZJL"
PARTS = {"well": 200, "piece": 28, "x": 13, "y": 24, "steps_to_fall": 1, "held": 7, "may_hold": 1}
PARTS |= {"next": 21, "gap": 1, "fills": 1, "height": 1, "surface": 135}
STARTS = dict(zip(PARTS, np.cumsum([0, *PARTS.values()]), strict=False))


def part(observation, name):
    return observation[..., STARTS[name] : STARTS[name] + PARTS[name]]


def game(pieces, *rows, **params):
    board = np.zeros((20, 10), int)
    board[20 - len(rows) :] = np.reshape([[mark == "#" for mark in row] for row in rows], (-1, 10))
    params = {"gravity": 60, **params}
    return make("tetris", pieces=[KINDS.index(kind) for kind in pieces], board=board, **params)


def play(envs, *actions):
    return [envs.step([action])[1][0] for action in actions]


def picture(envs):
    rows = part(envs.observations[0], "well").reshape(20, 10)
    return ["".join(".#"[cell] for cell in row) for row in rows if row.any()]


def place(envs):
    """The kind, the turns, and the box's column and row."""
    piece, x, y = (int(part(envs.observations[0], name).argmax()) for name in ("piece", "x", "y"))
    return KINDS[piece // 4], piece % 4, x - 3, y - 4


SHAPES = ["####", "## ##", ".#. ###", ".## ##.", "##. .##", "#.. ###", "..# ###"]


@pytest.mark.parametrize(("kind", "shape"), list(zip(KINDS, SHAPES, strict=True)))
@pytest.mark.parametrize("turns", range(4))
def test_each_piece_has_its_shape_after_turns_either_way(kind, shape, turns):
    expected = np.rot90([[mark == "#" for mark in row] for row in shape.split()], -turns)
    for actions in [CLOCKWISE] * turns, [ANTICLOCKWISE] * (4 - turns):
        play(envs := game(kind), *actions, DROP)
        well = part(envs.observations[0], "well").reshape(20, 10)
        assert np.array_equal(well[20 - len(expected) :, well.any(0)], expected)


def test_a_long_piece_in_a_well_clears_four_rows():
    envs = game("I", "##........", *["#########."] * 4, max_steps=8)
    play(envs, CLOCKWISE, *[RIGHT] * 5)
    assert part(envs.observations[0], "fills") == 4
    assert play(envs, DROP) == [4] and picture(envs) == ["##........"]
    play(envs, WAIT)
    metrics = {name: column[0] for name, column in envs.episode_metrics.items()}
    assert metrics == {"lines": 4, "pieces": 1, "tetrises": 1, "holes": 0}


def test_rows_between_two_that_are_cleared_come_down():
    envs = game("I", ".#########", ".####.####", ".#########", "#.########", hole_cost=0.25)
    assert play(envs, CLOCKWISE, *[LEFT] * 5, DROP)[-1] == 2 + 0.25  # one hole is open again
    assert picture(envs) == ["#.........", "#####.####", "#.########"]


def test_covering_a_cell_is_foreseen_and_costs():
    envs = game("S", hole_cost=0.5, piece_reward=2)
    assert part(envs.observations[0], "gap") == 1
    assert play(envs, DROP) == [1.5] and picture(envs) == ["....##....", "...##....."]


def test_a_piece_can_slide_under_an_overhang():
    envs = game("O", "####......", "..........", "#.........")
    play(envs, *[DOWN] * 19, *[LEFT] * 5, DOWN)
    assert picture(envs) == ["####......", ".##.......", "###......."]


def test_a_turn_against_a_wall_nudges_the_piece():
    play(envs := game("I"), DOWN, CLOCKWISE, *[LEFT] * 9)
    assert place(envs) == ("I", 1, -2, 0)
    play(envs, CLOCKWISE)
    assert place(envs) == ("I", 2, 0, 0)


def test_gravity_brings_a_piece_down_and_locks_it():
    envs = game("OT", gravity=3)
    play(envs, *[WAIT] * (3 * 20 - 1))
    assert place(envs) == ("O", 0, 3, 18) and not picture(envs)
    play(envs, WAIT)
    assert place(envs) == ("T", 0, 3, -1) and picture(envs) == ["....##...."] * 2


def test_hold_exchanges_once_for_each_piece_that_locks():
    envs, seen = game("IOTSZ"), []
    assert part(envs.observations[0], "next").reshape(3, 7).argmax(1).tolist() == [1, 2, 3]
    for action in HOLD, HOLD, DROP, HOLD:
        play(envs, action)
        seen.append(place(envs)[0] + KINDS[part(envs.observations[0], "held").argmax()])
    assert seen == ["OI", "OI", "TI", "IT"]


def test_the_game_ends_when_the_stack_reaches_the_top():
    envs = game("O")
    assert [envs.step([DROP])[2][0] for _ in range(10)] == [False] * 9 + [True]


def test_each_seven_pieces_are_one_of_each():
    envs, kinds = make("tetris", 50), []
    for _ in range(7):
        kinds.append(part(envs.observations, "piece").argmax(1) // 4)
        envs.step([DROP] * 50)
    assert (range(7) == np.sort(kinds, 0).T).all() and len(
        set(map(tuple, np.transpose(kinds)))
    ) > 45


def test_blocks_come_four_at_a_time_and_go_ten_at_a_time():
    for move in moves(make("tetris", 16), 300):
        added = int(part(move.after, "well").sum()) - int(part(move.before, "well").sum())
        assert move.terminated or added + 10 * move.reward in (0, 4)


def test_a_script_that_tries_each_placement_clears_lines():
    envs, trials = make("tetris", 40, seed=[0] * 40, gravity=60), np.arange(40)
    plans = np.full((14, 40), WAIT)
    plans[:3] = np.where(np.arange(3)[:, None] < trials // 10, CLOCKWISE, WAIT)
    plans[3:8], plans[-1] = np.where(np.arange(5)[:, None] < 5 - trials % 10, LEFT, WAIT), DROP
    plans[8:13] = np.where(np.arange(5)[:, None] < trials % 10 - 5, RIGHT, WAIT)
    lines = 0
    for _ in range(150):
        before = envs.snapshot()
        gained = sum(envs.step(actions)[1] for actions in plans)
        wells = part(envs.observations, "well").reshape(40, 20, 10)
        heights = np.maximum.accumulate(wells, 1).sum(1, int)
        holes = heights.sum(1) - wells.sum((1, 2), int)
        cost = (
            4 * holes + np.abs(np.diff(heights)).sum(1) + 2 * heights.sum(1) + 1000 * envs.terminals
        )
        envs.restore(before)
        for actions in plans:
            envs.step(actions[[cost.argmin()] * 40])
        lines += gained[cost.argmin()]
    assert lines >= 55  # of the 60 that the pieces can fill
