"""A collector, a network and a buffer, built with no algorithm."""

import numpy as np
import pytest
from scripted_envs import Scripted, random_script

from puffer.config.settings import PolicyConfig
from puffer.native._binding import Runtime
from puffer.native.memory import Heap
from puffer.policy.model import NumpyModel
from puffer.policy.net_spec import NetSpec
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.native.buffer import NativeBuffer
from puffer.rollout.native.collector import NativeCollector
from puffer.rollout.native.network import NativeNetwork

STEPS, ROWS = 5, 70


def started():
    engine = Scripted(random_script(STEPS + 2, ROWS))
    engine.async_reset(None)
    return engine, PolicySpaces.of(engine.batch.spec)


def parts(allocate, **policy):
    engine, spaces = started()
    net = NetSpec.actor_critic(spaces, PolicyConfig(**policy))
    model = NumpyModel(net, spaces, net.initial_weights(0), None)
    collector = NativeCollector(engine, spaces, Runtime(1, allocate))
    network = NativeNetwork(net, collector.spec)
    network.load(model)
    return model, collector, network.behaviour, NativeBuffer(network.behaviour, STEPS, 0)


@pytest.mark.parametrize("separate_value", [False, True])
def test_a_model_and_an_engine_fill_a_buffer_in_the_callers_memory(separate_value):
    memory, used = np.zeros(2**21, np.uint8), 1  # not aligned

    def allocate(size):
        nonlocal used
        used += size
        return memory[used - size : used]

    model, collector, behaviour, buffer = parts(allocate, separate_value=separate_value)
    assert collector.collect(behaviour, buffer, STEPS).steps == STEPS * ROWS
    samples = {name: array[: STEPS * ROWS] for name, array in buffer.samples().items()}
    assert all(np.shares_memory(array, memory) for array in samples.values() if array.size)
    seen = np.concatenate(collector.engine.script.observations[:STEPS])
    np.testing.assert_array_equal(samples["obs"], seen)
    values = model.forward(seen, None, ["value"])[0]["value"]
    np.testing.assert_allclose(samples["value"], values.ravel(), atol=1e-5)


def test_a_rollout_longer_than_its_buffer_is_stopped():
    _, collector, behaviour, buffer = parts(Heap("a test"))
    with pytest.raises(RuntimeError, match="no room"):
        collector.collect(behaviour, buffer, STEPS + 3)


def test_a_buffer_made_for_another_collector_is_refused():
    _, collector, behaviour, _ = parts(Heap("a test"))
    with pytest.raises(ValueError, match="the collector's spec"):
        collector.collect(behaviour, parts(Heap("a test"))[3], STEPS)


def test_too_little_memory_from_the_caller_is_refused():
    with pytest.raises(ValueError, match="contiguous bytes"):
        parts(lambda size: np.zeros(size - 1, np.uint8))
