"""Rollouts that are recorded on tapes and replayed, beside those that one collector plays."""

import copy
from functools import partial

import numpy as np
import pytest
from scripted_envs import Scripted, random_script

import puffer
from puffer.config.settings import PolicyConfig
from puffer.core.batch import aligned_zeros
from puffer.core.rollout_workers import Played
from puffer.core.tape import memory_for, tapes_in
from puffer.core.vec_env import engine_of
from puffer.native._binding import Runtime
from puffer.native.memory import Heap
from puffer.policy.model import NumpyModel
from puffer.policy.net_spec import NetSpec
from puffer.policy.normalizer import Normalizer
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.native.buffer import NativeBuffer
from puffer.rollout.native.collector import NativeCollector
from puffer.rollout.native.network import NativeModel, NativeNetwork, behaviour_of
from puffer.rollout.native.taped import TapedCollector

STEPS, ROLLOUTS, ROWS = 6, 3, 150


class Split(Scripted):
    """Its "workers" are engines in this process, each with some columns of the script."""

    threads = 1

    def __init__(self, script, edges, **bounds):
        super().__init__(script, **bounds)
        self.shares = list(map(range, edges[:-1], edges[1:]))
        self.parts, self.players, self.damage = [], [], lambda frames: frames
        for envs in self.shares:
            own = copy.copy(script)
            for name, array in vars(script).items():
                if isinstance(array, np.ndarray):
                    setattr(own, name, array[:, envs.start : envs.stop])
            self.parts.append(part := Scripted(own, **bounds))
            part.first_env, part.all_envs = envs.start, self.num_envs
            part.async_reset(None)

    @property
    def rollout_workers(self):
        return self

    def play(self, order):
        self.players = self.players or [order.player(part) for part in self.parts]
        played = []
        for player, own, rooms in zip(self.players, order.own, order.rooms, strict=True):
            tapes = tapes_in(aligned_zeros(memory_for(rooms)), rooms)
            report = player.play(order.shared, own, tapes, None)
            played.append(Played([self.damage(tape.frames) for tape in tapes], report))
        return played


def model_for(spaces):
    net = NetSpec.actor_critic(spaces, PolicyConfig(action_gain=1.0))
    normalizer = Normalizer(np.full(spaces.features, 0.25), np.full(spaces.features, 2.0))
    return NumpyModel(net, spaces, net.initial_weights(0), normalizer)


def rollouts(engine, where, threads=1):
    """The statistics and the buffer's bytes after each. `where` is direct, taped or local."""
    engine.async_reset(engine.seeds(0))
    spaces, runtime = PolicySpaces.of(engine.batch.spec), Runtime(threads, Heap("a test"))
    model = model_for(spaces)
    if where == "direct":
        collector = NativeCollector(engine, spaces, runtime)
    else:
        behaviour = partial(behaviour_of, model.net)
        collector = TapedCollector(engine, spaces, runtime, behaviour, STEPS, where == "local")
    network = NativeNetwork(model.net, collector.spec)
    network.load(model)
    buffer, seen = NativeBuffer(network.behaviour, STEPS, 5), []
    for _ in range(ROLLOUTS):
        stats, used = collector.collect(network.behaviour, buffer, STEPS), buffer.in_use()
        buffer.estimate_advantages(0.9, 0.8, 1.0)
        samples = {name: array[used] for name, array in buffer.samples().items()}
        samples["target"][samples["next"] < -2] = 0  # what is not trained on has none
        seen.append([stats, samples, buffer.observation_sums()])
    return seen


def script_with(dtype, **settings):
    script = random_script(STEPS * ROLLOUTS, ROWS, **settings)
    for name in ("observations", "final_observations"):
        setattr(script, name, (np.abs(getattr(script, name), dtype=float) * 37.1).astype(dtype))
    return script


@pytest.mark.parametrize("edges", [(0, ROWS), (0, 1, 66, 67, ROWS)])
@pytest.mark.parametrize(
    ("dtype", "settings", "bounds"),
    [
        (np.float32, {}, {}),
        (np.uint8, {"live": 0.4, "choices": (3, 4), "legal": 0.7}, {}),
        (np.float64, {"live": 0.9, "ends": 0.3}, {"low": (-1.0, 0.0), "high": (1.0, 5.0)}),
        (np.int16, {"features": 70}, {}),
    ],
)
def test_tapes_of_any_split_fill_the_buffer_as_one_collector_does(dtype, settings, bounds, edges):
    script = script_with(dtype, **settings)
    whole, split = Scripted(script, **bounds), Split(script, edges, **bounds)
    np.testing.assert_equal(rollouts(split, "local"), rollouts(whole, "direct"))
    sent = np.concatenate([part.sent for part in split.parts], axis=1)
    np.testing.assert_array_equal(sent, whole.sent)


def test_doubles_are_read_as_the_floats_nearest_to_them():
    doubles, floats = script_with(np.float64), script_with(np.float32)
    np.testing.assert_equal(*(rollouts(Scripted(one), "direct") for one in (doubles, floats)))


@pytest.mark.parametrize(("env", "threads"), [("pendulum", 3), ("connect4", 2)])
def test_each_thread_of_an_ocean_env_has_a_tape(env, threads):
    made = [engine_of(puffer.make(env, 200, env_kwargs={"max_steps": 7})) for _ in range(2)]
    np.testing.assert_equal(
        rollouts(made[0], "taped", threads), rollouts(made[1], "direct", threads)
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda frames: frames[:0],
        lambda frames: frames[:-1],
        lambda frames: frames[:9],
        lambda frames: np.concatenate([frames, frames]),
        lambda frames: np.full_like(frames, 255),
    ],
)
def test_a_tape_that_is_not_a_whole_rollout_is_refused(damage):
    engine = Split(script_with(np.float32), (0, 70, ROWS))
    engine.damage = damage
    with pytest.raises(RuntimeError, match="same version of Puffer"):
        rollouts(engine, "local")


@pytest.mark.parametrize("field", ["observations", "final_observations", "rewards"])
def test_a_number_that_is_not_finite_names_its_env_in_the_whole_run(field):
    script = script_with(np.float64)
    script.truncations[3, 99], script.terminals[3, 99] = True, False
    getattr(script, field)[3, 99] = np.inf if field == "rewards" else 1e300
    what = "reward" if field == "rewards" else "observation"
    with pytest.raises(puffer.EnvError, match=f"env 99 returned a NaN or infinite {what}"):
        rollouts(Split(script, (0, 70, ROWS)), "local")


def test_a_native_model_is_numpys_but_for_rounding_and_ignores_a_rows_company():
    script = script_with(np.float32, features=40, choices=(3, 4))
    model = model_for(PolicySpaces.of(Scripted(script, (0.0,), (1.0,)).batch.spec))
    native, obs = NativeModel.of(model), script.observations[0]
    outputs = copy.deepcopy(native).forward(obs, None)[0]["action"]
    np.testing.assert_allclose(outputs, model.forward(obs, None)[0]["action"], atol=1e-4)
    alone = [native.forward(obs[row : row + 1], None)[0]["action"] for row in range(ROWS)]
    np.testing.assert_array_equal(np.concatenate(alone), outputs)
