import pytest
from toy_envs import Counter

import puffer
from puffer.machine import usable_cores
from puffer.vector.batching import batching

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


def test_without_zero_copy_the_first_ready_come_wherever_there_is_a_choice():
    assert batching(8, 4, False, False, may_overlap=True) == (4, True)
    assert batching(8, 4, False, False, may_overlap=False) == (4, False)
    assert batching(8, None, False, False, may_overlap=True) == (8, False)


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
