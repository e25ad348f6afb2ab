import os
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers import vector as wrappers
from toy_envs import Counter, Lives, Scripted

import puffer

NEXT, SAME, DISABLED = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED
each_mode = pytest.mark.parametrize("mode", AutoresetMode)


class Copying(gymnasium.Wrapper):
    """SyncVectorEnv keeps a final observation without copying it."""

    def step(self, action):
        observation, *results, info = self.env.step(action)
        return observation.copy(), *results, info


def counters():
    endings = [(True, False), (False, True), (True, True)]
    return [lambda i=i: Copying(Counter(i, 2 + i, endings[i])) for i in range(3)]


def nested():
    pair = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(0, 1, (2,), np.float64)])
    parts = {"pair": pair, "bits": spaces.MultiBinary(3), "word": spaces.Text(4, charset="a")}
    observation = spaces.Dict(parts, seed=0)
    action = spaces.Dict({"move": spaces.Discrete(3, start=5), "aim": spaces.Box(-1, 1, (2,))})
    env = Scripted(observation, [observation.sample() for _ in range(5)], action)
    env.results["info"] = {"env_id": "its own", "inner": {"depth": 2}}
    return gymnasium.wrappers.TimeLimit(env, 3)


CREATORS = {
    "counters": counters(),
    "nested": [nested] * 2,
    "Taxi": [lambda: gymnasium.make("Taxi", max_episode_steps=4)] * 3,
    "Blackjack": [partial(gymnasium.make, "Blackjack-v1")] * 3,
}


def transcript(envs, mode, steps=14):
    envs.action_space.seed(0)
    results = [envs.reset(seed=7)]
    for _ in range(steps):
        observations, rewards, *flags, infos = envs.step(envs.action_space.sample())
        results.append((observations, rewards.astype(np.float32), *flags, infos))
        ended = flags[0] | flags[1]
        if mode == DISABLED and ended.any():
            results.append(envs.reset(options={"reset_mask": ended}))
    return results


def assert_same(ours, theirs):
    for step, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        assert data_equivalence(our, their), f"result {step}:\n{our}\n{their}"


def compare_with_sync(made, name, mode):
    ours = puffer.to_gymnasium(made, mode)
    theirs = SyncVectorEnv(CREATORS[name], autoreset_mode=mode)
    assert isinstance(ours, VectorEnv)
    assert ours.metadata == theirs.metadata
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    results = [transcript(envs, mode) for envs in (ours, theirs)]
    for result in results[1]:  # an env may give a Discrete's value as a Python int
        for row, final in enumerate(result[-1].get("final_obs", ())):
            if isinstance(final, int):
                result[-1]["final_obs"][row] = np.int64(final)
            elif isinstance(final, tuple):
                result[-1]["final_obs"][row] = tuple(map(np.int64, final))
    assert_same(*results)
    if name in ("counters", "nested"):
        np.testing.assert_equal(ours.get_attr("actions"), theirs.get_attr("actions"))


@each_mode
def test_every_mode_gives_what_sync_vector_env_gives(make, mode):
    compare_with_sync(make(CREATORS["counters"]), "counters", mode)


@each_mode
@pytest.mark.filterwarnings("ignore:.*latest versioned")
@pytest.mark.parametrize("name", ["nested", "Taxi", "Blackjack"])
def test_structured_spaces_and_infos_are_those_of_sync_vector_env(name, mode):
    compare_with_sync(puffer.make(CREATORS[name], backend="serial"), name, mode)


@each_mode
@pytest.mark.parametrize("name", ["cartpole", "pendulum", "g2048"])
def test_an_ocean_batch_gives_what_sync_vector_env_gives_over_single_envs(name, mode):
    arguments = {"id": f"puffer/{name}-v0", "num_envs": 3, "max_steps": 5}
    ours = gymnasium.make_vec(**arguments, autoreset_mode=mode)
    theirs = gymnasium.make_vec(
        **arguments, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}
    )
    results = [transcript(envs, mode) for envs in (ours, theirs)]
    for result in results[1]:  # the filler that a single env gives after its last step
        for key in ("action_mask", "_action_mask"):
            result[-1].get("final_info", {}).pop(key, None)
    assert_same(*results)


WRAPPERS = {
    "NormalizeObservation": wrappers.NormalizeObservation,
    "NormalizeReward": wrappers.NormalizeReward,
    "FlattenObservation": wrappers.FlattenObservation,
    "DtypeObservation": partial(wrappers.DtypeObservation, dtype=np.float16),
    "ClipReward": partial(wrappers.ClipReward, min_reward=-1, max_reward=0),
    "ClipAction": wrappers.ClipAction,
    "RescaleAction": partial(wrappers.RescaleAction, min_action=0, max_action=1),
}


