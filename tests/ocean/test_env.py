"""OceanEnv's methods, and its answers to bad input."""

import copy
import gc
import threading

import numpy as np
import pytest
from ocean import fixtures

import puffer
from puffer.core._actions import best_isa
from puffer.ocean import catalog
from puffer.ocean.definition import Definition
from puffer.ocean.lockstep import compare, play
from puffer.util.machine import ISAS

each_env = pytest.mark.parametrize("name", catalog.names())


def test_calls_out_of_order_are_refused():
    envs = puffer.make("cartpole", 2)
    for call in (lambda: envs.step([0, 0]), envs.snapshot):
        with pytest.raises(puffer.UsageError, match="before reset"):
            call()
    with pytest.raises(puffer.UsageError, match="first reset must include every env"):
        envs.reset(mask=[True, False])
    envs.async_reset()
    with pytest.raises(puffer.UsageError, match="call recv first"):
        envs.step([0, 0])
    envs.close()
    envs.close()
    for call in (lambda: envs.step([0, 0]), envs.reset, envs.snapshot, lambda: envs.restore(b"")):
        with pytest.raises(puffer.UsageError, match="closed"):
            call()


def test_arrays_outlive_their_envs():
    envs = puffer.make("cartpole", 100, copy=False)
    view, _ = envs.reset(seed=0)
    expected = view.copy()
    envs.close()
    del envs
    gc.collect()
    puffer.make("cartpole", 100).reset(seed=1)
    np.testing.assert_array_equal(view, expected)


@pytest.mark.parametrize("copies", [True, False])
def test_results_are_the_callers_or_the_live_buffers(copies):
    envs = puffer.make("cartpole", 2, copy=copies)
    envs.reset()
    live = (envs.observations, envs.rewards, envs.terminals, envs.truncations)
    for result, buffer in zip(envs.step([0, 1])[:4], live, strict=True):
        np.testing.assert_array_equal(result, buffer, strict=True)
        assert np.shares_memory(result, buffer) != copies


@pytest.mark.parametrize("actions", [[0], [0, 99], [0, 0.7], [np.nan, 0], [0, -1]])
def test_a_bad_action_is_refused_before_any_env_steps(actions):
    envs, twin = (puffer.make("cartpole", 2, seed=0) for _ in range(2))
    envs.reset()
    twin.reset()
    with pytest.raises(ValueError, match="action"):
        envs.step(actions)
    np.testing.assert_array_equal(envs.step([1, 0])[0], twin.step([1, 0])[0])


def test_two_threads_on_one_env_each_get_a_whole_step_or_an_error():
    envs = fixtures.make("counter", 20_000, length=1000, max_steps=1000, copy=False)
    envs.reset()
    actions, done = np.zeros(20_000, int), []

    def work():
        for _ in range(300):
            try:
                envs.step(actions)
                done.append(1)
            except puffer.UsageError:
                pass

    workers = [threading.Thread(target=work) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert set(envs.observations[:, 1]) == {len(done)}


@each_env
def test_each_parameter_at_its_extremes_runs_or_gives_its_range(name):
    for parameter in Definition(name).parameters.values():
        for value in {0, 1, -1, 10**12, parameter.low, parameter.high}:
            if not parameter.low <= value <= parameter.high:
                with pytest.raises(ValueError, match=f"{name}'s {parameter.name} must be from"):
                    fixtures.make(name, **{parameter.name: value})
                continue
            envs = fixtures.make(name, 2, **{parameter.name: value})
            for _ in play(envs, 20):
                assert np.isfinite(envs.observations).all(), (parameter.name, value)
                assert np.isfinite(envs.rewards).all(), (parameter.name, value)


@each_env
def test_any_number_of_envs_gives_each_the_same_bytes(name):
    agents = fixtures.make(name).agents_per_env
    counts = [4097, 65, 63, 1] if agents <= 8 else [65, 63, 1]
    for fewer in counts[1:]:
        first, second = fixtures.make(name, counts[0], threads=2), fixtures.make(name, fewer)
        first.reset()
        second.reset()
        compare(first, second, 12, f"between {counts[0]} envs and {fewer}")


@pytest.mark.parametrize("max_steps", [1, 2, 15, 500])
def test_lanes_restart_as_records_do_when_few_or_all_end_at_once(max_steps):
    subject = fixtures.subject("cartpole")
    settings = {"num_envs": 2500, "max_steps": max_steps}
    plain = subject.make(subject.reference, **settings)
    compare(subject.make(**settings), plain, 40, "between Lanes and Records")


@each_env
def test_too_many_envs_are_refused_with_the_bytes_needed(name):
    with pytest.raises(ValueError, match=r"would need [\d,]+ bytes"):
        puffer.make(name, 10**12)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"num_envs": 0}, ValueError, "num_envs must be at least 1"),
        ({"num_envs": 2.5}, TypeError, "num_envs must be an integer"),
        ({"threads": 0}, ValueError, "threads must be from 1"),
        ({"seed": -1}, ValueError, "seed must be from 0"),
        ({"env_kwargs": {"gravty": 1}}, ValueError, "did you mean gravity"),
        ({"env_kwargs": {"gravity": np.nan}}, ValueError, "from 0 to 100, not nan"),
        ({"env_kwargs": {"gravity": "9"}}, TypeError, "must be a number"),
        ({"env_kwargs": {"max_steps": 2.5}}, TypeError, "must be an integer"),
        ({"env_kwargs": {"max_steps": True}}, TypeError, "must be an integer"),
    ],
)
def test_a_bad_argument_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        puffer.make("cartpole", **arguments)


