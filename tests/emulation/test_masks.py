import gc
from functools import partial

import gymnasium
import numpy as np
import pytest
from backends import serial_only
from gymnasium import spaces
from pettingzoo.classic import rps_v2
from small_runs import opened, train
from toy_envs import Counter, Lives, Scripted

import puffer
from puffer.core.vec_env import engine_of

MASKED = spaces.Dict(x=spaces.Discrete(9), action_mask=spaces.MultiBinary(2))
masked = partial(
    Scripted, MASKED, [{"x": 1, "action_mask": np.int8([0, 1])}, {"x": 2, "action_mask": [1.0, 0]}]
)


@pytest.mark.parametrize("drop", [None, "action_mask"])
@serial_only
def test_a_mask_in_the_observation_is_picked_up(make, drop):
    envs = make(masked, drop=drop)
    envs.reset()
    assert envs.action_masks.tolist() == [[False, True]]
    envs.step([1])
    assert envs.action_masks.tolist() == [[True, False]]


def add_mask(info, step):
    return {**info, "action_mask": np.array([step % 2, 1], bool)}


class MaskInInfo(gymnasium.Wrapper):
    def reset(self, **kwargs):
        observation, info = self.env.reset(**kwargs)
        return observation, add_mask(info, observation[2])

    def step(self, action):
        *results, info = self.env.step(action)
        return *results, add_mask(info, results[0][2])


def test_a_mask_in_the_info_is_picked_up_without_an_extra_reset(make):
    envs = make(lambda: MaskInInfo(Counter()), 2)
    assert envs.action_masks.shape == (2, 2)
    assert envs.reset()[0][:, 1].tolist() == [0, 0]
    firsts = []
    for _ in range(3):
        envs.step([1, 1])
        firsts.append(envs.action_masks[0, 0])
    assert firsts == [True, False, False]  # the last is the new episode's


def counting(built, creator):
    return lambda: built.append(creator()) or built[-1]


@pytest.mark.parametrize(
    ("creator", "has_masks"), [(Counter, False), (lambda: MaskInInfo(Counter()), True)]
)
def test_only_a_read_before_the_first_reset_builds_a_spare_env(creator, has_masks):
    built = []
    envs = puffer.make(counting(built, creator), 2, backend="serial")
    envs.reset()
    assert (envs.action_masks is not None, len(built)) == (has_masks, 2)
    envs = puffer.make(counting(built, creator), 2, backend="serial")
    assert [envs.action_masks is not None for _ in range(2)] == [has_masks] * 2
    assert len(built) == 2 + 3


def test_a_mask_under_a_key_that_no_code_spells_out_is_found(make):
    info = {"_".join(["action", "mask"]): [0, 1]}
    envs = make(lambda: Scripted(info=dict(info)), 2)
    envs.async_reset()
    assert envs.action_masks.tolist() == [[False, True]] * 2


def test_an_action_of_very_many_choices_gets_no_columns_unless_it_has_masks():
    wide = partial(Scripted, action_space=spaces.Discrete(10**9))
    assert engine_of(puffer.make(wide, backend="serial")).batch.slab.nbytes < 10_000
    mask = np.arange(20_000) == 7
    wide = partial(Scripted, action_space=spaces.Discrete(20_000), info={"action_mask": mask})
    envs = puffer.make(wide, backend="serial")
    envs.reset()
    assert np.array_equal(envs.action_masks[0], mask)


@pytest.mark.parametrize("read_first", [False, True])
def test_a_lone_wrapped_env_shows_masks_only_if_it_has_them_and_is_reset_once(read_first):
    for env, expected in [(Counter(), None), (MaskInInfo(Counter()), [[False, True]])]:
        wrapped = puffer.emulation.GymnasiumPufferEnv(env)
        if read_first:
            assert (wrapped.action_masks is None) == (expected is None)
        assert wrapped.reset()[0][0, 1] == 0  # its first episode
        assert expected == (wrapped.action_masks.tolist() if wrapped.has_action_masks else None)


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.MultiDiscrete([2, 3]), (np.int8([1, 0]), np.int8([0, 0, 1]))),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3)), {"b": [0, 0, 1], "a": [1, 0]}),
    ],
)
@serial_only
def test_a_mask_may_be_nested_like_the_action(make, space, mask):
    envs = make(partial(Scripted, action_space=space, info={"action_mask": mask}))
    envs.reset()
    assert envs.action_masks.tolist() == [[1, 0, 0, 0, 1]]


