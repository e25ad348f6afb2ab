import copy
from functools import partial

import cloudpickle
import numpy as np
import pytest
import torch
from backends import serial_only
from generated_spaces import assert_same, nested_spaces, samples
from gymnasium import Space, spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from hypothesis import given
from toy_envs import Orders, Scripted

import puffer
from puffer.core.vec_env import engine_of

VECTOR = spaces.Box(-1, 1, (4,), np.float32)
BYTES = spaces.Box(0, 255, (2,), np.uint8)


def check_views(space, views, row, value):
    """`views` is what `unflatten` gave for a batch, and `value` is what its `row` should hold."""
    if isinstance(space, spaces.Dict):
        assert list(views) == list(space.keys())
        for key in space:
            check_views(space[key], views[key], row, value[key])
    elif isinstance(space, spaces.Tuple):
        for part, view, item in zip(space, views, value, strict=True):
            check_views(part, view, row, item)
    elif isinstance(space, spaces.OneOf):
        assert views[0][row] == value[0]
        check_views(space[value[0]], views[1][value[0]], row, value[1])
    elif isinstance(space, spaces.Text):
        assert bytes(views[row].tolist()).rstrip(b"\0").decode() == value
    else:
        assert_same(np.asarray(views[row]), np.asarray(value, space.dtype))


def check_round_trip(envs, space, values):
    rows = np.stack([envs.reset()[0][0]] + [envs.step([0])[0][0] for _ in values[1:]])
    assert all(np.asarray(row) in envs.single_observation_space for row in rows)
    structure = cloudpickle.loads(cloudpickle.dumps(engine_of(envs).structure))
    assert structure == engine_of(envs).structure
    for row, value in enumerate(values):
        check_views(space, envs.unflatten(rows), row, value)
        check_views(space, envs.unflatten(torch.from_numpy(rows)), row, value)
        assert_same(structure.own_observation(rows[row]), value)
    batched = concatenate(space, values, create_empty_array(space, len(values)))
    assert_same(structure.own_observations(rows), batched)


@given(nested_spaces())
def test_any_nested_space_makes_an_exact_round_trip(space):
    values = samples(space, 4)
    with puffer.make(partial(Scripted, space, values), backend="serial") as envs:
        check_round_trip(envs, space, values)


def test_mixed_dtypes_are_exact_aligned_views(make):
    space = spaces.Dict(
        a=spaces.Box(0, 255, (3,), np.uint8),
        b=spaces.Box(-1, 1, (), np.float16),
        c=spaces.Box(0, 1, (1,), bool),
        d=spaces.Box(-1, 1, (), np.float64),
        e=spaces.Box(0, 2**62, (), np.int64),
    )
    value = {"a": [1, 2, 255], "b": np.float16(0.1), "c": [True], "d": 0.1, "e": 2**53 + 1}
    envs = make(partial(Scripted, space, [value]), 3)
    rows, _ = envs.reset()
    views = envs.unflatten(rows)
    check_views(space, views, 2, value)
    assert all(view.flags.aligned and np.shares_memory(view, rows) for view in views.values())
    tensor = torch.from_numpy(rows)
    envs.unflatten(tensor[None])["e"][0, 1] = 7
    assert views["e"].tolist() == [2**53 + 1, 7, 2**53 + 1]
    with pytest.raises(TypeError, match="needs uint8"):
        envs.unflatten(tensor.float())
    with pytest.raises(ValueError, match="rows of shape"):
        envs.unflatten(rows[:, 1:])


def test_strings_and_branches_cross_every_backend(make):
    text = spaces.Text(4, min_length=0, charset="aé字")
    space = spaces.Tuple([text, spaces.OneOf([spaces.Discrete(3, start=5), VECTOR, text])])
    values = samples(space, 8)
    check_round_trip(make(partial(Scripted, space, values)), space, values)


def test_a_string_keeps_its_zero_characters():
    space = spaces.Text(3, charset="a\0")
    with puffer.make(partial(Scripted, space, ["a\0\0"]), backend="serial") as envs:
        assert engine_of(envs).structure.own_observations(envs.reset()[0]) == ("a\0\0",)


@serial_only
def test_a_plain_box_keeps_its_shape_and_one_dtype_makes_a_flat_row(make):
    image = spaces.Box(0, 255, (2, 3), np.uint8)
    assert make(partial(Scripted, image)).single_observation_space == image
    both = make(partial(Scripted, spaces.Dict(a=image, b=BYTES)))
    assert both.single_observation_space == spaces.Box(0, 255, (8,), np.uint8)


