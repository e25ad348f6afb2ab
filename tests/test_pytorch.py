from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.distributions import Normal
from toy_envs import Scripted

import puffer
from puffer.pytorch import layer_init, nativize_dtype, nativize_tensor, sample_logits


def rows_and_layout(space, value):
    envs = puffer.make(partial(Scripted, space, [value]), 2, backend="serial")
    return torch.from_numpy(envs.reset()[0]), nativize_dtype(envs.driver_env.emulated)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
def test_rows_become_views_that_are_nested_like_the_observation(dtype):
    space = spaces.Dict(a=spaces.Box(0, 9, (1, 3), dtype), b=spaces.Tuple([spaces.Discrete(9)]))
    rows, layout = rows_and_layout(space, {"a": [[1, 2, 3]], "b": (4,)})
    nested = nativize_tensor(rows, layout)
    assert nested["a"].tolist() == [[[1, 2, 3]]] * 2 and nested["b"]["f0"].tolist() == [[4]] * 2
    with pytest.raises(TypeError, match="own dtype"):
        nativize_tensor(rows.float(), layout)


def test_a_plain_box_keeps_its_shape():
    rows, layout = rows_and_layout(spaces.Box(0, 9, (2, 2)), [[1, 2], [3, 4]])
    assert torch.equal(nativize_tensor(rows, layout), rows)


def test_a_layer_gets_orthogonal_weights_and_need_have_no_bias():
    layer = layer_init(torch.nn.Linear(5, 3), 2, bias_const=0.25)
    torch.testing.assert_close(layer.weight @ layer.weight.T, 4 * torch.eye(3))
    assert layer.bias.tolist() == [0.25] * 3
    assert layer_init(torch.nn.Linear(2, 2, bias=False)).bias is None


def test_each_index_is_drawn_from_its_own_logits_and_scored_again_with_a_gradient():
    sure = torch.tensor([[-torch.inf, 0, -torch.inf]] * 4)
    even = torch.zeros(4, 2, requires_grad=True)
    actions, log_probs, entropies = sample_logits([sure, even])
    assert actions.shape == (4, 2) and actions[:, 0].tolist() == [1] * 4
    assert [*(-log_probs).tolist(), *entropies.tolist()] == pytest.approx([np.log(2)] * 8)
    sample_logits([sure, even], actions)[1].sum().backward()
    assert even.grad.argmax(1).tolist() == actions[:, 1].tolist()
    assert sample_logits(sure)[0].tolist() == [1] * 4


def test_a_normal_is_summed_over_each_row():
    normal = Normal(torch.zeros(4, 2), torch.ones(4, 2))
    actions, log_probs, entropies = sample_logits(normal)
    torch.testing.assert_close(log_probs, -(actions**2).sum(1) / 2 - np.log(2 * np.pi))
    assert entropies.tolist() == pytest.approx([np.log(2 * np.pi * np.e)] * 4)
