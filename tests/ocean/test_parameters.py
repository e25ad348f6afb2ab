"""Parameters for each env, from `set_attr` with indices and from `set_attr_each`."""

import numpy as np
import pytest
from ocean import fixtures

import puffer
from puffer.core.vec_env import engine_of
from puffer.ocean import catalog
from puffer.ocean.lockstep import compare, unruly_actions

PRICES = np.arange(24).reshape(12, 2)


def changeable(name):
    """A second value for each of the env's parameters that has one."""
    found = {}
    for key, parameter in fixtures.definition(name).parameters.items():
        value = parameter.default + (parameter.high - parameter.default) / 8
        value = 7 if key == "max_steps" else value if parameter.type == "float" else np.ceil(value)
        if parameter.type != "Size":
            found[key] = value
    return found


@pytest.mark.parametrize("name", [*catalog.names(), "shop"])
def test_each_env_plays_as_a_batch_that_shares_its_parameters_would(name):
    changes, count = changeable(name), max(3, 150 // fixtures.make(name).agents_per_env)
    data = {"prices": PRICES} if name == "shop" else {}
    mixed, usual = (fixtures.make(name, count, threads=threads, **data) for threads in (2, 1))
    changed, chosen = fixtures.make(name, count, **data, **changes), np.arange(count) % 3 == 1
    for key, value in changes.items():
        mixed.set_attr(key, value, np.flatnonzero(chosen))
    rng, batches = np.random.default_rng(0), [engine_of(e).batch for e in (mixed, changed, usual)]
    for envs in mixed, usual, changed:
        envs.reset(seed=0)
    for step in range(30):
        actions, hold = unruly_actions(batches[0], rng), rng.random(count) < 0.2
        for envs in mixed, usual, changed:
            engine_of(envs).step(actions, hold if step % 4 == 3 else None)
        for field in batches[0].spec.fields():
            ours, *theirs = (getattr(batch, field).reshape(count, -1) for batch in batches)
            np.testing.assert_array_equal(ours, np.where(chosen[:, None], *theirs), field)
    if name != "shop":
        assert np.array_equal(mixed.render(1), changed.render(1))


def test_values_read_back_as_they_were_given():
    envs = puffer.make("cartpole", 3)
    envs.set_attr_each("gravity", np.array([1.1, 2.2, 3.3]))
    envs.set_attr("max_steps", 2**31 - 1, indices=1)
    envs.set_attr("gravity", 0.5, indices=[2])
    assert envs.get_attr("gravity") == [1.1, 2.2, 0.5]
    assert [repr(one) for one in envs.get_attr("max_steps", [1, 0])] == ["2147483647", "500"]


def test_envs_that_agree_again_share_their_parameters_again():
    envs, plain = puffer.make("cartpole", 2), puffer.make("cartpole", 2, env_kwargs={"force": 3})
    envs.set_attr("force", 3, 0)
    envs.set_attr_each("gravity", [1, 2])
    envs.set_attr("force", 3, 1)
    envs.set_attr("gravity", 9.8)
    for one in envs, plain:
        one.reset(seed=0)
    assert envs.snapshot() == plain.snapshot()


@pytest.mark.parametrize(
    ("name", "values", "error", "message"),
    [
        ("gravity", [1, 2], ValueError, "2 values for 3 envs"),
        ("gravity", 2.0, TypeError, "set_attr gives them all one value"),
        ("gravity", "abc", TypeError, "a list or an array"),
        ("gravity", [1, 2, np.nan], ValueError, "must be from 0"),
        ("gravity", np.ones((3, 2)), TypeError, "must be a number"),
        ("gravty", [1, 2, 3], AttributeError, "did you mean gravity"),
        ("max_steps", [1, 2, 2.5], TypeError, "max_steps"),
    ],
)
def test_a_bad_value_changes_no_env(name, values, error, message):
    envs = puffer.make("pendulum", 3)
    envs.reset(seed=0)
    before = envs.snapshot()
    with pytest.raises(error, match=message):
        envs.set_attr_each(name, values)
    assert envs.snapshot() == before


def test_a_value_that_would_change_an_envs_spaces_is_refused():
    envs = fixtures.make("faulty", 3)
    for fault in "BACKWARD_RANGE", "NO_CHOICES":
        with pytest.raises(ValueError, match="fault sets the envs' shape or spaces"):
            envs.set_attr("fault", fixtures.FAULTS.index(fault), indices=2)


def test_a_snapshot_carries_the_envs_own_parameters():
    envs, other = fixtures.make("counter", 2), fixtures.make("counter", 2)
    envs.reset(seed=0)
    plain = envs.snapshot()
    envs.set_attr_each("length", [2, 5])
    envs.step([1, 2])
    for stored in envs.snapshot(), (fixtures.FOLDER / "counter_own.snapshot").read_bytes():
        other.restore(stored)
        assert other.snapshot() == envs.snapshot() and other.get_attr("length") == [2, 5]
    compare(envs, other, 20, "after restoring")
    other.restore(plain)
    assert other.get_attr("length") == [3, 3]
    assert [other.step([0, 0])[2].tolist() for _ in range(3)][1:] == [[False] * 2, [True] * 2]


def test_a_resumed_run_goes_on_with_them(tmp_path):
    def train(env, folder, steps, **more):
        settings = {"total_timesteps": steps, "threads": 1, "eval_episodes": 0, "horizon": 16}
        return puffer.train(env, out=tmp_path / folder, **settings, **more)

    envs, lengths = puffer.make("cartpole", 64), []
    envs.set_attr_each("max_steps", [1, 2] * 32)
    run = train(envs, "run", 2048)
    note = [lambda progress: lengths.append(progress.episode_length)]
    train("cartpole", "run", 8192, resume=run.folder, callbacks=note)
    assert lengths[-1] == pytest.approx(4 / 3)


@pytest.mark.parametrize("settings", [{"backend": "serial"}, {"backend": "multiprocessing"}])
def test_python_envs_take_a_value_each(settings):
    with puffer.make("CartPole-v1", 2, **settings) as envs:
        puffer.VecWrapper(envs).set_attr_each("gravity", np.array([1.0, 2.0]))
        assert envs.get_attr("gravity") == [1.0, 2.0]
