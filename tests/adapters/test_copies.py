import copy
import pickle

import gymnasium
import numpy as np
import pytest

import puffer

pytestmark = pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"]
)


def test_a_gymnasium_envs_copy_has_its_parameters_picture_and_future(clone):
    env = gymnasium.make("puffer/cartpole-v0", gravity=3.0, max_steps=2, render_mode="rgb_array")
    np.testing.assert_equal(clone(env).reset(seed=1), env.reset(seed=1))
    for act in [lambda one: one.step(1)] * 2 + [lambda one: one.reset()]:
        twin = clone(env)
        np.testing.assert_equal(act(twin), act(env))
        np.testing.assert_equal(clone(env).render(), env.render())
        twin.close()


@pytest.mark.parametrize("api", ["aec", "parallel"])
def test_a_pettingzoo_envs_copy_can_try_moves_by_itself(clone, api):
    def move(env, column):
        if api == "parallel":
            return env.step(dict.fromkeys(env.agents, column))
        env.step(column)
        return env.agent_selection, env.last()

    env = puffer.to_pettingzoo("connect4", api=api)
    env.reset(seed=0)
    move(env, 3)
    twin = clone(env)
    move(clone(env), 0)
    np.testing.assert_equal([move(twin, 2), move(twin, 5)], [move(env, 2), move(env, 5)])
