"""What the torch learner does only for speed, beside the plain way."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from torch_runs import advance, chaos, learner_for

from puffer.core.batch import Field
from puffer.policy.torch import networks

pytestmark = pytest.mark.no_sanitizer


@pytest.mark.parametrize(
    "backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.exhaustive)]
)
def test_torch_compile_trains_as_eager_calls_do(backend, monkeypatch, tmp_path):
    """Both backends trace the same graphs, and Inductor then takes half a minute to build them."""
    torch._dynamo.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    results, graphs = [], torch._dynamo.utils.counters["stats"]["unique_graphs"]
    for torch_compile in (False, True):
        envs = chaos(action_space=Box(-1, 1, (2,)))
        learner = learner_for(envs, {"num_layers": 1}, torch_compile=torch_compile)
        losses = advance(learner, 3)
        results.append(learner.model().weights | vars(losses))
    assert 2 <= torch._dynamo.utils.counters["stats"]["unique_graphs"] - graphs <= 6
    for key, value in results[0].items():
        np.testing.assert_allclose(results[1][key], value, atol=1e-4, err_msg=key)


def test_many_images_give_the_same_features_and_gradients_in_parts(monkeypatch):
    field = Field("", "box", "uint8", (2, 36, 36))
    encoder = type("Encoder", (), {"columns": {}, "key": lambda self, field: "image"})()
    layers = networks._Convolutional(field, encoder, networks.Grid.of(field))
    inputs, results = {"image": torch.randint(256, (7, 2, 36, 36), dtype=torch.uint8)}, []
    for at_a_time in (7, 3):
        monkeypatch.setattr(networks, "_CPU_IMAGES", at_a_time)
        features = layers(inputs)
        results.append([features, *torch.autograd.grad(features.sum(), [*layers.parameters()])])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
