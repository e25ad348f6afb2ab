import os
import signal

import numpy as np
import pytest
from fragile_envs import all_end, fragile

import puffer
from puffer.core.vec_env import engine_of
from puffer.vector.workers import restart

pytestmark = pytest.mark.filterwarnings("ignore:restarting worker")


@pytest.mark.parametrize("how", ["abort", "raise", "hang"])
def test_a_restart_truncates_at_the_last_good_observation(how):
    settings = {"num_workers": 2, "on_failure": "restart", "timeout": 1 if how == "hang" else None}
    with puffer.make(fragile(3, how=how), **settings) as envs:
        envs.set_attr("reward", 2.0)
        envs.reset(seed=0)
        envs.step([0, 0, 0])
        good = envs.step([0, 0, 0])[0]
        with pytest.warns(RuntimeWarning, match="restarting worker 0.*env 1"):
            observations, rewards, terminals, truncations, infos = envs.step([0, 1, 0])
        assert truncations.tolist() == envs.env_resets.tolist() == [True, True, False]
        assert rewards.tolist() == [0, 0, 2] and not terminals.any()
        assert np.array_equal(envs.final_observations[:2], good[:2])  # though env 0 had stepped
        assert envs.episode_returns[:2].tolist() == [4, 4]
        assert envs.episode_lengths[:2].tolist() == [2, 2]
        assert infos == [{"env_id": i, "agent_id": i, "worker_restarted": True} for i in (0, 1)]
        assert observations[:, 1].tolist() == [0, 0, 3]
        assert (observations[:2, 2] != good[:2, 2]).all()
        observations, rewards, _, truncations, infos = envs.step([0, 0, 0])
        assert observations[:, 1].tolist() == [1, 1, 4] and rewards.tolist() == [2, 2, 2]
        assert not truncations.any() and not infos


def test_a_held_env_learns_of_its_restart_when_it_next_steps():
    with puffer.make(fragile(2), num_workers=1, on_failure="restart") as envs:
        envs.reset()
        good = envs.step([0, 0])[0]
        pid = envs.get_attr("pid")[0]
        os.kill(pid, signal.SIGKILL)
        assert all_end([pid])
        engine_of(envs).step([0, 0], np.array([True, False]))
        observations, truncations = envs.observations.copy(), envs.truncations.copy()
        assert truncations.tolist() == [False, True] and np.array_equal(observations[0], good[0])
        assert envs.step([0, 0])[3].tolist() == [True, False]
        assert np.array_equal(envs.final_observations[0], good[0])


def test_a_batch_that_was_done_before_the_crash_is_still_delivered():
    with puffer.make(fragile(2), num_workers=1, batch_size=1, on_failure="restart") as envs:
        envs.async_reset()
        seen = []
        for action in [0, 1, 0, 0, 0, 0, 0]:
            observations, _, _, truncations, *_ = envs.recv()
            seen.append((*observations[0, :2].tolist(), bool(truncations[0])))
            envs.send([action])
            if action:
                engine_of(envs).pool.workers[0].transport.child.wait(20)
                envs.get_attr("pid")  # notices the death while env 0's result is unread
    assert seen[2:] == [(0, 1, False), (1, 0, True), (0, 0, True), (1, 1, False), (0, 1, False)]


@pytest.mark.parametrize("batch_size", [2, 3])
def test_recv_names_the_rows_whose_step_was_lost_whatever_the_infos_say(batch_size):
    settings = {"num_workers": 2, "batch_size": batch_size, "on_failure": "restart"}
    with puffer.make(fragile(3), **settings) as envs:
        envs.set_attr("info", {"worker_restarted": True})
        engine, lost = engine_of(envs), []
        engine.async_reset(None)
        for turn in range(6):
            ready = engine.recv()
            assert ready.lost.tolist() == ready.rows[envs.truncations[ready.rows]].tolist()
            lost += ready.lost.tolist()
            engine.send((ready.rows == 1) & (turn == 0))
        assert sorted(lost) == [0, 1]


def test_a_reset_forgets_which_steps_were_lost():
    with puffer.make(fragile(1), on_failure="restart") as envs:
        engine = engine_of(envs)
        envs.reset()
        engine.send([1])
        assert engine.recv().lost.tolist() == [0]
        engine.async_reset(None)
        assert engine.recv().lost.tolist() == []


def test_a_worker_that_keeps_failing_is_given_up(monkeypatch):
    monkeypatch.setattr(restart, "MAX_RESTARTS", 2)
    envs = puffer.make(fragile(1, where="reset"), on_failure="restart")
    with envs, pytest.raises(puffer.EnvError, match=r"after 2 restarts.*resetting env 0"):
        envs.reset()