def test_env_creator_takes_parameters_as_keywords_and_suggests_a_name():
    envs = puffer.ocean.env_creator("puffer_cartpole")(num_envs=3, gravity=1.5)
    assert envs.get_attr("gravity", [0, 2]) == [1.5, 1.5]
    with pytest.raises(ValueError, match="did you mean cartpole"):
        puffer.ocean.env_creator("cartpol")


def test_env_creator_takes_no_buffers_and_says_what_to_do():
    create = puffer.ocean.env_creator("cartpole")
    with puffer.make(lambda buf, seed: create(3, buf=buf, seed=seed), 2, backend="serial") as envs:
        assert envs.reset()[0].shape == (6, 4)
    with pytest.raises(ValueError, match=r'leave out buf; .*puffer.make\("cartpole", num_envs\)'):
        create(buf={"rewards": np.zeros(1, np.float32)})


def test_set_attr_acts_from_the_next_step():
    envs = fixtures.make("counter", 2, length=50)
    envs.reset()
    assert not envs.step([0, 0])[2].any()
    envs.set_attr("length", 2)
    assert envs.step([0, 0])[2].all()
    assert envs.get_attr("length") == [2, 2]


def test_set_attr_refuses_what_it_cannot_do_and_changes_nothing():
    envs = puffer.make("snake", 2)
    with pytest.raises(ValueError, match="make new envs"):
        envs.set_attr("width", 64)
    with pytest.raises(ValueError, match="make new envs"):
        envs.set_attr("width", 64, indices=0)
    with pytest.raises(ValueError, match="must be from 0"):
        envs.set_attr("food", -1)
    with pytest.raises(AttributeError, match="did you mean food"):
        envs.set_attr("fod", 1)
    assert (envs.get_attr("width", 0), envs.get_attr("food", 0)) == ([128], [512])


def test_methods_options_and_copies_are_refused():
    envs = puffer.make("cartpole")
    with pytest.raises(AttributeError, match="no method 'jump'"):
        envs.call("jump")
    with pytest.raises(ValueError, match="no reset options"):
        envs.reset(options={"low": 0})
    with pytest.raises(TypeError):
        copy.deepcopy(envs)


def test_the_instruction_set_can_be_chosen(monkeypatch):
    def rewards(isa):
        monkeypatch.setenv("PUFFER_ISA", isa)
        envs = fixtures.make("faulty", fault=fixtures.FAULTS.index("DEPENDS_ON_INSTRUCTION_SET"))
        envs.reset()
        return envs.step([0])[1][0]

    for isa in ISAS[: best_isa() + 1]:
        assert rewards(isa) == (isa != "baseline")
    with pytest.raises(ValueError, match="did you mean avx2"):
        rewards("avx")
