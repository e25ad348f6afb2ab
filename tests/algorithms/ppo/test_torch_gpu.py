"""The CUDA path, as far as it can be checked without a GPU, and the rest where there is one."""

import gc
import warnings
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from learners import weights_of
from ocean import fixtures, stand_in
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch_runs import (
    Plain,
    Remembering,
    advance,
    assert_same_tensors,
    chaos,
    configured,
    learner_for,
    train_briefly,
)

import puffer
from puffer.algorithms.ppo.common import Rates
from puffer.algorithms.ppo.torch import TorchPpo
from puffer.core.vec_env import engine_of
from puffer.ocean.cuda import packages
from puffer.policy.torch.cores import Lstm
from puffer.rollout.torch import gpu
from puffer.rollout.torch.buffer import RolloutBuffer
from puffer.training import loop
from puffer.training.plan import ocean_device, plan_run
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

    def traced(graphs, name, work, *arguments):
        with Trace() as trace:
            result = work(*arguments)
        assert traces.setdefault(name, trace.operations) == trace.operations
        return result

    def invented(tensor):
        zeros = torch.zeros(tensor.shape, dtype=tensor.dtype).numpy()
        if tensor is learner_totals:
            zeros[:-1] = 3
        return zeros

    learner_totals = None
    monkeypatch.setattr(gpu.Graphs, "run", traced)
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

    graphed = gpu.CudaGraph("the work", Recorder())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = [graphed(work) for _ in range(4)]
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
    monkeypatch.setattr(gpu.CudaGraph, "__call__", lambda self, work: work())
    for key, value in trained().items():
        np.testing.assert_allclose(graphed[key], value, atol=1e-4, err_msg=key)


@pytest.fixture
def no_gc():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


class EagerRecorder:
    def __init__(self, device=None):
        self.collected_in_capture = None

    def warm_up(self, work):
        work()

    def capture(self, work):
        self.collected_in_capture = gc.isenabled()
        try:
            work()
        except RuntimeError:
            raise RuntimeError("operation failed due to a previous error during capture") from None


@pytest.mark.parametrize("env", ["cartpole", "CartPole-v1"])
def test_a_runs_graphs_and_buffers_go_when_it_ends(env, no_gc, monkeypatch, tmp_path):
    graphs = gpu.Graphs
    monkeypatch.setattr(gpu, "Graphs", lambda device: graphs(torch.device("cuda")))
    monkeypatch.setattr(gpu, "CudaRecorder", EagerRecorder)

    def alive():
        return {id(x) for x in gc.get_objects() if type(x) in (gpu.CudaGraph, RolloutBuffer)}

    before, during = alive(), []
    settings = {"learner": "torch", "device": "cpu", "num_envs": 4, "horizon": 4, "out": tmp_path}
    settings |= {"total_timesteps": 48, "eval_interval": 1, "eval_episodes": 1}
    run = puffer.train(env, callbacks=lambda _: during.append(len(alive() - before)), **settings)
    assert min(during) >= 6 and run.steps == 48 and alive() <= before


@pytest.mark.parametrize("collects", [True, False])
def test_a_failed_capture_names_its_first_error_and_no_garbage_is_collected_in_it(collects, no_gc):
    recorder = EagerRecorder()
    graphed, calls = gpu.CudaGraph("the work", recorder), []

    def work():
        calls.append(0)
        torch.ones(2 if len(calls) == 3 else 1).item()

    if collects:
        gc.enable()
    line = work.__code__.co_firstlineno + 2
    with pytest.warns(gpu.GraphWarning, match=rf"test_torch_gpu.py, line {line}: .* 2 elements"):
        try:
            raise KeyError("the caller's own, which is no cause")
        except KeyError:
            for _ in range(4):
                graphed(work)
    assert recorder.collected_in_capture is False and gc.isenabled() == collects


