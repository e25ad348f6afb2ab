"""The C collector, with a behaviour and a buffer that are not PPO's. They are in replay.c."""

import pytest

ENVS, STEPS, ROLLOUTS = 150, 6, 2
STILL_OPEN, BY_NEXT_ACTION, TERMINATED, TRUNCATED, CUT = range(-2, 3)


@pytest.fixture(scope="module")
def replay(c_program):
    return c_program(
        "replay", "rl/collect.c", "rl/features.c", "os/pool.c", per_isa=["rl/observations.c"]
    )


def acts(env, time):
    return (env + 2 * time) % 3 != 0


def transition(env, start):
    """[env, time, action, its noise, reward, next observation's time, ending]."""
    action, reward = (env + start) % 4, 0
    opened = [env, start, action, 10_000 * (start // STEPS + 1) + ENVS * (start % STEPS) + env]
    for time in range(start + 1, STEPS * ROLLOUTS + 1):
        reward += time + 100 * action * (time == start + 1)  # a masked row is sent action 0
        if (env + time) % 7 == 0:
            return [*opened, reward, -1, TERMINATED]
        if (env + time) % 5 == 0:
            return [*opened, reward, 200 + time, TRUNCATED]
        if acts(env, time):
            return [*opened, reward, time, BY_NEXT_ACTION if time % STEPS else CUT]
    return [*opened, reward, -1, STILL_OPEN]


EXPECTED = [
    transition(env, time)
    for env in range(ENVS)
    for time in range(STEPS * ROLLOUTS)
    if acts(env, time)
]


@pytest.mark.parametrize("regions", [1, 3])
def test_a_replay_buffer_gets_each_transition_with_its_raw_next_observation(replay, regions):
    assert {ending for *_, ending in EXPECTED} == set(range(STILL_OPEN, CUT + 1))
    result = replay(regions, 0)
    assert (result["pauses"], sorted(result["transitions"])) == (0, EXPECTED)


@pytest.mark.parametrize(("regions", "pause_every"), [(1, 1), (3, 4), (4, 7)])
def test_a_step_that_returns_early_is_finished_by_the_caller(replay, regions, pause_every):
    result = replay(regions, pause_every)
    assert result["pauses"] >= ROLLOUTS
    assert sorted(result["transitions"]) == EXPECTED
