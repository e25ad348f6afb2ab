import numpy as np
import pytest
from fragile_envs import fragile

import puffer


def streams(envs, rounds):
    """What each env gave through `recv`, under actions that follow from its observations."""
    seen, order = {env: [] for env in range(envs.num_envs)}, []
    envs.async_reset(seed=1)
    for _ in range(rounds):
        observations, rewards, terminals, _, _, ids, masks = envs.recv()
        assert len(ids) == envs.batch_size and masks.all()
        assert np.array_equal(envs.observations[ids], observations)
        for row, env in enumerate(ids):
            seen[env].append((observations[row].tobytes(), rewards[row], terminals[row]))
        order += ids.tolist()
        envs.send(observations[:, 2] < 0)
    return seen, order


@pytest.mark.parametrize("batch_size", [2, 4])
def test_batches_come_in_turn_and_equal_whole_steps(make, batch_size):
    expected, _ = streams(puffer.make("CartPole-v1", 6, backend="serial"), 30)
    envs = make("CartPole-v1", 6, batch_size=batch_size, copy=False)
    assert streams(envs, 180 // batch_size) == (expected, list(range(6)) * 30)


def test_first_ready_passes_over_a_slow_env():
    with puffer.make(fragile(3), num_workers=3, batch_size=2, first_ready=True) as envs:
        envs.set_attr("delay", 0.5, indices=1)
        envs.async_reset()
        visits = np.zeros(3, int)
        for _ in range(30):
            observations, *_, ids, _ = envs.recv()
            assert observations[:, :2].tolist() == [[env, visits[env]] for env in ids]
            visits[ids] += 1
            envs.send([0, 0])
    assert visits[1] < visits[0] / 2


def test_calls_out_of_order_and_bad_actions_lose_nothing(make):
    envs = make(fragile(3), batch_size=2)
    envs.async_reset()
    with pytest.raises(puffer.UsageError, match="batch_size"):
        envs.step([0, 0, 0])
    with pytest.raises(puffer.UsageError, match="recv first"):
        envs.send([0, 0])
    envs.recv()
    with pytest.raises(puffer.UsageError, match="send first"):
        envs.recv()
    envs.send([0, 0])
    assert envs.recv()[5].tolist() == [2, 0]
    for actions, message in [([0, 9], "env 0 is 9"), ([0], "shape")]:
        with pytest.raises(ValueError, match=message):
            envs.send(actions)
    envs.send([0, 0])
    assert [state[1] for state in envs.get_attr("state")] == [2, 1, 1]
    assert envs.recv()[0][:, :2].tolist() == [[1, 1], [2, 1]]
