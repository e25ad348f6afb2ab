"""The two learners do the same maths, and go on from each other's checkpoints."""

from dataclasses import astuple

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Tuple
from learners import weights_of
from torch_runs import STILL, chaos, learner_for, train_briefly
from toy_envs import Noise

import puffer
from puffer.algorithms.ppo.common import Rates
from puffer.native._binding import ENDED
from puffer.policy.policy import model_of


class Mixed(Noise):
    action_space = Tuple([Box(0, 1, (2,)), Discrete(3)])

    def step(self, action):
        return super().step(0)


CASES = {
    "discrete": lambda: chaos(action_space=Discrete(3)),
    "masked": lambda: chaos(action_space=Discrete(4), masked=True),
    "uneven parts": lambda: chaos(action_space=MultiDiscrete([2, 5, 3]), masked=True),
    "continuous": lambda: chaos(action_space=Box(-2, 3, (2,))),
    "mixed": lambda: puffer.make(Mixed, 8, backend="serial", copy=False),
}


def native_order(native, learner):
    """The native learner's samples, in the order of the other's live slots."""
    used = native._buffer.in_use()
    by_row = used[np.argsort(native._buffer.samples()["row"][used], kind="stable")]
    live = learner._buffer.data["live"].T.numpy()
    assert len(by_row) == live.sum()
    return by_row, lambda tensor: tensor.transpose(0, 1).numpy()[live]


@pytest.mark.parametrize("batch_size", [None, 2])
def test_advantages_and_statistics_agree_over_several_rollouts(batch_size):
    settings = {"gamma": 0.9, "gae_lambda": 0.8, "reward_scale": 2, "horizon": 5}
    native = learner_for(chaos(batch_size=batch_size), learner="native", **settings)
    learner = learner_for(chaos(batch_size=batch_size), **settings)
    for _ in range(6):
        assert astuple(learner.collect())[:4] == pytest.approx(astuple(native.collect())[:4])
        theirs, ours = native.update(STILL), learner.update(STILL)
        order, of_live = native_order(native, learner)
        samples = {name: array[order] for name, array in native._buffer.samples().items()}
        counts = samples["next"] >= ENDED
        np.testing.assert_array_equal(of_live(learner._advantages.counts), counts)
        assert 0 < counts.sum() < len(counts)
        advantage = samples["advantage"][counts]
        for name, wanted in [
            ("target", samples["target"][counts]),
            ("advantage", (advantage - advantage.mean()) / advantage.std()),
        ]:
            found = of_live(getattr(learner._advantages, name))[counts]
            np.testing.assert_allclose(found, wanted, atol=1e-4)
        assert ours.explained_variance == pytest.approx(theirs.explained_variance, abs=1e-4)
    for name, value in native._network.normalizer.tensors().items():
        np.testing.assert_allclose(getattr(learner._normalizer, name), value, rtol=1e-5)


@pytest.mark.parametrize(
    ("separate_value", "optimizer", "core"),
    [
        (False, "adam", "mingru"),
        (False, "adam", "none"),
        (True, "adam", "none"),
        (True, "muon", "none"),
        (True, "muon", "mingru"),
    ],
)
@pytest.mark.parametrize("case", CASES)
def test_loss_gradient_and_step_agree_on_one_batch(case, separate_value, optimizer, core):
    policy = {"separate_value": separate_value, "core": core, "action_gain": 1}
    settings = {
        "minibatch_size": 4096,
        "update_epochs": 3,
        "adam_eps": 1e-3,
        "optimizer": optimizer,
    }
    native = learner_for(CASES[case](), policy, learner="native", **settings)
    learner = learner_for(CASES[case](), policy, **settings)
    native.collect(), learner.collect()
    order, of_live = native_order(native, learner)
    data, samples = learner._buffer.data, native._buffer.samples()
    noise = torch.randn(data["log_prob"].shape, generator=torch.Generator().manual_seed(0))
    data["log_prob"] += 0.3 * noise  # so that some ratios are clipped
    samples["actions"][order] = np.hstack(
        [of_live(data[kind]) for kind in ("choices", "controls") if kind in data]
    )
    samples["log_prob"][order] = of_live(data["log_prob"])

    rates = Rates(0.01, 0.2, 0.05)
    theirs, ours = native.update(rates), learner.update(rates)
    assert ours.clip_fraction > 0.1
    assert astuple(ours) == pytest.approx(astuple(theirs), abs=1e-4)
    wanted, found = (one.model().weights | one.state() for one in (native, learner))
    shared = [name for name in wanted if not name.startswith("native.")]
    assert shared and set(shared) == {name for name in found if not name.startswith("torch.")}
    for name in shared:
        np.testing.assert_allclose(found[name], wanted[name], rtol=1e-3, atol=2e-5, err_msg=name)


@pytest.mark.parametrize(("first", "second"), [("native", "torch"), ("torch", "native")])
def test_a_run_goes_on_in_the_other_learner(first, second, tmp_path):
    half = train_briefly("pendulum", learner=first, out=tmp_path)
    whole = puffer.train(resume=tmp_path, learner=second, total_timesteps=128, learning_rate=0)
    assert (whole.learner, whole.steps) == (second, 128)
    assert type(whole.policy) is puffer.Policy  # which acts without torch
    for name, weight in weights_of(half.policy).items():
        np.testing.assert_array_equal(weights_of(puffer.load(tmp_path))[name], weight)
    assert model_of(whole.policy).normalizer.count == 128