def test_dict_keys_may_come_in_any_order_but_must_match_the_space(make):
    space = spaces.Dict(a=BYTES, b=BYTES)
    good = {"a": [1, 2], "b": [3, 4]}
    script = [good, {"b": [3, 4], "a": [1, 2]}, {"a": [1, 2]}]
    envs = make(partial(Scripted, space, script))
    assert envs.reset()[0].tolist() == envs.step([0])[0].tolist() == [[1, 2, 3, 4]]
    with pytest.raises(puffer.EnvError, match="env 0 returned observation without the key 'b'"):
        envs.step([0])
    with pytest.raises(puffer.EnvError, match="key 'c', which is not in its space"):
        make(partial(Scripted, space, [good | {"c": 0}])).reset()


BAD = [
    (VECTOR, None, "None"),
    (VECTOR, np.zeros(1, np.float32), r"with shape \(1,\), but its space says \(4,\)"),
    (VECTOR, np.zeros((1, 4), np.float32), "with shape"),
    (VECTOR, 0.5, "with shape"),
    (VECTOR, np.full(4, 1e300), "does not fit"),
    (VECTOR, ["1", "2", "3", "4"], "numbers"),
    (VECTOR, [1, [2, 3], 4, 5], "not an array"),
    (BYTES, np.array([0.37, 1]), "0.37"),
    (BYTES, [300, 1], "300"),
    (BYTES, np.array([-1, 1], np.int8), "-1"),
    (BYTES, [np.nan, 1], "does not fit"),
    (spaces.Discrete(2), 2**63, "does not fit"),
    (spaces.Discrete(2), np.array(2.0**63), "does not fit"),
    (spaces.Text(2), "abc", "room for 2"),
    (spaces.Tuple([BYTES]), (), "tuple of 1"),
    (spaces.OneOf([BYTES]), (1, [0, 0]), "branch 1"),
]


def failing_second_env(space, bad, when):
    space = spaces.Dict(grid=space)
    (good,) = samples(space, 1)
    script = [good] * when + [{"grid": bad}]
    return [partial(Scripted, space, [good]), partial(Scripted, space, script)]


@pytest.mark.parametrize(("space", "bad", "cause"), BAD)
def test_an_observation_that_would_lose_data_is_refused(space, bad, cause):
    envs = puffer.make(failing_second_env(space, bad, 0), backend="serial")
    with pytest.raises(puffer.EnvError, match=rf'env 1 returned observation\["grid"\].*{cause}'):
        envs.reset()


@pytest.mark.parametrize(("space", "bad", "cause"), [BAD[i] for i in (0, 1, 7, 8)])
def test_a_bad_observation_is_refused_at_any_step(make, space, bad, cause):
    envs = make(failing_second_env(space, bad, 3))
    envs.reset()
    envs.step([0, 0])
    envs.step([0, 0])
    with pytest.raises(puffer.EnvError, match=rf'env 1 returned observation\["grid"\].*{cause}'):
        envs.step([0, 0])


def test_harmless_differences_from_the_space_are_accepted(make):
    want = np.array([0.5, 2, -np.inf, 0], np.float32)
    forms = [
        want.astype(np.float64),
        want.tolist(),
        want.astype(">f4"),
        want.astype(object),
        np.repeat(want, 2)[::2],
    ]
    space = spaces.Tuple([VECTOR, BYTES, spaces.Discrete(9), spaces.Box(0, 2**62, (2,), np.int64)])
    envs = make(
        partial(Scripted, space, [[form, [1.0, 255], [3], [2**53 + 1, 1.0]] for form in forms])
    )
    envs.reset()
    for _ in forms:
        views = envs.unflatten(envs.step([0])[0])
        check_views(space, views, 0, (want, [1, 255], 3, [2**53 + 1, 1]))


@serial_only
def test_rewards_and_flags_may_be_numpy_values_or_arrays_of_one(make):
    envs = make(partial(Scripted, reward=np.array([2.5]), terminated=np.array([1]), info=None))
    envs.reset()
    assert [array.item() for array in envs.step([0])[1:4]] == [2.5, True, False]