@each_mode
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_vector_wrappers_behave_as_they_do_on_sync_vector_env(wrapper, mode):
    def outcome(envs):
        try:
            return transcript(WRAPPERS[wrapper](envs), mode)
        except (ValueError, AssertionError) as refusal:  # the wrapper does not take this mode
            assert mode != NEXT
            return [type(refusal)]

    creators = [partial(gymnasium.make, "Pendulum-v1", max_episode_steps=n) for n in (3, 4)]
    ours = puffer.to_gymnasium(puffer.make(creators, backend="serial"), mode)
    assert_same(outcome(ours), outcome(SyncVectorEnv(creators, autoreset_mode=mode)))


@each_mode
def test_gymnasiums_episode_statistics_are_right(mode):
    def totals(inner):
        envs, seen = wrappers.RecordEpisodeStatistics(inner), set()
        envs.reset()
        for _ in range(14):
            *_, terminated, truncated, infos = envs.step([0, 0, 0])
            for env in np.flatnonzero(ended := terminated | truncated):
                seen.add((env, infos["episode"]["l"][env], infos["episode"]["r"][env]))
            if mode == DISABLED and ended.any():
                envs.reset(options={"reset_mask": ended})
        return seen

    right = {(0, 2, 3), (1, 3, 6), (2, 4, 10)}
    if mode == SAME and totals(SyncVectorEnv(counters(), autoreset_mode=mode)) != right:
        pytest.skip("in this old Gymnasium the wrapper miscounts over SyncVectorEnv too")
    assert totals(puffer.to_gymnasium(puffer.make(counters(), backend="serial"), mode)) == right


@each_mode
def test_four_episodes_of_a_counter_give_twelve_transitions_within_episodes(mode):
    envs = puffer.to_gymnasium(puffer.make(Counter, backend="serial"), mode)
    (before,), _ = envs.reset()
    transitions, ended = [], False
    while len(transitions) < 12:
        (after,), _, (terminated,), _, infos = envs.step([0])
        last = infos["final_obs"][0] if terminated and mode == SAME else after
        if not (ended and mode == NEXT):
            transitions.append((*before[1:], *last[1:]))
        if terminated:  # the env has by now overwritten its one array and its one dict
            assert infos.get("final_info", infos)["state"][0].tolist() == last.tolist()
        before, ended = after, terminated
        if ended and mode == DISABLED:
            (before,), _ = envs.reset()
    assert transitions == [(i, t, i, t + 1) for i in range(4) for t in range(3)]
    assert len(envs.get_attr("actions")[0]) == 12


@each_mode
def test_a_reset_just_after_an_episode_is_the_only_one_and_the_next_action_counts(mode):
    envs = puffer.to_gymnasium(puffer.make(partial(Counter, length=2), backend="serial"), mode)
    envs.reset()
    envs.step([0])
    envs.step([0])
    observations, infos = envs.reset()
    assert observations.tolist() == infos["state"].tolist() == [[0, 1, 0]]
    assert envs.step([1])[0].tolist() == [[0, 1, 1]]
    assert len(envs.get_attr("resets")[0]) == 2
    assert envs.get_attr("actions") == ([0, 0, 1],)


def test_a_partial_reset_leaves_other_finished_envs_waiting_for_theirs():
    creators = [lambda i=i: Copying(Counter(i, 1)) for i in range(2)]
    ours, results = puffer.to_gymnasium(puffer.make(creators, backend="serial")), []
    for envs in ours, SyncVectorEnv(creators):
        envs.reset()
        envs.step([0, 0])
        partial_reset = envs.reset(options={"reset_mask": np.array([True, False])})
        observations, _, *rest = envs.step([1, 1])
        results.append([partial_reset, observations, *rest])
    assert_same(*results)


def test_a_list_of_seeds_may_leave_some_envs_unseeded():
    envs = puffer.to_gymnasium(puffer.make(Counter, 2, backend="serial"))
    envs.reset(seed=np.int64(4))
    envs.reset(seed=[None, 9], options={"level": 2})
    assert envs.get_attr("resets") == (
        [(4, None), (None, {"level": 2})],
        [(5, None), (9, {"level": 2})],
    )


