"""Tests on a Ray cluster of one node. test_sandboxed.py runs them."""

import gc
import importlib.util
import json
import logging
import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import ray_sandbox
from fragile_envs import (
    Fragile,
    Mortal,
    all_end,
    check_mortal_samples,
    fragile,
    interrupt_a_step,
    stat,
)
from learners import algorithm_for, weights_of

import puffer
from puffer.cli import main
from puffer.config.settings import Config
from puffer.core.vec_env import engine_of
from puffer.ocean import catalog
from puffer.sweep import pools
from puffer.sweep.trial import Job, Outcome
from puffer.vector.ray import cluster, transport
from puffer.vector.workers import pool

ray_sandbox.require_inside()
import ray  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:restarting worker")
make = partial(puffer.make, backend="ray", num_workers=1)


def live_actors():
    return [one for one in ray._private.state.actors().values() if one["State"] != "DEAD"]


def results(envs):
    ended = envs.terminals | envs.truncations
    names = ("observations", "rewards", "terminals", "truncations", "masks", "env_resets")
    arrays = [getattr(envs, name) for name in (*names, "episode_returns", "episode_lengths")]
    arrays += [envs.final_observations[ended], np.asarray(envs.action_masks, bool)]
    return [array.tobytes() for array in arrays]


def history(envs):
    """Every result and info, through steps, holds and partial resets."""
    rng, seen = np.random.default_rng(0), []
    with envs:
        seen.append(repr(envs.reset(seed=3)[1]))
        envs.action_space.seed(0)
        for step in range(90):
            some, actions = rng.random(envs.num_envs) < 0.3, envs.action_space.sample()
            if step % 40 == 39:
                infos = envs.reset(mask=some)[1]
            else:
                infos = engine_of(envs).step(actions, some if step % 7 == 6 else None)
            seen += [repr(infos), results(envs)]
    return seen


def trained(envs, **settings):
    settings |= {"horizon": 16, "total_timesteps": 48 * envs.num_envs, "threads": 2}
    return weights_of(puffer.train(envs, **settings, eval_episodes=0, out=False).policy)


class TestUnconnected:
    def test_without_a_cluster_the_error_says_how_to_get_one(self):
        with pytest.raises(ValueError, match=r'address="local".*ray\.init'):
            make("CartPole-v1")
        assert not ray.is_initialized()

    def test_an_address_that_does_not_answer_fails_in_time(self, monkeypatch):
        monkeypatch.setattr(cluster, "ANSWER_WITHIN", 0.2)
        with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
            closed.bind(("127.0.0.1", 0))
            for port, cause in [(closed, "refused"), (silent, "timed out")]:
                with pytest.raises(ConnectionError, match=f"no Ray cluster answered.*{cause}"):
                    make("CartPole-v1", address=f"127.0.0.1:{port.getsockname()[1]}")

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ({"address": "127.0.0.1"}, "host:port"),
            ({"address": 6379}, "must be a string"),
            ({"resources": {"GPU": -1}}, "names to amounts"),
            ({"resources": 2}, "must be a dict"),
            ({"backend": "serial", "address": "auto"}, 'is for backend="ray"'),
        ],
    )
    def test_bad_arguments_are_refused(self, arguments, message):
        with pytest.raises((ValueError, TypeError), match=message):
            make("CartPole-v1", **arguments)

    @pytest.mark.exhaustive
    def test_a_local_cluster_lasts_as_long_as_its_envs(self, monkeypatch):
        def init(real=ray.init, **options):
            assert all(options[key] == ray_sandbox.INIT[key] for key in ("address", "resources"))
            assert options["include_dashboard"] is False
            return real(**options | ray_sandbox.INIT)

        monkeypatch.setattr(ray, "init", init)
        with make(fragile(1), address="local") as envs:
            with cluster.connected("local"):
                pass
            assert envs.reset()[0][0, :2].tolist() == [0, 0]
        assert not ray.is_initialized()