@pytest.mark.parametrize(
    "results",
    [{"reward": None}, {"reward": [1, 2]}, {"reward": 1e300}, {"truncated": {}}, {"sixth": 0}],
)
def test_an_unusable_step_result_is_refused(results):
    envs = puffer.make(partial(Scripted, **results), backend="serial")
    envs.reset()
    with pytest.raises(puffer.EnvError, match=r"env 0 returned (reward|truncated|6 values)"):
        envs.step([0])


@serial_only
@pytest.mark.parametrize("flag", ["terminated", "truncated"])
@pytest.mark.parametrize("nan", [float("nan"), np.float32([np.nan])])
def test_a_nan_flag_is_refused_and_ends_no_episode(make, flag, nan):
    envs = make(partial(Scripted, **{flag: nan}))
    envs.reset()
    with pytest.raises(puffer.EnvError, match=f"env 0 returned {flag} = nan"):
        envs.step([0])


def test_a_custom_space_of_strings_is_encoded_unasked(make):
    space = spaces.Dict(mission=Orders(seed=1), x=VECTOR)
    untouched = copy.deepcopy(space)
    script = [
        {"mission": text, "x": [0] * 4} for text in ("fetch the red key", "go left", "!" * 65)
    ]
    creators = [partial(Scripted, space, script[start:]) for start in (0, 1)]
    envs = make(creators)
    assert engine_of(envs).structure.own_observations(envs.reset()[0])["mission"] == (
        "fetch the red key",
        "go left",
    )
    assert space["mission"].np_random.random() == untouched["mission"].np_random.random()
    with pytest.raises(puffer.EnvError, match=r"encoders=\{'mission': 130\}"):
        envs.step([0, 0])
    roomy = make(creators, encoders={"mission": 130})
    roomy.reset()
    assert (
        engine_of(roomy).structure.own_observations(roomy.step([0, 0])[0])["mission"][1] == "!" * 65
    )


@pytest.mark.parametrize("unbounded", [spaces.Sequence(BYTES), spaces.Graph(BYTES, None), Space()])
def test_a_space_with_no_fixed_size_is_refused_with_its_key_and_the_remedy(make, unbounded):
    space = spaces.Dict(map=spaces.Dict(items=unbounded))
    with pytest.raises((ValueError, puffer.EnvError), match=r"drop=\['map.items'\].*encoders="):
        make(partial(Scripted, space))


BAG = spaces.Dict(x=BYTES, more=spaces.Dict(items=spaces.Sequence(spaces.Discrete(9))))
bag = partial(Scripted, BAG, [{"x": [1, 2], "more": {"items": (7, 8, 8)}}])


@pytest.mark.parametrize("drop", ["more", ["more.items"], [("more", "items")]])
@serial_only
def test_drop_leaves_a_key_out(make, drop):
    assert make(bag, drop=drop).reset()[0].tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "encoders",
    [{"more.items": (spaces.Discrete(99), lambda items: len(items))}, {spaces.Sequence: len}],
)
def test_an_encoder_gives_a_space_a_fixed_size(make, encoders):
    envs = make(bag, encoders=encoders)
    assert envs.unflatten(envs.reset()[0])["more"]["items"].tolist() == [3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"drop": ["more", "xx"]}, "did you mean x"),
        ({"drop": ["more"], "encoders": {"y": len}}, "encoders names 'y'"),
        ({"drop": ["more", "x"]}, "holds no values"),
        ({"encoders": {"more": "len"}}, "must be a function"),
        ({"encoders": {"more": str}}, r"give a \(space, function\) pair"),
    ],
)
def test_a_bad_drop_or_encoder_is_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        puffer.make(bag, backend="serial", **arguments)


@pytest.mark.parametrize(
    "other", [{"observation_space": BYTES}, {"action_space": spaces.Discrete(2, start=1)}]
)
def test_envs_whose_spaces_differ_are_refused(make, other):
    with pytest.raises((ValueError, puffer.EnvError), match="differ"):
        make([Scripted, partial(Scripted, **other)])


def test_envs_share_a_batch_if_their_bounds_differ_only_by_rounding():
    def env(high, shape=(2,)):
        return lambda: Scripted(spaces.Box(0, high, shape), [np.zeros(shape, np.float32)])

    assert puffer.make([env(1), env(1 + 2e-7)], backend="serial").num_envs == 2
    for other in (env(2), env(1, (1, 2))):
        with pytest.raises(ValueError, match="spaces differ"):
            puffer.make([env(1), other], backend="serial")
