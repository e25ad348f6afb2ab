import pytest
from playing import make

import puffer
from puffer.core.vec_env import engine_of
from puffer.viewing.controls import Controls
from puffer.viewing.viewer import Viewer


def controls_of(name):
    envs = make(name)
    return Controls(engine_of(envs), Viewer(engine_of(envs), 0).keys), envs


def chosen(controls, pressed, held):
    controls.press(pressed, held)
    return controls.chosen


@pytest.mark.parametrize("name", puffer.ocean.names())
def test_every_env_names_keys_that_it_accepts(name):
    controls, envs = controls_of(name)
    actions = [chosen(controls, [key], set()) for key in controls.keys]
    assert len({action.tobytes() for action in actions if action is not None}) >= 2
    assert all(action is None or action in envs.single_action_space for action in actions)


def test_a_held_key_acts_until_it_is_let_go_and_a_tap_counts():
    controls, _ = controls_of("pong")
    assert chosen(controls, [], {"up"}) == 2
    assert chosen(controls, ["down"], {"up"}) == 0
    assert chosen(controls, ["x"], set()) == 1


def test_a_snake_keeps_its_direction():
    controls, _ = controls_of("snake")
    assert chosen(controls, ["left"], set()) == 3
    assert chosen(controls, [], set()) == 3


def test_a_board_game_waits_for_a_legal_key():
    controls, envs = controls_of("connect4")
    envs.recv()
    for _ in range(6):
        envs.step([0, 0])
    assert chosen(controls, [], {"2"}) is None
    assert chosen(controls, ["1"], set()) is None
    assert chosen(controls, ["2"], set()) == 1


def test_continuous_keys_add_up():
    controls, _ = controls_of("drone")
    assert chosen(controls, ["w", "w"], {"w", "up"}) == pytest.approx([0.27, 0.27, 0.33, 0.33])


def test_an_env_that_names_no_keys_takes_digits():
    assert chosen(Controls(engine_of(make("acrobot")), ""), ["3"], set()) == 2
    with pytest.raises(ValueError, match="names no keys"):
        Controls(engine_of(make("pendulum")), "")


@pytest.mark.parametrize("keys", ["up", "up=3", "up=0,1", "up=0.5", "up=99999999999"])
def test_bad_keys_are_refused(keys):
    with pytest.raises(ValueError, match="ENV_KEYS"):
        Controls(engine_of(make("pong")), keys)


def test_the_arrows_move_a_cursor_over_a_board():
    controls, envs = controls_of("go")
    frame = envs.render()
    assert chosen(controls, ["up", "left", "left"], set()) is None
    rows, columns = (controls.drawn_on(frame) != frame).any(2).nonzero()
    assert (rows.mean(), columns.mean()) == pytest.approx((51.2 * 4, 51.2 * 3), abs=1)
    assert chosen(controls, ["space", "down"], set()) == 3 * 9 + 2
    assert chosen(controls, [*["right"] * 20, "space"], set()) == 4 * 9 + 8
    assert chosen(controls, ["p"], set()) == 81
    envs.recv()
    envs.step([4 * 9 + 8] * 2)
    assert chosen(controls, ["space"], set()) is None  # there is a stone
