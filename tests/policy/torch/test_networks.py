"""Networks chosen from the spaces, and modules of the user's own."""

import json
import sys
from unittest import mock

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from learners import weights_of
from small_runs import assert_same_tensors, train
from torch_runs import STILL, Plain, Remembering, advance, chaos, learner_for, train_briefly

import puffer
from puffer.cli import main
from puffer.core.vec_env import engine_of
from puffer.errors import UserError
from puffer.policy.policy import model_of
from puffer.policy.spaces import PolicySpaces
from puffer.policy.torch.inputs import ObservationEncoder
from puffer.runs import checkpoint
from puffer.training import loop

NESTED = Dict(
    camera=Box(0, 255, (36, 40, 3), np.uint8),
    grid=Box(0, 9, (2, 5, 5), np.int16),
    item=Discrete(4, start=-1),
    keys=MultiDiscrete([2, 3]),
    name=Text(4),
    rest=Tuple([Box(-1, 1, (), np.float64), MultiBinary(3), Box(0, 9, (2,), np.uint16)]),
)


class Sampled(gymnasium.Env):
    """Pays for the action that `answer` reads from the observation. An episode is one step."""

    def __init__(self, space, answer=lambda obs: 0, action_space=None):
        self.observation_space, self.answer = space, answer
        self.action_space = action_space or Discrete(2)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.obs = self.observation_space.sample()
        return self.obs, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.obs, float(action == self.answer(self.obs)), True, False, {}


class Lit(Sampled):
    """Either the top or the bottom of a picture is lit."""

    def __init__(self):
        super().__init__(Box(0, 255, (2, 36, 36), np.uint8), lambda obs: int(obs[0, 0, 0] > 0))
        self.rng = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        self.obs = np.zeros((2, 36, 36), np.uint8)
        self.obs[:, slice(18) if self.rng.random() < 0.5 else slice(18, None)] = 255
        return self.obs, {}


@pytest.mark.parametrize("space", [NESTED, Discrete(5), Box(0, 1, (2, 3), bool)])
def test_flat_features_equal_those_of_the_numpy_encoder(space):
    with puffer.make(lambda: Sampled(space), 5, backend="serial") as envs:
        rows, spaces = envs.reset(seed=0)[0], PolicySpaces.of(engine_of(envs).batch.spec)
    decoded = ObservationEncoder(spaces, "flat", torch.device("cpu")).decode(torch.from_numpy(rows))
    np.testing.assert_array_equal(decoded["features"], spaces.encode(rows))


def test_an_image_gets_a_cnn_that_learns_and_its_frames_stay_bytes(monkeypatch):
    seen = []
    monkeypatch.setattr(loop, "run", mock.Mock(wraps=loop.run))
    run = train_briefly(
        Lit,
        total_timesteps=512,
        minibatch_size=32,
        update_epochs=2,
        eval_episodes=20,
        callbacks=lambda progress: seen.append(
            loop.run.call_args.args[0].__self__.algorithm._buffer.data
        ),
    )
    assert (run.learner, run.eval_return) == ("torch", 1)
    assert weights_of(run.policy)["encoders.0.layers.0.weight"].shape == (32, 2, 8, 8)
    assert [x.dtype for x in seen[0].values() if x[0, 0].numel() > 100] == [torch.uint8]
    with pytest.raises(ValueError, match="must fit uint8"):
        run.policy.act(np.full((1, 2, 36, 36), 0.5))


@pytest.mark.parametrize("core", ["none", "mingru"])
def test_each_field_gets_its_encoder_and_a_loaded_policy_acts_the_same(core, tmp_path):
    actions = Tuple([MultiDiscrete([2, 4]), Box(-2, 5, (2,))])
    with puffer.make(lambda: Sampled(NESTED, lambda _: None, actions), 4, backend="serial") as envs:
        run = train_briefly(envs, policy={"core": core, "action_gain": 1}, out=tmp_path)
        obs = envs.reset(seed=1)[0]
    kinds = {
        name.split(".")[1]: name.split(".")[2] for name in weights_of(run.policy) if "enc" in name
    }
    wanted = ["layers"] * 2 + ["embedding"] * 2 + ["linear"] * 4
    assert list(kinds.values()) == wanted
    first, second = (
        policy.act(obs, state=policy.initial_state(4), deterministic=True)
        for policy in (run.policy, puffer.load(tmp_path))
    )
    np.testing.assert_array_equal(first, second)
    assert len(np.unique(first[:, -1])) > 1


def test_an_embedded_field_is_learned_from():
    space = Dict(item=Discrete(6, start=3), noise=Box(0, 1, (2,)))
    run = train_briefly(
        lambda: Sampled(space, lambda obs: obs["item"] % 2),
        policy={"encoder": "fields"},
        total_timesteps=768,
        learning_rate=0.005,
        update_epochs=2,
        eval_episodes=40,
    )
    assert run.eval_return == 1


@pytest.mark.parametrize("module", [Plain, Remembering])
def test_a_module_of_ones_own_reproduces_its_rollouts_and_trains(module):
    learner = learner_for(chaos(batch_size=2, masked=True), module=module, sequence_length=4)
    assert abs(advance(learner, 3, STILL).approx_kl) < 1e-7  # in spite of its dropout
    before = learner.model().weights
    advance(learner)
    moved = [k for k, weight in learner.model().weights.items() if (weight != before[k]).any()]
    assert set(moved) == {k for k in before if k.startswith("module.") and "unused" not in k}


