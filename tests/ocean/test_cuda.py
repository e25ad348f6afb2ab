"""CudaEnv beside the CPU driver: on the host's stand-in, and on a GPU where there is one."""

import sys

import numpy as np
import pytest
import torch
from ocean import fixtures, stand_in
from torch.utils._python_dispatch import TorchDispatchMode

import puffer
from puffer.core.vec_env import engine_of
from puffer.ocean import catalog, cuda
from puffer.ocean.cuda.env import MAX_UNCHECKED_STEPS
from puffer.ocean.lockstep import compare

pytestmark = pytest.mark.no_sanitizer
on_gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


@pytest.fixture(params=["stand-in", pytest.param("gpu", marks=on_gpu)])
def make(request, monkeypatch):
    """Makes started CUDA envs."""
    if request.param == "stand-in":
        stand_in.install(monkeypatch)

    def make_started(name, num_envs=2, seed=0, copy=False, **params):
        definition = fixtures.definition(name)
        envs = cuda.make(definition, num_envs, "cuda", params=params, seed=seed, copy=copy)
        envs.reset()
        return envs

    return make_started


def on_cpu(name, num_envs=2, **params):
    envs = fixtures.make(name, num_envs, **params)
    envs.reset()
    return envs


def zeros(envs):
    return torch.zeros_like(envs.actions)


@pytest.mark.parametrize("name", [*catalog.names(), *fixtures.SOUND])
def test_the_kernels_give_the_cpu_drivers_bytes(make, name):
    subject = fixtures.subject(name)
    settings = {"num_envs": subject.num_envs, "max_steps": subject.limit}
    compare(on_cpu(name, **settings), make(name, **settings), 250, "between CPU and CUDA")


@pytest.mark.parametrize("copy", [True, False])
def test_results_are_tensors_that_are_the_callers_or_the_live_buffers(make, copy):
    envs = make("cartpole", 3, copy=copy)
    live = (envs.observations, envs.rewards, envs.terminals, envs.truncations)
    assert [tensor.dtype for tensor in live] == [torch.float32] * 2 + [torch.bool] * 2
    for result, buffer in zip(envs.step(zeros(envs))[:4], live, strict=True):
        assert torch.equal(result, buffer)
        assert (result.data_ptr() == buffer.data_ptr()) != copy
    envs.send(zeros(envs))
    *_, agent_ids, masks = envs.recv()
    assert masks[agent_ids].tolist() == [True] * 3


@pytest.mark.parametrize(
    "actions",
    [
        [2, 0, 1],
        np.array([1, 9, 0, 9, 2], np.uint16)[::-2],
        torch.tensor([[2], [0], [1]]),
        torch.tensor([2, 9, 0, 9, 1], dtype=torch.int32)[::2],
        torch.tensor([2, 0, 1], dtype=torch.uint8),
        torch.tensor([2, 0, 1], dtype=torch.bfloat16),
        torch.tensor([2.0, 0, 1], requires_grad=True),
    ],
)
def test_actions_may_have_any_type_that_fits(make, actions):
    assert make("counter", 3).step(actions)[0][:, 2].tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("name", "actions", "error", "message"),
    [
        ("counter", [0, 3], ValueError, "env 1, agent 0 was 3, but must be an integer from 0 to 2"),
        ("counter", [-1, 99], ValueError, "env 0, agent 0 was -1"),
        ("counter", [0, 0.7], ValueError, "was 0.7"),
        ("counter", torch.tensor([0, 2**32]), ValueError, "was 4.29497e"),
        ("dials", [[0, 4], [4, 0]], ValueError, r"action\[0\] for env 1"),
        ("mixed", [[0, 0, 0], [0, 0, np.nan]], ValueError, r"action\[2\] .* nan, .* finite"),
        ("mixed", [[0, 1e39, 0], [0, 0, 0]], ValueError, "was inf"),
        ("nim", [0, 99, 3, 99], ValueError, "env 1, agent 0 was 3"),
        ("counter", [0], ValueError, r"shape \(2,\), not \(1,\)"),
        ("counter", ["a", "b"], TypeError, "integers or floats"),
        ("counter", torch.zeros(2, dtype=torch.complex64), TypeError, "integers or floats"),
    ],
)
def test_a_bad_action_is_refused_before_any_env_steps(make, name, actions, error, message):
    envs, twin = make(name, copy=True), make(name)
    with pytest.raises(error, match=message):
        envs.step(actions)
    assert torch.equal(envs.step(zeros(envs))[0], twin.step(zeros(twin))[0])


@pytest.mark.parametrize("reader", ["synchronize", "reset", "snapshot"])
def test_without_copies_a_bad_action_holds_the_envs_until_it_is_reported(make, reader):
    envs = make("counter")
    envs.step([0, 7])
    observations, rewards, *_ = envs.step([1, 1])
    assert observations[:, 1].tolist() == rewards.tolist() == [0, 0]
    with pytest.raises(ValueError, match="was 7"):
        getattr(engine_of(envs) if reader == "synchronize" else envs, reader)()
    assert envs.step([1, 1])[0][:, 1].tolist() == [1, 1]


def test_a_bad_action_that_nobody_asks_about_is_raised_by_a_later_step(make):
    envs = make("counter")
    envs.step([0, 7])
    with pytest.raises(ValueError, match="was 7"):
        for _ in range(MAX_UNCHECKED_STEPS):
            envs.step(zeros(envs))


