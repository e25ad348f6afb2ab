import copy
import pickle
import threading

import gymnasium
import numpy as np
import pytest
from compiled_envs import Pair, Walk, brief_checks, shared_libraries  # noqa: F401
from gymnasium import spaces, wrappers

import puffer
from puffer.core.vec_env import engine_of


def test_every_call_gives_what_serial_gives():
    pair = Pair(Walk, 6)
    assert pair.ours.compiled and not pair.theirs.compiled
    assert pair.play(40) == 0 and pair.ended > 20
    for _ in range(12):  # some of these envs have just restarted, and keep that start
        pair.reset(mask=pair.rng.random(6) < 0.5)
        pair.play(2)
    pair.reset(seed=5)
    pair.reset(options={"place": 0.25}, mask=np.arange(6) < 2)
    pair.play(3)
    assert len(pair.get_attr("trail")[0]) == 3
    pair.call("shove", 0.5, indices=[1, 4])
    pair.play(1)
    assert pair.render(2).shape == (2, 2, 3)
    hold, actions = np.arange(6) % 2 == 0, pair.actions()
    infos = [list(engine_of(envs).step(actions, hold)) for envs in (pair.ours, pair.theirs)]
    assert infos[0] == infos[1] and not pair.ours.rewards[hold].any()
    assert pair.play(20) == 0


@pytest.mark.parametrize("batch_size", [None, 2])
def test_send_and_recv(batch_size):
    pair = Pair(Walk, 6, batch_size=batch_size)
    pair.async_reset()
    for _ in range(40):
        rows = pair.recv()[5]
        pair.send(pair.actions()[rows])


def test_threads_change_no_byte():
    pair = Pair(Walk, 37, threads=3)
    assert pair.play(30) == 0


def test_infos_outlast_later_steps_and_act_as_a_list():
    pair = Pair(Walk, 4)
    pair.reset()
    ours, theirs = (envs.step([1, 0, 2, 2])[4] for envs in (pair.ours, pair.theirs))
    pair.play(30)
    pair.ours.close()
    assert ours == theirs and len(ours) == 3 and ours[-1] == theirs[-1] and ours[1:] == theirs[1:]
    assert ours + theirs == theirs + ours and repr(ours) == repr(theirs) and ours[0] is ours[0]
    assert pickle.loads(pickle.dumps(ours)) == copy.deepcopy(ours) == theirs