@pytest.mark.parametrize("mask", [[1, 0, 1], np.int8([1, 2]), [0, -np.inf]])
def test_a_bad_mask_is_refused_unless_masks_are_switched_off(mask):
    creator = partial(Scripted, info={"action_mask": mask})
    with pytest.raises(puffer.EnvError, match=r"env 0 returned (an )?action_mask"):
        puffer.make(creator, backend="serial").reset()
    envs = puffer.make(creator, backend="serial", action_masks=False)
    envs.reset()
    assert envs.action_masks is None


class LateMask(Counter):
    def step(self, action):
        return *super().step(action)[:4], {"action_mask": [0, 1]}


@pytest.mark.parametrize("batch_size", [2, 1])
def test_a_mask_that_comes_late_counts_from_then_on_with_a_warning(make, batch_size):
    envs = make(LateMask, 2, batch_size=batch_size)
    envs.async_reset()
    assert envs.action_masks is None
    with pytest.warns(UserWarning, match="pass action_masks=True"):
        rows = envs.recv()[5]
        while envs.action_masks is None:
            envs.send(np.zeros(len(rows), int))
            rows = envs.recv()[5]
    assert envs.action_masks[rows[0]].tolist() == [False, True]


def test_late_masks_can_be_asked_for_from_the_start():
    envs = puffer.make(LateMask, backend="serial", action_masks=True)
    envs.reset()
    assert envs.action_masks.tolist() == [[True, True]]
    envs.step([0])
    assert envs.action_masks.tolist() == [[False, True]]


class Strict(Counter):
    """After its 20th step it has masks, and refuses an action that they rule out."""

    steps, hint = 0, None

    def reset(self, **kwargs):
        return super().reset(**kwargs)[0], self.hint

    def step(self, action):
        assert not self.hint or action == 1
        self.steps += 1
        self.hint = {"action_mask": [0, 1]} if self.steps >= 20 else None
        return *super().step(action)[:4], self.hint


@pytest.mark.parametrize("learner", ["native", "torch"])
@pytest.mark.parametrize("frames", [1, 2])
def test_a_run_takes_up_late_masks_and_keeps_what_it_has_learned(learner, frames, tmp_path, capsys):
    settings = {"backend": "serial", "learner": learner, "policy": {"frame_stack": frames}}
    run = train(Strict, tmp_path, updates=5, eval_episodes=2, **settings)
    assert "now with action masks" in capsys.readouterr().err
    description, tensors = opened(run.checkpoint)
    assert description["spaces"]["has_action_masks"]
    assert tensors["state.optimizer.steps"] >= 2 * 5  # with the two updates from before the masks
    assert puffer.evaluate(run.folder, Strict, 20, num_envs=1, deterministic=False).episodes == 20
    assert puffer.train(Strict, resume=run.folder, total_timesteps=640).steps == 640
    assert "now with action masks" not in capsys.readouterr().err


class AsksForMasks(gymnasium.Wrapper):
    """As MaskablePPO wants it. An ended episode has no answer."""

    def action_masks(self):
        step = self.unwrapped.state[2]
        assert step < 3
        return [step % 2 == 1, True]


@pytest.mark.parametrize("asked", [None, True])
def test_a_method_under_other_wrappers_gives_the_masks_from_the_start(make, asked):
    envs = make(lambda: gymnasium.Wrapper(AsksForMasks(Counter())), 2, action_masks=asked)
    assert envs.action_masks is not None
    envs.reset()
    firsts = [envs.action_masks[1, 0]]
    for _ in range(3):
        assert "action_mask" not in envs.step([1, 1])[4][0]
        firsts.append(envs.action_masks[1, 0])
    assert firsts == [False, True, False, False]


def test_a_mask_in_the_info_comes_before_the_method_and_both_can_be_switched_off():
    class Both(Scripted):
        def action_masks(self):
            return [1, 0]

    envs = puffer.make(partial(Both, info={"action_mask": [0, 1]}), backend="serial")
    envs.reset()
    assert envs.action_masks.tolist() == [[False, True]]
    assert puffer.make(Both, backend="serial", action_masks=False).action_masks is None


