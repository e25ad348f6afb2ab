"""The binding's classes, put together in ways that PPO does not."""

import gc

import numpy as np
import pytest

from puffer.native._binding import ActorCritic, Mlp, Optimizer, RolloutSpec, Runtime
from puffer.native.memory import Heap


def runtime():
    return Runtime(2, Heap("a test"))


def spec_of(runtime):
    shape = {"features": 3, "obs_dtype": "float32", "choices": [2], "scaling": [[]] * 4}
    envs = {"num_envs": 4, "agents": 1, "block_envs": None}
    return RolloutSpec(runtime, **shape, **envs, has_action_masks=False)


def test_a_layers_tensors_have_torchs_shapes_and_do_not_overlap():
    layers = Mlp(runtime(), 5, [20, 256, 3], "relu").layers()
    views = [tensor.unpadded(tensor.weights) for layer in layers for tensor in layer]
    gc.collect()
    shapes = [(20, 5), (1, 20), (256, 20), (1, 256), (3, 256), (1, 3)]
    assert [view.shape for view in views] == shapes
    for number, view in enumerate(views):
        assert not view.any()
        view[:] = number + 1
    assert [np.unique(view).tolist() for view in views] == [[1], [2], [3], [4], [5], [6]]


def test_each_optimizer_has_moments_for_just_the_tensors_in_its_list():
    shared = runtime()
    (weight, bias), _ = Mlp(shared, 3, [4, 2], "tanh").layers()
    _, (other, _) = Mlp(shared, 3, [4, 2], "tanh").layers()
    first, second = Optimizer(shared, [other, weight], [weight]), Optimizer(shared, [weight], [])
    first.arrays(weight)["moment1"][:] = 1
    assert not first.arrays(other)["moment1"].any()
    assert not second.arrays(weight)["moment1"].any()
    with pytest.raises(ValueError, match="not in list"):
        first.arrays(bias)


def test_parts_that_do_not_fit_together_are_refused():
    ours, theirs = runtime(), runtime()
    spec, fits = spec_of(ours), Mlp(ours, 3, [4, 3], "relu")
    policy = ActorCritic(spec, fits, fits)
    for unfit in [(theirs, 3, [4, 3]), (ours, 2, [4, 3]), (ours, 3, [4, 2])]:
        mlp = Mlp(*unfit, "relu")
        with pytest.raises(ValueError, match="runtime, inputs and outputs"):
            ActorCritic(spec, mlp, mlp)
    with pytest.raises(ValueError, match="optimizer's runtime"):
        Optimizer(theirs, fits.layers()[0], [])
    with pytest.raises(ValueError, match="an entry for each feature"):
        policy.set_normalizer(*np.ones((2, 4), np.float32), 10)


@pytest.mark.parametrize("hidden_layers", [0, 17])
def test_too_few_layers_or_too_many_are_refused(hidden_layers):
    with pytest.raises(ValueError, match=f"from 1 to 16, not {hidden_layers}"):
        Mlp(runtime(), 3, [4] * hidden_layers + [1], "relu")


def test_a_heap_refuses_what_would_not_fit_beside_its_earlier_arrays(monkeypatch):
    monkeypatch.setattr("puffer.util.machine.usable_memory", lambda: 1000)
    monkeypatch.setattr("puffer.util.machine.memory_in_use", lambda: 0)
    heap = Heap("a rollout")
    assert heap(600).shape == (600,)
    with pytest.raises(ValueError, match="a rollout would need 1,200 bytes"):
        heap(600)
