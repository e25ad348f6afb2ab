"""The C MLP with layers of unequal widths, and the gradient of its inputs."""

import numpy as np
import pytest


@pytest.fixture(scope="module")
def mlp_passes(c_program):
    return c_program("mlp_passes", "nn/mlp.c")


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (5, 40, 17, 3), (37, 20, 256, 70, 19)], ids=str)
def test_backward_gives_the_gradients_of_the_weights_and_the_inputs(mlp_passes, activation, sizes):
    printed = list(map(np.array, mlp_passes(int(activation == "tanh"), *sizes)))
    *tensors, inputs = printed[::2]
    weights, biases = tensors[::2], tensors[1::2]
    assert [weight.shape for weight in weights] == list(zip(sizes[1:], sizes, strict=False))

    seen = [inputs]
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        x = seen[-1] @ weight.T + bias
        seen.append(np.tanh(x) if activation == "tanh" else np.maximum(x, 0))
    grad, expected = seen[-1] @ weights[-1].T + biases[-1], []
    for weight, x in zip(reversed(weights), reversed(seen), strict=True):
        expected[:0] = grad.T @ x, grad.sum(axis=0, keepdims=True)
        grad = grad @ weight
        if x is not inputs:
            grad *= 1 - x**2 if activation == "tanh" else x > 0
    for found, wanted in zip(printed[1::2], [*expected, grad], strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)
