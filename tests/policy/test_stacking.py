"""Frame stacking, against a list of frames for each agent."""

import gymnasium
import numpy as np
import pytest
from learners import weights_of
from small_runs import train
from toy_envs import Counter, Lives

import puffer
from puffer.core.vec_env import engine_of
from puffer.policy.distribution import choose_actions
from puffer.policy.policy import model_of
from puffer.rollout.wrappers.frame_stack import FrameStack


def comings_and_goings():
    return Lives({"a": [(0, 4), (6, 9)], "b": [(2, 7)], "c": [(0, 9)]})


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("snake", {"env_kwargs": {"max_steps": 7}}),
        ("connect4", {}),
        (comings_and_goings, {"backend": "serial"}),
        (lambda: Counter(length=5, ending=(False, True)), {"backend": "serial", "batch_size": 2}),
    ],
)
def test_a_stack_holds_what_its_agent_acted_on_in_this_episode(env, options):
    with puffer.make(env, 3, **options) as envs:
        stacked, history, ends = (
            puffer.VecEnv(FrameStack(engine_of(envs), 3), seed=0, copy=False),
            {},
            0,
        )
        stacked.async_reset(0)
        for _ in range(60):
            stacks, _, terminals, truncations, _, rows, masks = stacked.recv()
            for index, row in enumerate(rows):
                if terminals[index] or truncations[index]:
                    final = [*history.pop(row)[-2:], envs.final_observations[row]]
                    np.testing.assert_array_equal(stacked.final_observations[row], final)
                    ends += 1
                if masks[index]:
                    frame = envs.observations[row].copy()
                    history.setdefault(row, [frame] * 2).append(frame)
                    np.testing.assert_array_equal(stacks[index], history[row][-3:])
            legal = envs.action_masks
            stacked.send(np.zeros(len(rows), int) if legal is None else legal[rows].argmax(axis=1))
    assert ends > 5


@pytest.mark.parametrize("learner", ["native", "torch"])
@pytest.mark.parametrize("env", ["Pendulum-v1", "FrozenLake-v1"])
def test_the_setting_trains_as_gymnasiums_wrapper_does(env, learner):
    def plain():
        return gymnasium.make(env, max_episode_steps=6)

    def wrapped():
        return gymnasium.wrappers.FrameStackObservation(plain(), 3)

    options = {"backend": "serial", "learner": learner, "eval_episodes": 3}
    ours = train(plain, policy={"frame_stack": 3}, **options)
    theirs = train(wrapped, **options)
    np.testing.assert_equal(weights_of(ours.policy), weights_of(theirs.policy))
    assert ours.eval_return == theirs.eval_return


def test_a_loaded_policy_stacks_raw_observations_in_its_state(tmp_path):
    train("pendulum", tmp_path, policy={"frame_stack": 2})
    policy = puffer.load(tmp_path)
    frames = np.random.default_rng(0).normal(size=(3, 2, 3)).astype(np.float32)
    state = policy.initial_state(2)
    for frame in frames[:2]:
        policy.act(frame, state=state)
    with pytest.raises(ValueError, match="not finite"):
        policy.act(frames[0] * np.nan, state=state)
    actions = policy.act(frames[2], state=state, starts=[False, True], deterministic=True)
    stacks = [frames[[1, 2], 0], frames[[2, 2], 1]]
    of_stacks = model_of(policy).of_stacks
    outputs, _ = of_stacks.forward(np.array(stacks), of_stacks.initial_state(2))
    np.testing.assert_array_equal(actions, choose_actions(of_stacks, outputs["action"], None, None))
    with pytest.raises(ValueError, match="initial_state"):
        policy.act(frames[0])