class Nested(gymnasium.Env):
    observation_space = spaces.Dict(
        grid=spaces.Box(0, 9, (2, 2), np.uint8),
        parts=spaces.Tuple([spaces.Discrete(5, start=-2), spaces.Box(-9, 9, (2,), np.float64)]),
        word=spaces.Text(8),
        action_mask=spaces.MultiBinary(9),
        secret=spaces.Discrete(2),
        count=spaces.Discrete(99),
    )
    action_space = spaces.Dict(
        move=spaces.Discrete(3, start=5),
        push=spaces.Tuple([spaces.Box(-1, 1, (2,)), spaces.MultiDiscrete([2, 4], start=[1, 0])]),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe({"move": 5, "push": ([0, 0], [1, 1])}), {}

    def step(self, action):
        self.steps += 1
        return (
            self.observe(action),
            np.array([action["push"][0][0]]),
            np.int64(self.steps > 5),
            None,
            None,
        )

    def observe(self, action):
        force, gears = action["push"]
        return {
            "grid": [[gears[0], gears[1]], [self.steps, 1.0]],
            "parts": [action["move"] - 6, force],
            "word": f"step{self.steps}",
            "action_mask": (self.np_random.random(9) < 0.5) | np.isin(np.arange(9), (0, 3, 5)),
            "secret": 1,
            "count": self.steps,
        }


def test_nested_spaces_with_masks_drops_and_encoders():
    encoders = {"count": (spaces.Box(0, 1, (1,)), lambda count: [count / 7])}
    assert Pair(Nested, drop="secret", encoders=encoders).play(30) == 0


class MaskInInfo(Walk):
    def step(self, action):
        *rest, _ = super().step(action)
        return *rest, {"action_mask": [True, self.place > 0, True]} if self.episodes > 1 else {}


class MaskInMethod(Walk):
    def action_masks(self):
        return np.array([self.place > -1, True, self.place < 1])


def test_masks_from_a_method():
    pair = Pair(MaskInMethod)
    assert pair.play(30) == 0 and pair.ours.action_masks is not None


def test_masks_that_first_come_in_a_later_info():
    pair = Pair(MaskInInfo)
    with pytest.warns(UserWarning, match="gave its first") as caught:
        pair.play(15)
    assert len(caught) == 2 and pair.play(30) == 0 and pair.ours.action_masks is not None


class Shaped(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward * self.unwrapped.length


def with_usual_wrappers():
    env = wrappers.ClipAction(wrappers.RescaleAction(gymnasium.make("Pendulum-v1", 12), -1, 1))
    env = wrappers.TransformReward(wrappers.NormalizeObservation(env), lambda reward: reward / 3)
    env = wrappers.ClipReward(wrappers.NormalizeReward(env), -5, 5)
    env = wrappers.FrameStackObservation(wrappers.DtypeObservation(env, np.float64), 3)
    return wrappers.TimeAwareObservation(wrappers.FlattenObservation(env))


def with_other_wrappers():
    env = wrappers.StickyAction(wrappers.MaxAndSkipObservation(Shaped(Walk()), 2), 0.3)
    env = wrappers.RescaleObservation(
        wrappers.TransformObservation(env, np.tanh, spaces.Box(-1, 1, (2,))), 0, 1
    )
    return wrappers.RecordEpisodeStatistics(
        wrappers.ReshapeObservation(wrappers.DelayObservation(env, 1), (2, 1))
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.no_sanitizer  # its C is too long to build with them
def test_gymnasiums_usual_wrappers():
    assert Pair(with_usual_wrappers).play(40) < 0.02


@pytest.mark.filterwarnings("ignore")
def test_other_wrappers_and_the_users_own():
    ours, theirs = (
        puffer.make(with_other_wrappers, 4, seed=0, backend="serial", compile=own)
        for own in (True, False)
    )
    for envs in (ours, theirs):
        envs.reset()
    for actions in np.random.default_rng(0).integers(3, size=(40, 4)):
        results = [envs.step(actions) for envs in (ours, theirs)]
        for *_, infos in results:
            for info in infos:  # the wall clock
                assert info.get("final_info", {}).get("episode", {"t": 0}).pop("t") >= 0
        np.testing.assert_equal(results[0][:4], results[1][:4])
        assert results[0][4] == results[1][4]
    assert engine_of(ours).supervisor.python_steps == 0


def test_the_adapters_take_compiled_envs():
    ours, theirs = (
        puffer.to_gymnasium(puffer.make(Walk, 3, compile=own, backend="serial"))
        for own in (True, False)
    )
    np.testing.assert_equal(ours.reset(seed=1), theirs.reset(seed=1))
    for actions in np.random.default_rng(0).integers(3, size=(30, 3)):
        np.testing.assert_equal(ours.step(actions), theirs.step(actions))


class Closing(Walk):
    def close(self):
        self.report(len(self.trail))


def test_close_sees_the_latest_state(monkeypatch):
    envs = puffer.make(Closing, 2, compile=True)
    envs.reset()
    for _ in range(3):
        envs.step([1, 1])
    monkeypatch.setattr(Closing, "report", (seen := []).append, raising=False)
    envs.close()
    assert seen == [3, 3]
    with pytest.raises(puffer.errors.UsageError, match="closed"):
        envs.get_attr("trail")


class Waiting(Walk):
    def wait(self, entered, leave):
        entered().set()
        leave().wait()


def test_a_second_thread_is_refused_while_one_uses_the_envs():
    envs, entered, leave = (
        puffer.make(Waiting, 2, compile=True),
        threading.Event(),
        threading.Event(),
    )
    envs.reset()
    thread = threading.Thread(target=envs.call, args=("wait", lambda: entered, lambda: leave))
    thread.start()
    entered.wait()
    with pytest.raises(puffer.errors.UsageError, match="another thread"):
        envs.step([0, 0])
    leave.set()
    thread.join()


class Logbook(Walk):
    def extra(self, action):
        self.rows = (
            [*self.rows[-50:], {"at": self.observation(), "set": {int(action)}}]
            if self.trail[1:]
            else []
        )
        return 0


@pytest.mark.no_sanitizer
def test_memory_stays_flat_for_an_env_that_keeps_a_history():
    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * 4096

    envs = puffer.make(Logbook, 64, compile=True, copy=False, threads=1, env_kwargs={"length": 100})
    envs.reset()
    sizes = []
    for _ in range(2):
        for _ in range(3000):
            envs.step(np.ones(64, np.int32))
        sizes.append(resident())
    assert sizes[1] - sizes[0] < 2 << 20


class Sine(Walk):
    def extra(self, action):
        return np.sinh(self.place)


class Cosine(Walk):
    def extra(self, action):
        return np.cosh(self.place)


def test_two_envs_whose_c_differs_only_in_what_it_calls_can_be_open_at_once():
    first, second = Pair(Sine), Pair(Cosine)
    assert first.play(20) == second.play(20) == 0


class Replacing(Walk):
    """Most of its steps replace one object and no other, which the heap does in place."""

    def __init__(self):
        super().__init__(length=60)
        self.state = self.kept = np.zeros(4)
        self.spot = 0.0, 0.0

    def step(self, action):
        old, turn = self.state, self.np_random.integers(24)
        self.state = old + action
        if turn == 0:
            self.kept = old
        elif turn == 1:
            self.kept = self.state
        elif turn == 2:
            self.state, self.kept = self.kept, self.state
        elif turn == 3:
            self.state = self.state[::-1]
        elif turn == 4:
            self.state = np.append(old[:3], [1.0] * (1 + action))
        elif turn < 9:
            self.state, self.spot = old, (self.spot[1], old[0])
        self.state[1] += 1
        observation = np.array([self.state[:2].sum(), self.kept[:2].sum()], np.float32)
        return observation, self.spot[0], False, False, {}


def test_an_object_that_is_replaced_stays_as_it_was_for_those_that_hold_it():
    assert Pair(Replacing).play(600) < 0.05
