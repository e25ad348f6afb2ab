import pytest
import torch

from puffer.policy.torch.muon import Muon


@pytest.mark.parametrize("shape", [(8, 32), (32, 8)])
def test_a_matrix_takes_a_nearly_orthogonal_step_and_the_rest_take_adams(shape):
    matrix, rest = torch.zeros(shape), torch.zeros(2)
    matrix.grad = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    rest.grad = torch.tensor([3.0, -0.5])
    Muon([matrix], rest, torch.tensor(0.1), (0.9, 0.99), 1e-8).step()
    values = torch.linalg.svdvals(matrix) / (0.1 * 0.2 * 32**0.5)
    assert values.min() > 0.6 and values.max() < 1.3 and (matrix * matrix.grad).sum() < 0
    assert rest.tolist() == pytest.approx([-0.1, 0.1])