class Peeking(Plain):
    def forward(self, obs):
        obs.sum().item()
        return super().forward(obs)


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=on_gpu)])
def test_a_module_that_reads_a_value_trains_to_the_end_and_later_graphs_are_captured(device):
    settings = {"device": device, "num_envs": 8, "horizon": 8, "total_timesteps": 512, "out": False}
    with pytest.warns(gpu.GraphWarning, match=r"test_torch_gpu.py, line \d+"):
        assert puffer.train("cartpole", policy=Peeking, **settings).steps == 512
    with warnings.catch_warnings(action="error", category=gpu.GraphWarning):
        assert puffer.train("cartpole", policy=Plain, **settings).steps == 512


def test_memory_that_cannot_be_page_locked_gives_a_warning_and_clears_the_error(monkeypatch):
    runtime = SimpleNamespace(cudaHostRegister=lambda *_: 2, cudaHostUnregister=mock.Mock())
    monkeypatch.setattr(torch.cuda, "cudart", lambda: runtime)
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=RuntimeError("out of memory")))
    with chaos() as envs, pytest.warns(RuntimeWarning, match="cannot page-lock .* error 2"):
        gpu.page_lock(engine_of(envs).batch, torch.device("cuda"))
    del envs
    gc.collect()
    assert torch.ones.call_count == 1 and not runtime.cudaHostUnregister.called


def test_without_the_cuda_packages_auto_keeps_ocean_envs_on_the_cpu(monkeypatch, capsys):
    monkeypatch.setattr(packages, "why_unusable", lambda: "Run `pip install those`")
    assert ocean_device(configured(device="auto"), "cuda") is None
    assert capsys.readouterr().err.count("pip install those") == 1
    assert ocean_device(configured(device="cuda"), "cuda") == "cuda"  # where `make` will refuse
    monkeypatch.setattr(packages, "why_unusable", lambda: None)
    assert ocean_device(configured(device="auto"), "cuda") == "cuda"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=on_gpu)])
def test_under_bfloat16_an_lstms_state_keeps_float32s_precision(device):
    core, steps = Lstm(4).to(device), 200
    with torch.no_grad(), torch.autocast(device, torch.bfloat16):
        for weight in core.parameters():
            weight.zero_()
        core.cell.bias_ih[4:8] = 7.0  # the forget gate is 0.9991, which bfloat16 rounds to 1
        state = torch.ones((1, 8), device=device)
        for _ in range(steps):
            _, state = core(torch.zeros((1, 4), device=device), state, None)
    np.testing.assert_allclose(state[0, 4:].cpu(), (1 + np.exp(-7.0)) ** -steps, rtol=1e-4)


def test_the_written_out_lstm_is_torchs_cell():
    core, x, state = Lstm(5), torch.randn(3, 5), torch.randn(3, 10)
    expected = torch.cat(core.cell(x, state.chunk(2, 1)), 1)
    torch.testing.assert_close(core(x, state, None)[1], expected)


class Flattening(Plain):
    state_size = 8

    def __init__(self, shape, outputs):
        super().__init__(shape, outputs)
        self.rnn = torch.nn.GRU(8, 8)

    def forward(self, obs, state):
        self.rnn.flatten_parameters()
        state = self.rnn(self.body(obs)[None], state[None].contiguous())[0][0]
        return self.head(state), self.value(state), state


def moved(module):
    """As `flatten_parameters` does on a GPU."""
    with torch.no_grad():
        for weight in module.parameters():
            weight.set_(weight.clone())


@pytest.mark.filterwarnings("error:RNN module weights")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=on_gpu)])
def test_an_rnn_that_flattens_its_parameters_learns(device, monkeypatch):
    if device == "cpu":
        monkeypatch.setattr(torch.nn.RNNBase, "flatten_parameters", moved)
    module = Flattening((4,), 2)
    before = module.rnn.weight_hh_l0.detach().clone()
    train_briefly("CartPole-v1", policy=module, device=device, total_timesteps=160)
    assert not torch.equal(module.rnn.weight_hh_l0.cpu(), before)
    assert "flatten_parameters" not in vars(module.rnn)


def test_a_parameter_that_leaves_the_optimizers_memory_is_named():
    module = Plain((4,), 2)
    module.register_forward_pre_hook(lambda module, _: moved(module.head))
    with pytest.raises(ValueError, match=r"moved its parameter module\.head\.weight"):
        train_briefly("CartPole-v1", policy=module)