def test_a_module_is_given_each_field_as_floats():
    given = {}

    class Spy(Plain):
        def __init__(self, shapes, outputs):
            super().__init__(shapes["item"], outputs)
            given["shapes"] = shapes

        def forward(self, obs):
            given["obs"] = obs
            return super().forward(obs["item"])

    train_briefly(lambda: Sampled(NESTED), policy=Spy, normalize_observations=False)
    assert given["shapes"] == {name: x.shape[1:] for name, x in given["obs"].items()}
    assert (given["shapes"]["camera"], given["shapes"]["rest.1"]) == ((36, 40, 3), (3,))
    assert given["obs"]["camera"].max() == 1 and (given["obs"]["keys"].sum(1) == 2).all()


def test_a_module_must_be_given_again_to_load_or_resume(tmp_path):
    module = Plain((4,), 2)
    run = train_briefly("cartpole", policy=module, out=tmp_path)
    np.testing.assert_array_equal(
        module.head.bias.detach(), weights_of(run.policy)["module.head.bias"]
    )
    for attempt in (lambda: puffer.load(tmp_path), lambda: puffer.train(resume=tmp_path)):
        with pytest.raises(ValueError, match="holds no code"):
            attempt()
    with pytest.raises(ValueError, match=r"\(8, 4\) in the checkpoint, but \(8, 5\)"):
        puffer.load(tmp_path, policy=Plain((5,), 2))
    with pytest.raises(ValueError, match="another network"):
        puffer.load(tmp_path, policy=Remembering)
    obs = np.random.default_rng(0).normal(size=(64, 4))
    loaded = puffer.load(tmp_path, policy=Plain)
    np.testing.assert_array_equal(
        *(
            model_of(p).forward(obs, p.initial_state(len(obs)))[0]["action"]
            for p in (loaded, run.policy)
        )
    )
    assert puffer.train(resume=tmp_path, policy=Plain, total_timesteps=128).steps == 128


def test_the_command_line_takes_a_module_but_never_from_a_checkpoint(tmp_path, capfd):
    named, out = ["--policy", "torch_runs:Remembering"], str(tmp_path)
    brief = ["--vec.num-envs", "4", "--train.total-timesteps", "1", "--train.eval-episodes", "3"]
    assert main(["train", "cartpole", *named, *brief, "--out", out, "--json"]) == 0
    run = json.loads(capfd.readouterr().out)
    assert main(["eval", out, *named, "--episodes", "3", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["mean_return"] == run["eval_return"]
    assert main(["eval", out]) == 2
    assert "--policy" in capfd.readouterr().err
    assert main(["train", "cartpole", *named, "--policy.core", "lstm"]) == 2
    assert "does not apply" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("results", "error", "message"),
    [
        (lambda x, v: (x[:, :1], v), ValueError, r"outputs of shape \(4, 1\) .* shape \(4, 2\)"),
        (lambda x, v: (x, x), ValueError, r"values of shape \(4, 2\) .* shape \(4,\)"),
        (lambda x, v: x, TypeError, r"must return the tensors \(outputs, values\)"),
    ],
)
def test_wrong_outputs_get_an_error_with_both_shapes(results, error, message):
    class Wrong(Plain):
        def forward(self, obs):
            return results(*super().forward(obs))

    with pytest.raises(error, match=message):
        train_briefly("cartpole", policy=Wrong)


def test_a_module_that_cannot_be_built_called_or_trained_is_a_mistake():
    class TwoInputs(Plain):
        def forward(self, obs, goal): ...

    for policy, message in [
        (lambda: Plain((4,), 2), r"must take \(shape, outputs\)"),
        (TwoInputs, r"TwoInputs.forward must take \(obs\)"),
        (torch.nn.Identity, "no parameters"),
    ]:
        with pytest.raises(UserError, match=message):
            train_briefly("cartpole", policy=policy)


@pytest.mark.parametrize(
    ("policy", "message"),
    [(3, "gave 3"), ("lstm", "my_package:MyModule"), ("torch_runs:Nope", "cannot import")],
)
def test_something_that_is_no_module_is_refused(policy, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train_briefly("cartpole", policy=policy)


def test_a_checkpoint_that_does_not_fit_is_refused_with_both_shapes(tmp_path, monkeypatch):
    run = train_briefly("pendulum", policy={"core": "lstm", "hidden_size": 8}, out=tmp_path)
    with pytest.raises(ValueError, match=r"\(3,\).*\(4,\)"):
        puffer.evaluate(tmp_path, "cartpole")
    saved = checkpoint.read(run.checkpoint)
    vars(saved)["config"] = saved.config.updated({"policy": {"hidden_size": 65_536}})
    checkpoint.write(tmp_path / "forged", saved)
    with pytest.raises(ValueError, match=r"\(1, 8\) in the checkpoint, but \(1, 65536\)"):
        puffer.load(tmp_path / "forged")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ValueError, match="pip install"):
        puffer.load(tmp_path)


def test_a_module_named_as_an_instance_starts_each_run_afresh(tmp_path, monkeypatch):
    """`--seeds` and sweeps train several runs in one process."""
    (tmp_path / "named_instance.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def forward(self, x): return super().forward(x).split([2, 1], 1)\n"
        "net = Net(4, 3)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    runs = [train("cartpole", tmp_path / name, policy="named_instance:net") for name in "ab"]
    assert_same_tensors(runs[0].checkpoint, runs[1].checkpoint)
