import threading
import tracemalloc
from functools import partial
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from backends import serial_only
from toy_envs import Counter, Lives, Scripted

import puffer
from puffer.core.batch import Batch
from puffer.emulation.group import EnvGroup


class Faulty(Counter):
    def __init__(self, where=None, closed=None):
        super().__init__()
        self.where, self.closed = where, closed
        self.fail("its constructor")

    def fail(self, where):
        if where == self.where:
            self.where = None
            raise KeyError("boom")

    def reset(self, **kwargs):
        self.fail("reset")
        return super().reset(**kwargs)

    def step(self, action):
        self.fail("step")
        return super().step(action)

    def close(self):
        if self.closed is not None:
            self.closed.append(self)
        self.fail("close")


@pytest.mark.parametrize("where", ["its constructor", "reset", "step"])
def test_an_exception_names_its_env_and_carries_its_traceback(make, where):
    with pytest.raises(puffer.EnvError, match=rf"(?s)env 2 raised KeyError in {where}.*in fail"):
        envs = make([Faulty, Faulty, partial(Faulty, where)])
        envs.reset()
        envs.step([0, 0, 0])


def test_after_a_failed_step_only_a_whole_reset_lets_stepping_go_on():
    envs = puffer.make([Faulty, partial(Faulty, "step")], backend="serial")
    envs.reset()
    with pytest.raises(puffer.EnvError):
        envs.step([0, 0])
    for call in (partial(envs.step, [0, 0]), partial(envs.reset, mask=np.array([False, True]))):
        with pytest.raises(puffer.UsageError, match="reset every env"):
            call()
    envs.reset()
    assert envs.step([0, 0])[0].tolist() == [[0, 1, 1]] * 2


def test_close_closes_each_env_once_even_if_one_raises():
    closed = []
    envs = puffer.make(
        [partial(Faulty, where, closed) for where in ("close", None)], backend="serial"
    )
    with pytest.warns(UserWarning, match="env 0 raised KeyError"):
        envs.close()
    envs.close()
    assert len(closed) == 2
    with pytest.raises(puffer.UsageError, match="closed"):
        envs.get_attr("length")


def test_closing_in_the_middle_of_a_step_ends_it_with_an_error():
    class Closing(Counter):  # as a signal handler or another thread would
        def step(self, action):
            envs.close()
            return super().step(action)

    envs = puffer.make(Closing, 8, backend="serial")
    envs.reset()
    with pytest.raises(puffer.UsageError, match="closed during"):
        envs.step([0] * 8)


def test_options_that_are_not_a_dict_are_refused():
    with pytest.raises(TypeError, match="one dict for all"):
        puffer.make(Counter, 2, backend="serial").reset(options=[{}, {}])


def test_a_failed_construction_closes_the_envs_that_were_built():
    closed = []
    with pytest.raises(puffer.EnvError):
        creators = [partial(Faulty, where, closed) for where in (None, "its constructor")]
        puffer.make(creators, backend="serial")
    assert len(closed) == 1


def test_attributes_and_methods_are_reached_through_wrappers(make):
    envs = make(lambda: gymnasium.wrappers.TimeLimit(Counter(), 9), 3)
    envs.reset()
    envs.set_attr("length", 1, indices=[2, 0])
    assert envs.get_attr("length") == envs.call("length") == [1, 3, 1]
    assert envs.call("get_wrapper_attr", "length", indices=[1, 0]) == [3, 1]
    with pytest.raises(AttributeError, match="did you mean length"):
        envs.get_attr("lenght")
    assert envs.step([0, 0, 0])[2].tolist() == [True, False, True]


def test_envs_share_nothing_with_each_other_or_the_caller_through_attributes(make):
    envs, state = make(Counter, 4), np.array([7, 0, 0], np.int32)
    envs.reset()
    envs.set_attr("state", state)
    envs.call("set_wrapper_attr", name="actions", value=[])
    before = envs.get_attr("state") + envs.call("get_wrapper_attr", "state")
    assert envs.step([0] * 4)[0].tolist() == [[7, 0, 1]] * 4
    assert envs.get_attr("actions") == [[0]] * 4
    assert [one.tolist() for one in [state, *before]] == [[7, 0, 0]] * 9
    with pytest.raises(ValueError, match=r"use envs\.reset"):
        envs.call("reset")


@serial_only
def test_set_attr_reaches_through_pettingzoo_wrappers(make):
    envs = make("mpe2.simple_spread_v4:parallel_env")
    envs.reset()
    envs.set_attr("max_cycles", 1)
    assert envs.step([0, 0, 0])[3].all()


def test_render_gives_a_picture_even_if_no_mode_was_asked_for(make):
    envs = make("MiniGrid-Empty-5x5-v0", 2)
    envs.reset()
    envs.step([0, 1])
    assert envs.render().shape == (160, 160, 3) and (envs.render(0) != envs.render(1)).any()


def test_an_env_that_needs_its_render_mode_from_the_start_gets_the_remedy():
    class Unprepared(Scripted):
        metadata: ClassVar = {"render_modes": ["rgb_array"]}

    with puffer.make(Unprepared, backend="serial") as envs:
        envs.reset()
        with pytest.raises(
            puffer.EnvError, match=r"(?s)NotImplementedError.*render_mode=.rgb_array"
        ):
            envs.render()


def test_an_info_that_cannot_be_copied_is_passed_on_as_it_is():
    lock, loop = threading.Lock(), []
    loop.append(loop)
    envs = puffer.make(partial(Scripted, info={"lock": lock, "loop": loop}), backend="serial")
    assert envs.reset()[1][0]["lock"] is lock


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_group_numbers_its_envs_as_the_whole_batch_does(dtype):
    current = np.zeros(1, dtype)
    group = EnvGroup([Faulty, partial(Faulty, "step"), Faulty], first_env=4, current=current)
    group.attach(Batch(group.spec, 8).select(4, 7))
    assert [info["agent_id"] for info in group.reset(None, None, None)] == [4, 5, 6]
    with pytest.raises(puffer.EnvError, match="env 5 "):
        group.step(None)
    assert current[0] == 5


@pytest.mark.parametrize(
    "creator", ["Taxi", partial(Lives, {i: [(i, i + 2)] for i in range(4)})], ids=["one", "many"]
)
def test_stepping_does_not_accumulate_memory(creator):
    envs = puffer.make(creator, 2, backend="serial")
    envs.reset(seed=0)

    def used_after_steps():
        for _ in range(1000):
            envs.step(np.zeros(envs.num_agents, int))
            if not isinstance(creator, str):
                envs.set_attr("actions", [])
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = used_after_steps()
        assert used_after_steps() - before < 10_000
    finally:
        tracemalloc.stop()


def test_a_python_env_says_that_it_has_no_snapshots():
    with puffer.make("CartPole-v1", backend="serial") as envs:
        for call in (envs.snapshot, partial(envs.restore, b"")):
            with pytest.raises(puffer.UsageError, match="only Ocean envs have snapshots"):
                call()


def test_serial_shows_the_envs_that_it_steps():
    with puffer.make([partial(Counter, 4), partial(Counter, 7)], backend="serial") as envs:
        envs.reset()
        envs.step([0, 1])
        assert [(env.state[0], env.actions) for env in envs.envs] == [(4, [0]), (7, [1])]
