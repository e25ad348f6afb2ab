import numpy as np
import pytest
from playing import make

LEFT, FORWARD, RIGHT = range(3)


@pytest.mark.parametrize("length", [1, 10])
@pytest.mark.parametrize(("turn", "paying_cue"), [(LEFT, -1), (RIGHT, 1)])
def test_the_cue_is_seen_once_and_decides_the_reward(length, turn, paying_cue):
    envs = make("tmaze", 200, length=length)
    cues = envs.observations[:, 0].copy()
    assert set(cues) == {-1, 1}
    assert abs(cues.mean()) < 0.25

    walk = [LEFT, RIGHT] + [FORWARD] * (length + 2)  # with two bumps at each end
    for step, action in enumerate(walk, 1):
        observations, rewards, terminals, _, _ = envs.step(np.full(200, action))
        assert (observations == [0, step >= length + 2]).all()
        assert not rewards.any()
        assert not terminals.any()

    _, rewards, terminals, _, _ = envs.step(np.full(200, turn))
    assert terminals.all()
    assert (rewards == (cues == paying_cue)).all()