@pytest.mark.parametrize(
    "method",
    [
        lambda env: {"b": [0, 0, 1], "a": [1, 0, 0]},
        lambda env: np.array([[1, 0, 0], [0, 0, 1]]),
        lambda env, agent: [agent == "a", 0, agent == "b"],
    ],
    ids=["dict", "rows", "by agent"],
)
def test_a_method_may_give_the_masks_of_several_agents(method):
    kind = type("Masked", (Lives,), {"action_masks": method})
    envs = puffer.make(lambda: kind({"a": [(0, 5)], "b": [(0, 5)]}), backend="serial")
    envs.reset()
    envs.step([0, 2])
    assert envs.action_masks.tolist() == [[1, 0, 0], [0, 0, 1]]


def test_a_method_in_a_game_of_turns_speaks_of_the_mover():
    def creator():
        env = rps_v2.env()
        env.action_masks = lambda: [env.agent_selection == "player_0", 0, 1]
        return env

    envs = puffer.make(creator, backend="serial")
    envs.reset()
    assert envs.action_masks[0].tolist() == [1, 0, 1]
    envs.step([0, 0])
    assert envs.action_masks[1].tolist() == [0, 0, 1]


def test_a_method_that_needs_arguments_is_mentioned():
    kind = type("Odd", (Counter,), {"action_masks": lambda env, board: None})
    with pytest.warns(UserWarning, match="action_masks method is not used"):
        assert puffer.make(kind, backend="serial").action_masks is None


class Mirrored(gymnasium.ActionWrapper):
    def action(self, action):
        return 1 - action


class Widened(gymnasium.Wrapper):
    action_space = spaces.Discrete(3)

    def __getattr__(self, name):
        return getattr(self.env, name)


@pytest.mark.parametrize("wrapper", [Mirrored, Widened])
def test_a_method_under_a_wrapper_that_changes_actions_is_left_out(wrapper):
    with pytest.warns(UserWarning, match=f"not used, as {wrapper.__name__} changes the actions"):
        envs = puffer.make(lambda: wrapper(AsksForMasks(Counter())), backend="serial")
    envs.reset()
    assert envs.action_masks is None


def test_a_wrapper_that_changes_actions_may_have_a_method_of_its_own():
    kind = type("Own", (Mirrored,), {"action_masks": lambda env: env.env.action_masks()[::-1]})
    envs = puffer.make(lambda: kind(AsksForMasks(Counter())), backend="serial")
    envs.reset()
    assert envs.action_masks.tolist() == [[True, False]]


@pytest.mark.parametrize(
    "method", [lambda env: 1 / 0, lambda env: [2, 0], lambda env: [[1, 0, 1, 1]] * 2]
)
@pytest.mark.parametrize(
    ("base", "args"), [(Counter, ()), (Lives, ({"a": [(0, 5)], "b": [(0, 5)]},))]
)
def test_a_method_whose_first_call_goes_wrong_is_left_out_unless_asked_for(method, base, args):
    creator = partial(type("Odd", (base,), {"action_masks": method}), *args)
    envs = puffer.make(creator, backend="serial")
    with pytest.warns(UserWarning, match="not used, as its first call"):
        envs.reset()
    envs.step([0] * envs.num_agents)
    assert envs.action_masks.all()
    with pytest.raises(puffer.EnvError):
        puffer.make(creator, backend="serial", action_masks=True).reset()


def test_a_run_without_masks_goes_on_when_its_env_has_the_method(tmp_path):
    run = train(Counter, tmp_path, backend="serial")
    creator = lambda: AsksForMasks(Counter())  # noqa: E731
    assert puffer.evaluate(run.policy, creator, 2, backend="serial").mean_return == 6
    assert puffer.train(creator, resume=run.folder, total_timesteps=512).steps == 512


def test_looking_for_a_method_leaves_the_wrappers_attributes_inline():
    """Once CPython has been asked for an object's `__dict__`, its attributes are slower."""

    def holds(wrapper):
        return [type(one) for one in gc.get_referents(wrapper)]

    with puffer.make("CartPole-v1", backend="serial") as envs:
        assert holds(envs.envs[0]) == holds(gymnasium.make("CartPole-v1"))