@pytest.mark.parametrize("copy", [True, False])
def test_results_are_copies_unless_views_are_asked_for(copy):
    made = puffer.make("cartpole", 4, copy=False)
    envs = puffer.to_gymnasium(made, copy=copy)
    envs.reset(seed=0)
    live = made.observations, made.rewards, made.terminals, made.truncations
    assert list(map(np.shares_memory, envs.step([0] * 4), live)) == [not copy] * 4


def test_showing_a_last_observation_without_copies_keeps_the_next_start():
    make = partial(gymnasium.make_vec, "puffer/cartpole-v0", 2, max_episode_steps=2)
    views, copies = make(copy=False), make()
    assert_same([views.reset(seed=0)], [copies.reset(seed=0)])
    for _ in range(7):
        assert_same(views.step([0, 1]), copies.step([0, 1]))


def test_a_refused_action_loses_no_pending_reset():
    envs = puffer.to_gymnasium(puffer.make(counters(), backend="serial"))
    envs.reset()
    envs.step([0, 0, 0])
    envs.step([0, 0, 0])
    with pytest.raises(ValueError, match="env 1 is 7"):
        envs.step([0, 7, 0])
    observations, *_, infos = envs.step([0, 0, 0])
    assert observations.tolist() == infos["state"].tolist() == [[0, 1, 0], [1, 0, 3], [2, 0, 3]]


def test_stepping_a_finished_env_without_autoreset_is_refused():
    envs = puffer.to_gymnasium(puffer.make("cartpole", 2, env_kwargs={"max_steps": 1}), "disabled")
    envs.reset()
    envs.step([0, 0])
    with pytest.raises(puffer.UsageError, match="reset_mask"):
        envs.step([0, 0])


def test_a_restarted_worker_shows_as_a_truncation_that_says_why():
    class Crashing(Counter):
        def step(self, action):
            return os._exit(1) if action else super().step(action)

    envs = puffer.to_gymnasium(puffer.make(Crashing, num_workers=1, on_failure="restart"))
    envs.reset()
    envs.step([0])
    with pytest.warns(match="restart"):
        observations, _, _, truncations, infos = envs.step([1])
    assert observations.tolist() == [[0, 0, 1]] and truncations[0] and infos["worker_restarted"][0]
    assert envs.step([0])[0].tolist() == [[0, 0, 0]]
    envs.close()


def test_attributes_pictures_and_close_reach_the_envs():
    made = puffer.make("CartPole-v1", 2, backend="serial")
    envs = puffer.to_gymnasium(made)
    envs.reset(seed=0)
    envs.set_attr("gravity", [1.0, 2.0])
    assert envs.get_attr("gravity") == envs.call("gravity") == (1.0, 2.0)
    assert [frame.shape for frame in envs.render()] == [(400, 600, 3)] * 2
    envs.close()
    with pytest.raises(puffer.UsageError, match="closed"):
        made.reset()


def test_agents_that_always_act_appear_as_envs_in_same_step_mode():
    params = {"agents": 3, "width": 6, "height": 6, "food": 2}
    make = partial(puffer.make, "snake", 2, env_kwargs=params)
    envs, reference = puffer.to_gymnasium(make(), "same_step"), make()
    assert np.array_equal(envs.reset(seed=0)[0], reference.reset(seed=[0, 3])[0])
    for _ in range(10):
        assert_same(envs.step([1] * 6)[:4], reference.step([1] * 6)[:4])


def test_an_agent_that_drops_out_is_refused_rather_than_trained_on():
    made = puffer.make(partial(Lives, {"a": [(0, 1)], "b": [(0, 5)]}), backend="serial")
    envs = puffer.to_gymnasium(made, SAME)
    envs.reset()
    with pytest.raises(puffer.UsageError, match="absent or waiting"):
        envs.step([0, 0])


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match=r"envs from puffer\.make"):
        puffer.to_gymnasium("cartpole")
    with pytest.raises(ValueError, match="did you mean same_step"):
        puffer.to_gymnasium(puffer.make("cartpole"), "same")
    with pytest.raises(ValueError, match="2 agents"):
        puffer.to_gymnasium(puffer.make("connect4"))
    with pytest.raises(ValueError, match="without batch_size"):
        puffer.to_gymnasium(puffer.make(Counter, 2, backend="serial", batch_size=1))
    envs = puffer.to_gymnasium(puffer.make("cartpole", 3))
    with pytest.raises(ValueError, match="each of the 3"):
        envs.reset(seed=[1, 2])
    with pytest.raises(ValueError, match="3 bools"):
        envs.reset(options={"reset_mask": [1, 0, 0]})
