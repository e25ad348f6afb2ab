import pytest
from toy_envs import Counter

import puffer
from puffer.util.machine import usable_cores

PUFFERLIB_DEFAULTS = {
    "num_workers": "auto",
    "batch_size": "auto",
    "zero_copy": True,
    "overwork": False,
}


@pytest.mark.parametrize(
    ("env", "backend", "batch_size"),
    [(Counter, "Multiprocessing", 2), (Counter, "Serial", 4), ("cartpole", "PufferEnv", 4)],
)
def test_pufferlibs_default_arguments_work(env, backend, batch_size):
    with puffer.make(env, num_envs=4, backend=backend, **PUFFERLIB_DEFAULTS) as envs:
        envs.async_reset(0)
        observations = envs.recv()[0]
        assert envs.agents_per_batch == batch_size and envs.driver_env.num_agents == 1
        assert observations.shape == (batch_size, *envs.driver_env.single_observation_space.shape)


def test_without_zero_copy_batches_may_be_gathered_and_still_come_in_turn():
    def turns(**arguments):
        with puffer.make(Counter, 3, batch_size=2, num_workers=2, **arguments) as envs:
            envs.async_reset(0)
            return [(envs.recv()[5].tolist(), envs.send([0, 0]))[0] for _ in range(30)]

    assert turns(zero_copy=False) == turns()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"zero_copy": True, "batch_size": usable_cores() + 1}, "divides num_envs"),
        ({"zero_copy": True, "batch_size": 1, "first_ready": True}, "leave out first_ready"),
        ({"overwork": False, "num_workers": usable_cores() + 1}, "overwork=False allows"),
    ],
)
def test_a_layout_that_the_arguments_forbid_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        puffer.make(Counter, usable_cores() + 2, **arguments)
