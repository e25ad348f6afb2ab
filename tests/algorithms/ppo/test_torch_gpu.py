"""The CUDA path, as far as it can be checked without a GPU, and the rest where there is one."""

import warnings
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from learners import weights_of
from ocean import fixtures, stand_in
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch_runs import (
    Remembering,
    advance,
    assert_same_tensors,
    chaos,
    configured,
    learner_for,
)

import puffer
from puffer.algorithms.ppo.common import Rates
from puffer.algorithms.ppo.torch import TorchPpo
from puffer.core.vec_env import engine_of
from puffer.rollout.torch import gpu
from puffer.training import loop
from puffer.training.plan import plan_run
from puffer.training.trainer import start_envs
from puffer.util.ranks import ALONE

on_gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


class Trace(TorchDispatchMode):
    """Lists the operations, and the arguments that a graph would bake in. No CPU tensor passes."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        # Fused Adam returns nothing, and has no meta kernel for a rate that is a tensor.
        is_adam = operation is torch.ops.aten._fused_adam_.tensor_lr
        result = None if is_adam else operation(*args, **kwargs or {})
        for leaf in tree_leaves([args, kwargs, result]):
            assert not isinstance(leaf, torch.Tensor) or leaf.is_meta, f"{operation} used the CPU"
        given = [getattr(leaf, "shape", leaf) for leaf in tree_leaves([args, kwargs])]
        self.operations.append((operation, given))
        return result


@pytest.mark.parametrize(
    ("name", "policy", "module", "optimizer"),
    [
        ("cartpole", {}, None, "adam"),
        ("nim", {"core": "lstm", "separate_value": False}, None, "muon"),
        ("mixed", {"core": "mingru", "encoder": "fields"}, None, "adam"),
        ("snake", {"encoder": "fields"}, None, "adam"),
        ("relay", {}, Remembering, "adam"),
        ("python", {"core": "mingru"}, None, "adam"),
    ],
)
def test_graphs_need_no_host_and_do_the_same_work_each_time(
    name, policy, module, optimizer, monkeypatch
):
    traces = {}

    def traced(graphed):
        with Trace() as trace:
            result = graphed._work()
        assert traces.setdefault(graphed._name, trace.operations) == trace.operations
        return result

    def invented(tensor):
        zeros = torch.zeros(tensor.shape, dtype=tensor.dtype).numpy()
        if tensor is learner_totals:
            zeros[:-1] = 3
        return zeros

    learner_totals = None
    monkeypatch.setattr(gpu.CudaGraph, "__call__", traced)
    monkeypatch.setattr(gpu, "fetch", invented)
    envs = chaos(batch_size=2) if name == "python" else stand_in.make(name, 4, device="meta")
    config = configured(policy | {"num_layers": 1}, horizon=2, optimizer=optimizer)
    engine = engine_of(envs)
    start_envs(engine, 0, ALONE)
    plan = plan_run(config.updated({"train": {"device": "auto"}}), engine, module, ALONE, 0)
    learner = TorchPpo(replace(plan, device="meta"), engine)
    learner_totals = learner._advantages.totals
    advance(learner)
    advance(learner, rates=Rates(0.5, 0.3, 0.7))
    assert len(traces) == (7 if name == "python" else 5) and all(traces.values())


@pytest.mark.parametrize(
    ("name", "core"), [("pendulum", "none"), ("nim", "lstm"), ("relay", "none")]
)
def test_envs_on_the_device_train_as_those_on_the_host_do(name, core):
    results = []
    for make in (fixtures.make, stand_in.make):
        learner = learner_for(make(name, 5, copy=False, max_steps=5), {"core": core}, device="auto")
        advance(learner, 3)
        results.append(learner.model().weights | learner.state())
    assert type(learner._collector).__name__ == "DeviceCollector"
    for key, value in results[0].items():
        np.testing.assert_allclose(results[1][key], value, atol=1e-4, rtol=1e-4, err_msg=key)


def test_device_cuda_makes_an_ocean_env_there_and_resumes_exactly(monkeypatch, tmp_path):
    stand_in.install(monkeypatch)
    monkeypatch.setattr(gpu, "why_absent", lambda: None)
    collectors = set()
    monkeypatch.setattr(loop, "run", mock.Mock(wraps=loop.run))

    def watch(progress):
        collectors.add(type(loop.run.call_args.args[0].__self__.algorithm._collector).__name__)
        return progress.updates == 2

    settings = {"device": "cuda", "num_envs": 4, "horizon": 8, "total_timesteps": 128}
    whole = puffer.train("cartpole", out=False, eval_episodes=4, **settings)
    puffer.train("cartpole", out=tmp_path, callbacks=watch, **settings)
    resumed = puffer.train(resume=tmp_path, device="cuda")
    assert collectors == {"DeviceCollector"} and whole.eval_return > 0
    assert_same_tensors(weights_of(resumed.policy), weights_of(whole.policy))


@pytest.mark.parametrize("fails", [False, True])
def test_work_runs_once_a_call_whether_or_not_it_can_be_captured(fails):
    calls = []

    class Recorder:
        def warm_up(self, work):
            work()

        def capture(self, work):
            if fails:
                raise RuntimeError("not permitted when stream is capturing")
            work()
            calls[-1:] = []  # a capture only records
            return lambda: calls.append("replay")

    def work():
        calls.append("eager")
        return len(calls)

    graphed = gpu.CudaGraph("the work", work, torch.device("cpu"))
    graphed._recorder = Recorder()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = [graphed() for _ in range(4)]
    assert results == [1, 2, 3, 4 if fails else 3]  # a replay fills the tensors of the capture
    assert calls == ["eager"] * 2 + ["eager" if fails else "replay"] * 2
    assert [warning.category for warning in caught] == [gpu.GraphWarning] * fails


@pytest.mark.filterwarnings("error::puffer.rollout.torch.gpu.GraphWarning")
@pytest.mark.parametrize(
    "core", [pytest.param(c, marks=on_gpu) for c in ("none", "lstm", "mingru")]
)
@pytest.mark.parametrize("name", ["cartpole", "pendulum", "python"])
def test_graphs_on_a_gpu_give_what_eager_calls_give(name, core, monkeypatch):
    def trained():
        envs = chaos(batch_size=2) if name == "python" else puffer.make(name, 64, device="cuda")
        learner = learner_for(envs, {"core": core}, device="cuda", minibatch_size=64)
        advance(learner, 6)
        return learner.model().weights

    graphed = trained()
    monkeypatch.setattr(gpu.CudaGraph, "__call__", lambda self: self._work())
    for key, value in trained().items():
        np.testing.assert_allclose(graphed[key], value, atol=1e-4, err_msg=key)
