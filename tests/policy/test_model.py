"""A `NetSpec` in NumPy and in torch."""

import pickle

import numpy as np
import pytest

import puffer
from puffer.config.settings import PolicyConfig
from puffer.core.vec_env import engine_of
from puffer.policy.model import NumpyModel
from puffer.policy.net_spec import NetSpec
from puffer.policy.normalizer import Normalizer
from puffer.policy.spaces import PolicySpaces
from puffer.policy.torch.model import TorchModel


@pytest.mark.parametrize("separate_value", [False, True])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_numpy_and_torch_give_the_same_heads_also_after_pickling(separate_value, activation):
    spaces = PolicySpaces.of(engine_of(puffer.make("pendulum")).batch.spec)
    config = PolicyConfig(8, 3, activation, separate_value, action_gain=1.0)
    net, normalizer = NetSpec.actor_critic(spaces, config), Normalizer(np.ones(3), np.full(3, 4.0))
    obs, found = np.random.default_rng(0).normal(size=(5, 3)), []
    for kind in (NumpyModel, TorchModel):
        model = kind(net, spaces, net.initial_weights(0), normalizer)
        model.initial_state(0)  # a torch model has now built its network
        model = pickle.loads(pickle.dumps(model))
        found.append(model.forward(obs, model.initial_state(5), ("action", "value"))[0])
    for head in ("action", "value"):
        assert found[0][head].shape == (5, 1) and found[0][head].std() > 0.01
        np.testing.assert_allclose(found[0][head], found[1][head], atol=1e-5)
