"""The replay buffer, beside a plain list of the transitions in a script."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
from goal_envs import BitFlipping
from gymnasium.spaces import Box, Discrete
from off_policy_runs import built
from scripted_envs import Scripted, random_script

import puffer

NEVER = {"learning_starts": 10**9, "train_freq": 1}
# The torch buffer has no C, and torch is slow to import under the sanitizers.
LEARNERS = ["native", pytest.param("torch", marks=pytest.mark.no_sanitizer)]
GAMMA = 0.9


def plain_transitions(script, sent, frames, lost_step):
    """Each row's, in order. One that is still open, or was lost, has no "next_obs"."""
    found = []
    for row in range(script.masks.shape[1]):
        current, stack = None, []

        def pushed(frame):
            return [*stack[1:], frame] if stack else [frame] * frames  # noqa: B023

        for step in range(len(sent) + 1):
            ended = script.terminals[step, row] or script.truncations[step, row]
            if current:
                current["reward"] += script.rewards[step, row]
                if (step, row) == (lost_step, 1):
                    current = None
                elif ended:
                    current["next_obs"] = np.array(pushed(script.final_observations[step, row]))
                    current["terminated"] = script.terminals[step, row]
                    current["next_legal"], current = current["legal"], None
            stack = [] if ended else stack
            if script.masks[step, row] and step < len(sent):
                stack, legal = (
                    pushed(script.observations[step, row]),
                    script.action_masks[step, row],
                )
                new = {"obs": np.array(stack), "action": sent[step][row], "reward": 0.0}
                new["legal"] = legal | ~legal.any()
                if current:
                    current |= {"next_obs": new["obs"], "next_legal": new["legal"], "then": new}
                found.append(current := new)
    return found


def plain_return(transition, n_steps):
    reward, discount = 0.0, 1.0
    for _ in range(n_steps):
        last, transition = transition, transition.get("then", {})
        reward += discount * last["reward"]
        discount *= 0 if last.get("terminated") else GAMMA
        if "next_obs" not in transition:
            break
    return reward, discount, last


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("n_steps", "frames", "capacity"),
    [(1, 1, 999), (3, 1, 999), (2, 3, 999), (3, 1, 57), (2, 3, 57)],
)
def test_drawn_transitions_are_the_scripts(learner, n_steps, frames, capacity):
    script = random_script(48, 3, choices=(4,), live=0.7, legal=0.5, seed=n_steps)
    script.observations[~script.masks] = np.nan  # a masked row may hold anything
    script.truncations[20, 1] = True  # as on a lost step
    envs, settings = Scripted(script, lost_step=20), NEVER | {"learner": learner}
    agent = built(envs, "dqn", {"frame_stack": frames}, buffer_size=capacity, **settings)
    for _ in range(4):
        agent.play(12, 0.0)

    every = plain_transitions(script, envs.sent, frames, 20)
    assert all(one["legal"][one["action"]] for one in every)
    expected = {one["obs"].tobytes(): one for one in every if "next_obs" in one}
    drawn, seen = agent.replay.sample(0, 6000, n_steps, GAMMA, 2.0), Counter()
    for values in zip(*drawn.values(), strict=True):
        sample = dict(zip(drawn, values, strict=True))
        seen[key := sample["obs"].tobytes()] += 1
        if seen[key] == 1:
            reward, discount, last = plain_return(expected[key], n_steps)
            assert sample["actions"][0] == expected[key]["action"]
            found = sample["rewards"], sample["discounts"]
            assert found == pytest.approx((2 * reward, discount), abs=1e-5)
            if discount:
                assert sample["next_obs"].tobytes() == last["next_obs"].tobytes()
                assert (sample["next_legal"] == last["next_legal"]).all()
    assert len(seen) == len(expected) if capacity == 999 else 30 < len(seen) < 57
    assert max(seen.values()) < 3 * min(seen.values())


class Clock(gymnasium.Env):
    """It shows its own number, its steps and its last action. Its reward repeats the first two."""

    observation_space, action_space = Box(0, 2**40, (3,), np.int64), Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.name, self.age = self.name if seed is None else seed % 100, 0
        return np.array([self.name, 0, 0]), {}

    def step(self, action):
        self.age += 1
        obs = np.array([self.name, self.age, action])
        return obs, self.name + self.age / 8, False, self.age == 5, {}


@pytest.mark.parametrize("learner", LEARNERS)
def test_batches_that_wrap_around_keep_each_envs_transitions_apart(learner):
    with puffer.make(Clock, 5, backend="serial", batch_size=2) as envs:
        agent = built(envs, "dqn", learner=learner, **NEVER)
        agent.play(20, 0.0)
    drawn = agent.replay.sample(0, 500, 1, GAMMA, 1.0)
    (name, age, _), after = drawn["obs"].T, drawn["next_obs"]
    assert after.dtype == np.int64 and len(set(name)) == 5 and set(age) == set(range(5))
    np.testing.assert_array_equal(after.T, [name, age + 1, drawn["actions"][:, 0]])
    np.testing.assert_array_equal(drawn["rewards"], name + (age + 1) / 8)
    assert (drawn["discounts"] == np.float32(GAMMA)).all()


@pytest.mark.no_sanitizer
def test_each_frame_of_atari_is_stored_once_and_its_stacks_come_back_whole():
    with puffer.make("ALE/Breakout-v5", preprocess="atari", backend="serial") as envs:
        agent, seen = built(envs, "dqn", learner="torch", buffer_size=100_000, **NEVER), set()
        for _ in range(60):
            seen.add(envs.observations.tobytes())
            agent.play(1, 0.0)
    assert agent.replay.nbytes < 100_000 * (84 * 84 + 20) and agent.replay.kept == 60
    drawn = agent.replay.sample(0, 100, 1, GAMMA, 1.0)
    assert {stack.tobytes() for stack in (*drawn["obs"], *drawn["next_obs"])} <= seen


@pytest.mark.parametrize("capacity", [2000, 61])
def test_hindsight_goals_were_achieved_later_in_the_episode_and_have_the_envs_rewards(capacity):
    episodes = []

    class Watched(BitFlipping):
        def reset(self, **arguments):
            obs, info = super().reset(**arguments)
            self.path = [self.state.tobytes()]
            episodes.append((self.goal.tobytes(), self.path))
            return obs, info

        def step(self, action):
            results = super().step(action)
            self.path.append(self.state.tobytes())
            return results

    with puffer.make(Watched, 3, backend="serial", env_kwargs={"bits": 30}) as envs:
        agent = built(envs, "dqn", her=True, buffer_size=capacity, total_timesteps=183, **NEVER)
        agent.iterate(0.0)
        drawn = agent.replay.sample(0, 1000, 1, GAMMA, 1.0)
        before, after = envs.unflatten(drawn["obs"]), envs.unflatten(drawn["next_obs"])
    own, others = set(), set()
    for goal, path in episodes:
        for step in range(len(path) - 1):
            own.add((path[step], path[step + 1], goal))
            others |= {(path[step], path[step + 1], later) for later in path[step + 1 :]}
    parts = before["observation"], after["observation"], before["desired_goal"]
    triples = [tuple(part.tobytes() for part in one) for one in zip(*parts, strict=True)]
    assert set(triples) <= own | others
    assert np.mean([triple in own for triple in triples]) == pytest.approx(0.2, abs=0.05)
    np.testing.assert_array_equal(after["desired_goal"], before["desired_goal"])
    rewards = BitFlipping().compute_reward(after["achieved_goal"], after["desired_goal"], None)
    assert (drawn["rewards"] == rewards).all() and set(rewards) == {0, -1}
