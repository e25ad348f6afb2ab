import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import puffer

SINGLE_AGENT = [name for name in puffer.ocean.names() if puffer.make(name).agents_per_env == 1]


def test_exactly_the_single_agent_envs_are_registered():
    ids = {key for key in gymnasium.registry if key.startswith("puffer/")}
    assert ids == {f"puffer/{name}-v0" for name in SINGLE_AGENT}


@pytest.mark.filterwarnings("error", "ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("name", SINGLE_AGENT)
def test_each_env_passes_gymnasiums_checks(name):
    check_env(gymnasium.make(f"puffer/{name}-v0").unwrapped)


def test_a_single_env_plays_the_episodes_of_a_batch_with_its_seed():
    env = gymnasium.make("puffer/cartpole-v0", max_steps=3, gravity=2.0)
    batch = puffer.make("cartpole", env_kwargs={"max_steps": 3, "gravity": 2.0})
    assert np.array_equal(env.reset(seed=5)[0], batch.reset(seed=[5])[0][0])
    for _ in range(4):
        for step in range(3):
            observation, reward, terminated, truncated, _ = env.step(1)
            (shown,), *_ = batch.step([1])
            assert (reward, terminated, truncated) == (1.0, False, step == 2)
            assert np.array_equal(observation, batch.final_observations[0] if truncated else shown)
        with pytest.raises(puffer.UsageError, match="call reset"):
            env.step(1)
        assert np.array_equal(env.reset()[0], shown)


def test_the_picture_after_an_episode_shows_its_last_step():
    films = []
    for limit in 3, 50:
        env = gymnasium.make("puffer/pendulum-v0", max_steps=limit, render_mode="rgb_array_list")
        env.reset(seed=0)
        for _ in range(3):
            env.step(np.ones(1, np.float32))
        films.append([*env.render(), env.unwrapped.render()])
    assert np.array_equal(*films)
    assert not np.array_equal(films[0][2], films[0][3])


def test_action_masks_come_in_the_info():
    env, batch = gymnasium.make("puffer/g2048-v0"), puffer.make("g2048")
    _, info = env.reset(seed=1)
    batch.reset(seed=[1])
    for _ in range(20):
        assert info["action_mask"].tolist() == batch.action_masks[0].tolist()
        action = env.action_space.sample(info["action_mask"])
        info = env.step(action)[-1]
        batch.step([action])


def test_an_unknown_parameter_is_named():
    with pytest.raises(ValueError, match="did you mean gravity"):
        gymnasium.make("puffer/cartpole-v0", gravty=1)
