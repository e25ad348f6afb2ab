from collections import deque

import numpy as np
import pytest
from playing import make

KEYS = "urdl!."  # up, right, down, left, use, wait
COUNTER, POT, ONIONS, DISHES, HATCH, LYING, IN_POT, STEPS_LEFT, READY, OWN, OTHER = (
    *range(6),
    *range(8, 13),
)
NOTHING, ONION, DISH, SOUP = range(4)
STEPS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def planes(observation):
    return observation[: 13 * 45].reshape(13, 5, 9)


def where(observation, plane):
    return [(int(y), int(x)) for y, x in np.argwhere(planes(observation)[plane])]


def carried(observation):
    return int(observation[-12:-8].argmax())


def kitchen(**params):
    """One in which agent 0 starts at the layout's 1."""
    everyone = (make("kitchen", seed=seed, **params) for seed in range(20))
    return next(
        e for e in everyone if where(e.observations[0], OWN) < where(e.observations[1], OWN)
    )


def play(envs, first, second=""):
    pairs = zip(first.ljust(len(second), "."), second.ljust(len(first), "."), strict=True)
    return np.array([envs.step([KEYS.index(key) for key in pair])[1] for pair in pairs])


# #O#P#
# #1  D
# O  2#
# ##S##
THREE_ONIONS = "!rru!llu" * 2 + "!rru!"


def test_a_soup_from_onions_to_the_hatch():
    envs = kitchen(hint=0.25, max_steps=47)
    rewards = play(envs, THREE_ONIONS + "r!u")
    assert np.flatnonzero(rewards[:, 0]).tolist() == [4, 12, 20, 22]
    assert planes(envs.observations[1])[[IN_POT, STEPS_LEFT, READY], 0, 3].tolist() == [3, 16, 0]
    assert not play(envs, "!" * 16).any() and carried(envs.observations[0]) == DISH
    assert play(envs, "!ld!...").T.tolist() == [[0.25, 0, 0, 1, 0, 0, 0]] * 2
    assert envs.truncations.all() and envs.episode_metrics["soups"] == 1


def test_a_full_pot_takes_no_more_and_a_dish_is_needed_only_once():
    envs = kitchen(hint=1)
    play(envs, THREE_ONIONS)
    assert not play(envs, "llu!rru!").any() and carried(envs.observations[0]) == ONION
    rewards = play(envs, "ll", ".ur!lu!rr!")  # it puts one dish down, and takes another
    assert rewards[:, 0].tolist() == [0, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    assert carried(envs.observations[1]) == DISH and where(envs.observations[0], LYING + 1) == [
        (0, 2)
    ]


def test_the_hatch_takes_only_soup():
    envs = kitchen()
    assert not play(envs, "!rd!").any() and carried(envs.observations[0]) == ONION


@pytest.mark.parametrize(
    ("first", "second", "places", "collisions"),
    [
        ("r.", ".u", [(1, 2), (1, 3)], 0),
        ("rr", ".u", [(1, 2), (2, 3)], 1),  # the same cell
        ("rr", "ul", [(1, 2), (1, 3)], 1),  # a swap
        ("rr", "u.", [(1, 2), (1, 3)], 1),  # into one who stands still
        ("rr", "ud", [(1, 3), (2, 3)], 0),  # following
    ],
)
def test_cooks_cannot_meet_or_pass_through_each_other(first, second, places, collisions):
    play(envs := kitchen(max_steps=2), first, second)
    last = envs.final_observations
    assert where(last[0], OWN) + where(last[0], OTHER) == places
    assert where(last[1], OTHER) + where(last[1], OWN) == places
    assert envs.episode_metrics["collisions"] == collisions


def test_an_onion_is_handed_over_a_counter():
    play(envs := kitchen(layout=3, max_steps=6), "!r!", "l..!u!")
    assert planes(envs.final_observations[0])[IN_POT, 0, 3] == 1
    assert envs.episode_metrics["handovers"] == 1


def test_a_new_layout_waits_for_a_reset():
    envs = kitchen(max_steps=2)
    envs.set_attr("layout", 4)
    assert [len(where(envs.step([5, 5])[0][0], POT)) for _ in range(2)] == [1, 2]


def go_and_use(observation, targets):
    """The first action on the shortest way to use one of `targets`; None if there is no way."""
    blocked = planes(observation)[[COUNTER, POT, ONIONS, DISHES, HATCH, OTHER]].any(0)
    start = (*where(observation, OWN)[0], observation[-16:-12].argmax())
    queue, first = deque([start]), {start: 4}
    while queue:
        y, x, facing = now = queue.popleft()
        if (y + STEPS[facing][0], x + STEPS[facing][1]) in targets:
            return first[now]
        for action, (down, across) in enumerate(STEPS):
            to = (y, x) if blocked[y + down, x + across] else (y + down, x + across)
            if (*to, action) not in first:
                first[*to, action] = action if now == start else first[now]
                queue.append((*to, action))
    return None


def scripted(observation, rng):
    """It does what is next needed, and leaves on the divide what it cannot take further."""
    full = [pot for pot in where(observation, POT) if planes(observation)[IN_POT][pot] == 3]
    lying = [where(observation, LYING + kind) for kind in range(3)]
    dish_is_out = observation[-4:].argmax() == DISH
    wants_dish = (
        full
        and not dish_is_out
        and not (lying[1] and rng.random() < 0.9 and go_and_use(observation, full) is None)
    )
    sources = (
        where(observation, DISHES) + lying[1]
        if wants_dish
        else where(observation, ONIONS) + lying[0]
    )
    targets = {
        NOTHING: sources,
        ONION: [pot for pot in where(observation, POT) if pot not in full],
        DISH: full,
        SOUP: where(observation, HATCH),
    }[carried(observation)]
    action = go_and_use(observation, targets)
    if (
        action is None
        and carried(observation)
        and go_and_use(observation, where(observation, POT)) is None
    ):
        room = [
            (y, 2)
            for y in range(1, 4)
            if planes(observation)[COUNTER, y, 2] and not any((y, 2) in kind for kind in lying)
        ]
        action = go_and_use(observation, room[carried(observation) == ONION :])
    return rng.integers(4) if action is None or rng.random() < 0.1 else action


@pytest.mark.parametrize(("layout", "soups"), list(enumerate([3, 6, 3, 2, 2])))
def test_scripted_cooks_serve_soup_in_every_layout(layout, soups):
    envs, rng = kitchen(layout=layout), np.random.default_rng(0)
    for _ in range(400):
        envs.step([scripted(observation, rng) for observation in envs.observations])
    assert envs.episode_metrics["soups"] >= soups
    assert envs.episode_returns[0] == envs.episode_metrics["soups"]
