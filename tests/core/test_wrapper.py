"""A batch-level wrapper, on each way of driving an engine."""

import numpy as np
import pytest
from toy_envs import Counter

import puffer
from puffer.core.vec_env import engine_of
from puffer.core.wrapper import Wrapper


class Doubling(Wrapper):
    """Doubles the rewards, sends only action 1, and notes its hooks' calls."""

    def __init__(self, inner):
        super().__init__(inner, inner.batch.overlay(rewards=np.zeros_like(inner.batch.rewards)))
        self.calls = []

    def after_reset(self, rows):
        self.calls.append(("reset", rows.tolist()))

    def before_step(self, rows, actions):
        return np.ones(len(rows), int)

    def after_step(self, rows):
        self.calls.append(("step", rows.tolist()))
        self.batch.rewards[rows] = 2 * self.inner.batch.rewards[rows]


def wrapped(envs):
    wrapper = Doubling(engine_of(envs))
    return puffer.VecEnv(wrapper, seed=0, copy=True), wrapper


def test_a_wrapper_changes_what_is_sent_and_shown_but_not_the_envs_own_arrays(make):
    raw = make("CartPole-v1", 3)
    envs, wrapper = wrapped(raw)
    envs.reset()
    rewards = envs.step([0, 0, 0])[1]
    envs.reset(mask=np.array([False, True, False]))
    assert (rewards.tolist(), raw.rewards.tolist()) == ([2, 2, 2], [1, 0, 1])
    assert raw.actions.tolist() == [1, 1, 1]
    assert wrapper.calls == [("reset", [0, 1, 2]), ("step", [0, 1, 2]), ("reset", [1])]


def test_a_batch_of_both_reset_and_stepped_envs_reaches_both_hooks(make):
    envs, wrapper = wrapped(make("CartPole-v1", 3, batch_size=2))
    envs.async_reset()
    envs.recv()
    envs.send([0, 0])
    _, rewards, _, _, _, rows, _ = envs.recv()
    assert (rows.tolist(), rewards.tolist()) == ([2, 0], [0, 2])
    assert wrapper.calls == [("reset", [0, 1]), ("reset", [2]), ("step", [0])]


def test_a_wrapper_passes_the_other_calls_on_and_hides_the_native_env():
    raw = puffer.make("cartpole", 2)
    envs, wrapper = wrapped(raw)
    assert engine_of(raw).native and wrapper.native is None
    with pytest.raises(puffer.UsageError, match="before reset"):
        envs.step([0, 0])
    envs.set_attr("max_steps", 9)
    envs.reset()
    snapshot, first = envs.snapshot(), envs.step([0, 0])[0]
    envs.restore(snapshot)
    assert np.array_equal(envs.step([0, 0])[0], first)
    assert envs.get_attr("max_steps") == [9, 9] and envs.render(1).ndim == 3
    assert wrapper.recipe.kwargs["max_steps"] == 9
    envs.close()
    with pytest.raises(puffer.UsageError, match="closed"):
        raw.reset()


def test_a_wrapper_that_was_put_on_before_the_first_reset_shows_masks_from_infos():
    class Masked(Counter):
        def reset(self, **kwargs):
            return super().reset(**kwargs)[0], {"action_mask": [0, 1]}

    envs, _ = wrapped(puffer.make(Masked, backend="serial"))
    envs.reset()
    assert envs.action_masks.tolist() == [[False, True]]