class TestConnected:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def address(cls):
        with ray_sandbox.cluster(num_cpus=2) as address:
            yield address

    @pytest.fixture(autouse=True)
    def no_actor_is_left(self, address):
        yield
        gc.collect()
        deadline = time.monotonic() + 10
        while ray.is_initialized() and live_actors():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    @pytest.mark.parametrize(
        ("env", "num_envs", "workers"),
        [("CartPole-v1", 7, 2), ("mpe2.simple_speaker_listener_v4:parallel_env", 3, 1)],
    )
    def test_actors_give_the_same_bytes_as_serial(self, env, num_envs, workers):
        expected = history(puffer.make(env, num_envs, backend="serial"))
        assert history(make(env, num_envs, num_workers=workers)) == expected

    def test_a_wrapper_around_actors_trains_as_one_around_serial(self):
        class Doubled(puffer.VecWrapper):
            def after_step(self, rows):
                self.observations[rows] *= 2

        found = []
        for envs in make("CartPole-v1", 4, num_workers=1), puffer.make("CartPole-v1", 4):
            with Doubled(envs) as doubled:
                run = puffer.train(doubled, total_timesteps=1, eval_episodes=0, out=False)
            found.append(weights_of(run.policy))
        np.testing.assert_equal(*found)

    def test_batches_come_in_turn_as_on_serial_by_ray_calls_if_there_is_tls(self, monkeypatch):
        def batches(envs):
            with envs:
                envs.async_reset(seed=1)
                for _ in range(90):
                    *arrays, infos, ids, masks = envs.recv()
                    yield [array.tobytes() for array in (*arrays, ids, masks)], infos
                    envs.send(ids % 2)

        expected = list(batches(puffer.make("CartPole-v1", 6, backend="serial", batch_size=2)))
        with monkeypatch.context() as patch:
            patch.setenv("RAY_USE_TLS", "1")  # Ray has read it already
            envs = make("CartPole-v1", 6, batch_size=2)
        assert engine_of(envs).pool.workers[0].transport.tcp is None
        assert list(batches(envs)) == expected

    def test_a_slow_actor_holds_up_no_first_ready_batch_and_hides_no_crash(self, monkeypatch):
        monkeypatch.setattr(pool, "CLOSING", 0.3)
        monkeypatch.setattr(transport, "LATENESS", 0.0)
        creators = [partial(Fragile, 0, "hang"), partial(Fragile, 1, "abort")]
        with make(creators, num_workers=None, batch_size=1, first_ready=True) as envs:
            pids, seen = envs.get_attr("pid"), []
            envs.async_reset()
            for action in [1, 0, 0, 0, 1]:
                seen += envs.recv()[5].tolist()
                envs.send([action])
            with pytest.raises(puffer.EnvError, match="killed by SIGKILL while stepping env 1"):
                envs.recv()
        assert seen == [0, 1, 1, 1, 1] and all_end(pids)

    def test_actors_outlive_errors_and_interrupts_and_close_each_env(self, tmp_path):
        envs = make(fragile(3, how="raise", log=tmp_path))
        assert engine_of(envs).pool.workers[0].transport.tcp
        envs.reset()
        with pytest.raises((puffer.EnvError, AttributeError), match="typo"):
            envs.get_attr("typo")
        with pytest.raises(puffer.EnvError, match=r"(?s)env 1 raised ZeroDivision.*fail_at"):
            envs.step([0, 1, 0])
        interrupt_a_step(envs)
        big = np.arange(2**18, dtype=np.int32)
        envs.set_attr("info", {"big": big})
        assert [np.array_equal(info["big"], big) for info in envs.step([0, 0, 0])[4]] == [True] * 3
        assert envs.call("fail_at", "nowhere", indices=[2, 0]) == [None, None]
        envs.send([0, 0, 0])
        envs.close()
        envs.close()
        assert sorted(os.listdir(tmp_path)) == ["0", "1", "2"]

    @pytest.mark.exhaustive
    def test_a_timeout_counts_one_env_and_not_the_time_between_calls(self):
        with make(fragile(4, how="hang"), timeout=1.5) as envs:
            envs.reset()
            envs.set_attr("delay", 0.45)
            envs.send([0, 0, 0, 0])
            time.sleep(1.6)
            assert envs.recv()[0][:, 1].tolist() == [1, 1, 1, 1]
            envs.set_attr("delay", 0)
            with pytest.raises(puffer.EnvError, match=r"timed out .* while stepping env 2"):
                envs.step([0, 0, 1, 0])

    def test_a_restart_truncates_at_the_last_good_observation(self):
        with make(fragile(2, how="exit"), on_failure="restart") as envs:
            envs.set_attr("reward", 2.0)
            envs.reset(seed=0)
            good = envs.step([0, 0])[0]
            with pytest.warns(RuntimeWarning, match="exited with code 3 while stepping env 1"):
                observations, rewards, _, truncations, infos = envs.step([0, 1])
            assert truncations.all() and not rewards.any() and not observations[:, 1].any()
            assert np.array_equal(envs.final_observations, good)
            assert envs.episode_returns.tolist() == [2, 2]
            assert [info["worker_restarted"] for info in infos] == [True, True]

            good = envs.step([0, 0])[0]
            pid = envs.get_attr("pid")[0]
            os.kill(pid, signal.SIGKILL)
            while stat(pid)[0] != "Z" or len(os.listdir(f"/proc/{pid}/task")) > 1:
                time.sleep(0.01)
            assert envs.get_attr("reward") == [2.0, 2.0]
            engine_of(envs).step([0, 0], np.array([True, False]))
            observations, truncations = envs.observations.copy(), envs.truncations.copy()
            assert truncations.tolist() == [False, True] and (observations[0] == good[0]).all()
            assert envs.step([0, 0])[3].tolist() == [True, False]
            assert np.array_equal(envs.final_observations[0], good[0])

    def test_a_request_that_cannot_be_met_is_an_error(self, monkeypatch):
        with pytest.raises(ValueError, match=r"room for 0 of the 1 .* 2 CPU, 0 GPU in all"):
            make("CartPole-v1", resources={"GPU": 1})
        with pytest.raises(ValueError, match="room for 2 of the 3"):
            make("CartPole-v1", 3, num_workers=3, resources={"CPU": 1})
        with pytest.raises(ValueError, match="already connected"):
            make("CartPole-v1", address="local")
        taken = ray.util.placement_group([{"CPU": 2}])
        assert taken.wait(60)
        monkeypatch.setattr(transport, "PLACING", 0.3)
        with pytest.raises(puffer.EnvError, match="found no node with 1 CPU free"):
            make("CartPole-v1", resources={"CPU": 1})
        ray.util.remove_placement_group(taken)

    def test_a_worker_has_the_scripts_arguments_and_logs_to_its_handlers(self, caplog):
        def creator():
            logging.getLogger("plant").info("%s", sys.argv)
            return Fragile()

        caplog.set_level(logging.INFO, "plant")
        make(creator).close()
        assert str(sys.argv) in caplog.messages

    def test_far_more_workers_than_cpus_are_refused(self):
        with pytest.raises(ValueError, match="5,000 workers are too many for the Ray cluster"):
            make(Fragile, 5000, num_workers=5000)

    def test_a_module_that_a_node_lacks_is_named(self, tmp_path, monkeypatch):
        path = tmp_path / "only_here.py"
        path.write_text("def make(): pass")
        spec = importlib.util.spec_from_file_location("only_here", path)
        finder = SimpleNamespace(find_spec=lambda name, *_: spec if name == spec.name else None)
        monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, finder])
        with pytest.raises(puffer.EnvError, match="No module named 'only_here'"):
            make("only_here:make")

    def test_the_command_trains_at_an_address_as_it_does_on_serial(self, address, tmp_path, capfd):
        flags = ["train", "CartPole-v1", "--json", "--train.total-timesteps", "2048"]
        flags += ["--train.eval-episodes", "4", "--vec.backend"]
        on_ray = ["ray", "--vec.address", address, "--vec.num-workers", "1"]
        command = [sys.executable, "-m", "puffer", *flags, *on_ray, "--out", tmp_path / "ray"]
        run = json.loads(subprocess.check_output(command))
        assert run["rollouts"] == "local"
        assert main([*flags, "serial", "--out", str(tmp_path / "serial")]) == 0
        ours, expected = (
            weights_of(puffer.load(run["run"])),
            weights_of(puffer.load(tmp_path / "serial")),
        )
        assert all(np.array_equal(ours[name], expected[name]) for name in expected)

    def test_data_reaches_the_actors_and_metrics_come_back(self):
        def logged(envs, **settings):
            envs.set_attr_each("load", [0, 1, 2, 3])
            seen, brief = [], {"total_timesteps": 2048, "eval_episodes": 0, "threads": 1}
            callbacks = [lambda progress: seen.append(progress.infos["arrived"])]
            puffer.train(envs, out=False, callbacks=callbacks, **brief, **settings)
            return seen

        kwargs = {"demand": np.full((1, 4, 4), 0.5), "max_steps": 8}
        expected = logged(puffer.make("traffic", 4, env_kwargs=kwargs))
        assert expected[0] == pytest.approx(1.5 * 0.5 * 16 * 8, rel=0.15)
        with make("traffic", 4, env_kwargs=kwargs) as envs:
            assert logged(envs, rollouts="local") == logged(envs, rollouts="central") == expected

    @pytest.mark.exhaustive
    def test_a_header_runs_and_trains_as_it_does_here(self, tmp_path):
        (tmp_path / "rules").mkdir()
        shutil.copy(catalog.header("pendulum"), tmp_path / "rules" / "swing.h")
        (header := tmp_path / "mine.h").write_text('#include "rules/swing.h"\n')
        arguments = {"num_envs": 200, "env_kwargs": {"max_steps": 9}}
        with make(header, **arguments, threads=2) as envs, puffer.make(header, **arguments) as here:
            for each in (envs, here):
                each.set_attr("max_steps", 7)
            assert envs.get_attr("max_steps", 199) == [7]
            for each in (envs, here):
                each.set_attr("max_steps", 5, indices=0)
                each.set_attr_each("gravity", np.linspace(1, 20, 200))
            expected = trained(here)
            np.testing.assert_equal(trained(envs, rollouts="local"), expected)
            np.testing.assert_equal(trained(envs, rollouts="central"), expected)
            assert np.array_equal(envs.render(150), here.render(150))
            with pytest.raises(RuntimeError, match="no snapshots while they are on Ray"):
                envs.snapshot()
            assert history(envs) == history(here)

    @pytest.mark.exhaustive
    def test_compiled_envs_give_serials_bytes_and_weights(self):
        serial = puffer.make("Taxi-v4", 5, backend="serial")
        with make("Taxi-v4", 5, num_workers=2, compile=True) as envs:
            assert envs.compiled
            np.testing.assert_equal(trained(envs, rollouts="local"), trained(serial))
            assert envs.get_attr("s", [4, 0]) == serial.get_attr("s", [4, 0])
            assert history(envs) == history(serial)

    def test_a_worker_that_dies_in_a_rollout_hands_over_its_good_steps(self, tmp_path):
        config = Config().updated({"train": {"horizon": 20, "normalize_observations": False}})
        with make(partial(Mortal, 7, "exit", tmp_path / "tomb"), 2, on_failure="restart") as envs:
            algorithm = algorithm_for(envs, config)
            with pytest.warns(RuntimeWarning, match="exited with code 3 while stepping env 0"):
                algorithm.collect()
            assert check_mortal_samples(algorithm._buffer) == 40
            assert envs.observations[:, 0].tolist() == [14, 14]

    def test_a_sweep_runs_its_trials_on_the_cluster(self, address, tmp_path, capfd):
        flags = ["--trials", "3", "--confirm", "1", "--train.total-timesteps", "20k", "--json"]
        flags += ["--address", address, "--out", str(tmp_path)]
        assert main(["sweep", "cartpole", *flags, "--gpus", "1"]) == 2
        assert "room for 0" in capfd.readouterr().err
        assert main(["sweep", "cartpole", *flags]) == 0
        summary = json.loads(capfd.readouterr().out)
        assert (summary["trials"], summary["failed"]) == (3, 0)
        assert summary["finalists"][0]["eval_return"] > 9

    @pytest.mark.exhaustive
    def test_a_trial_with_no_room_or_whose_actor_is_lost_fails_alone(self, address, monkeypatch):
        brief = {"total_timesteps": 2000, "eval_episodes": 2, "threads": 1}
        job = Job("cartpole", Config().updated({"train": brief}))
        taken = ray.util.placement_group([{"CPU": 2}])
        assert taken.wait(60)
        with pools.on_ray(address, {"CPU": 1}, 1, 1) as trials:

            def outcome(job):
                [(_, result)] = trials.run([(None, job)])
                return Outcome.of(result)

            with monkeypatch.context() as patch:
                patch.setattr(pools, "PLACING", 0.3)
                assert "found no node with 1 CPU free" in outcome(job).error
            ray.util.remove_placement_group(taken)
            assert outcome(replace(job, env="cartpol")).is_mistake
            [pid] = [actor["Pid"] for actor in live_actors()]
            os.kill(pid, signal.SIGKILL)
            assert "lost its Ray actor" in outcome(job).error
            assert outcome(job).score > 0

    def test_rllib_learns_on_an_ocean_env(self, monkeypatch, capsys):
        monkeypatch.setattr(sys, "argv", ["rllib_ppo.py", "3000"])
        runpy.run_path("examples/rllib_ppo.py", run_name="__main__")
        assert float(capsys.readouterr().out.split()[-1]) > 30  # random play scores 22

    def test_envs_that_outlive_the_connection_start_no_new_cluster(self):
        with make(fragile(1)) as envs:
            pids = envs.get_attr("pid")
            ray.shutdown()
            with pytest.raises(puffer.EnvError, match=r"ray\.shutdown"):
                envs.reset()
        assert not ray.is_initialized() and all_end(pids)
