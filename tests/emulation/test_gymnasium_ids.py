"""Every id that Gymnasium itself registers can be made, reset and stepped."""

import gymnasium
import numpy as np
import pytest
from gymnasium.error import DependencyNotInstalled
from small_runs import train

import puffer
from puffer.core.vec_env import engine_of

# The others only explain that they were removed, or are written in JAX, which no test installs.
FAMILIES = ("box2d", "classic_control", "mujoco", "toy_text")
IDS = [
    name
    for name, spec in gymnasium.registry.items()
    if str(spec.entry_point).startswith(tuple(f"gymnasium.envs.{one}." for one in FAMILIES))
]
pytestmark = pytest.mark.filterwarnings("ignore:.*(out of date|builtin type)")


def test_the_ids_cover_every_family():
    assert {"LunarLander-v3", "CartPole-v1", "Hopper-v5", "Blackjack-v1"} <= set(IDS)


@pytest.mark.parametrize("name", IDS)
def test_an_id_gives_the_first_steps_of_the_raw_env(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its warnings to a file
    try:
        raw = gymnasium.make(name)
    except (ImportError, DependencyNotInstalled) as error:  # an old MuJoCo; Box2D on a new Python
        pytest.skip(str(error))
    with raw, puffer.make(name, 2, backend="serial") as envs:
        own = engine_of(envs).structure.own_observation
        np.testing.assert_equal(own(envs.reset(seed=[3, 4])[0][0]), raw.reset(seed=3)[0])
        envs.action_space.seed(0)
        for _ in range(3):
            actions = envs.action_space.sample()
            rows, rewards, *_ = envs.step(actions)
            observation, reward, terminated, truncated, _ = raw.step(actions[0])
            assert rewards[0] == np.float32(reward)
            if terminated or truncated:
                break
            np.testing.assert_equal(own(rows[0]), observation)


def test_lunar_lander_trains_on_the_backend_that_auto_chooses():
    pytest.importorskip("Box2D")
    run = train("LunarLander-v3", eval_episodes=2)
    assert run.steps == 256 and np.isfinite(run.eval_return)