def test_a_mask_may_be_a_tensor_that_numpy_cannot_read(make, monkeypatch):
    envs, mask = make("cartpole", 3), [True, False, True]
    envs.step(zeros(envs))
    before, tensor = envs.observations.clone(), envs.terminals.new_tensor(mask)
    monkeypatch.setattr(torch.Tensor, "__array__", None)  # as for any that is not on the CPU
    envs.reset(mask=tensor)
    assert (envs.observations != before).any(1).tolist() == mask
    with pytest.raises(TypeError, match=r"one bool an env, not torch\.bfloat16"):
        envs.reset(mask=tensor.bfloat16())
    with pytest.raises(ValueError, match=r"shape \(3,\), not \(2,\)"):
        envs.reset(mask=tensor[:2])


def test_set_attr_and_restore_write_to_the_same_buffers(make):
    envs = make("counter", length=50)
    envs.set_attr("length", 2)
    start = envs.snapshot()
    for _ in range(2):
        assert [envs.step(zeros(envs))[2].tolist() for _ in range(2)] == [[False] * 2, [True] * 2]
        envs.restore(start)


def test_a_records_envs_snapshot_moves_between_devices_and_a_lanes_envs_is_refused(make):
    source, target, back = on_cpu("snake", seed=5), make("snake"), on_cpu("snake")
    target.restore(source.snapshot())
    compare(source, target, 10, "after restoring on CUDA")
    back.restore(target.snapshot())
    compare(back, target, 10, "after restoring on the CPU")
    with pytest.raises(ValueError, match="block size is 64, not 1"):
        make("counter").restore(on_cpu("counter").snapshot())


def test_too_many_envs_are_refused_with_the_bytes_needed(make):
    with pytest.raises(ValueError, match=r"would need [\d,]+ bytes"):
        make("cartpole", 10**12)


def test_make_stops_if_the_device_disagrees_with_the_cpu(monkeypatch):
    class Drifting(stand_in.HostKernels):
        def launch(self, name, blocks, arguments):
            super().launch(name, blocks, arguments)
            if name == "pf_reset":
                super().launch(name, blocks, [*arguments[:-1], 0])

    stand_in.install(monkeypatch)
    assert isinstance(puffer.make("cartpole", 4, device="cuda").reset()[0], torch.Tensor)
    monkeypatch.setattr(cuda.gpu, "Kernels", Drifting)
    with pytest.raises(puffer.EnvError, match="observations differ between the CPU and cuda"):
        puffer.make("cartpole", 4, device="cuda")


def test_a_step_without_copies_reads_nothing_and_makes_no_tensor():
    operations = []

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            operations.append(function)
            return function(*args, **(kwargs or {}))

    for device in ("cpu", "meta"):
        envs = stand_in.make("nim", 4, device=device)
        envs.reset()
        actions = zeros(envs).long()
        with Recording():
            envs.step(actions)
    assert set(operations) <= {torch.ops.aten.detach.default}


def test_nothing_is_read_during_a_capture():
    envs = stand_in.make("counter", 2, copy=True)
    envs.reset()
    engine_of(envs)._kernels.capturing = True
    envs.step([0, 7])
    with pytest.raises(ValueError, match="was 7"):
        engine_of(envs).synchronize()


@pytest.mark.parametrize("name", [pytest.param(n, marks=on_gpu) for n in ("cartpole", "snake")])
def test_a_captured_step_replays(name):
    envs, twin = puffer.make(name, 100, device="cuda", seed=0, copy=False), on_cpu(name, 100)
    envs.reset()
    actions, graph = zeros(envs), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        envs.step(actions)
    for step in range(50):
        actions.fill_(step % 2)
        graph.replay()
        expected = twin.step(np.full(twin.num_agents, step % 2))[0]
        np.testing.assert_array_equal(envs.observations.cpu(), expected)


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("cartpole", {"device": "cuda"}, "needs a GPU, but torch has none"),
        ("cartpole", {"device": "gpu"}, 'must be "cpu", "cuda" or "cuda:N"'),
        ("cartpole", {"device": "cuda", "threads": 2}, "threads=2 does not apply"),
        ("CartPole-v1", {"device": "cuda"}, "device='cuda' does not apply"),
    ],
)
def test_a_device_that_cannot_be_used_is_a_clear_error(monkeypatch, env, arguments, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ValueError, match=message):
        puffer.make(env, **arguments)


def test_a_missing_torch_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ValueError, match="pip install torch"):
        puffer.make("cartpole", device="cuda")
    assert puffer.make("cartpole", device="cpu").reset()[0].shape == (1, 4)


@pytest.mark.parametrize("name", ["acrobot", "pong", "snake"])
def test_a_picture_is_the_one_that_the_cpu_draws(make, name):
    ours, theirs = make(name, 3), on_cpu(name, 3)
    compare(theirs, ours, 5, "before drawing")
    np.testing.assert_array_equal(ours.render(2), theirs.render(2))
    assert not np.array_equal(ours.render(1), ours.render(2))


@pytest.mark.parametrize(
    ("name", "array", "shape", "parameter"),
    [("shop", "prices", (5, 2), "demand"), ("traffic", "demand", (2, 4, 4), "load")],
)
def test_data_and_own_parameters_reach_the_kernels(make, name, array, shape, parameter):
    first, second = np.random.default_rng(0).random((2, *shape))
    both = [build(name, 3, max_steps=9, **{array: first}) for build in (on_cpu, make)]
    for change in (
        lambda envs: envs.set_attr_each(parameter, [0.5, 2, 9]),
        lambda envs: envs.set_attr(array, second),
        lambda envs: envs.set_attr(parameter, 1),
    ):
        for envs in both:
            change(envs)
        compare(*both, 20, "between CPU and CUDA")
