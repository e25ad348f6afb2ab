"""`JobPool`, and through it `spawn`."""

import os
import signal
import subprocess
import sys
import threading
from functools import partial

import pytest
from fragile_envs import all_end
from small_jobs import (
    BrokenPart,
    arguments,
    call,
    error_with_a_lock,
    hang_with_a_helper,
    is_imported,
    question,
    save_on_sigterm,
    throw,
    without_ask,
)

from puffer.errors import EnvError, InvalidValue
from puffer.util.jobs import JobPool, ProcessRunner, RunnerLost

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def results(*jobs, **options):
    """What one runner gives for each of `jobs`, which are functions of `ask`."""
    with JobPool(partial(ProcessRunner, call), 1) as pool:
        return [result for _, result in pool.run(enumerate(jobs), **options)]


def test_runners_share_the_jobs_and_are_used_again():
    with JobPool(partial(ProcessRunner, call), 2) as pool:
        pids = dict(pool.run((tag, partial(without_ask, os.getpid)) for tag in "abcde"))
    assert sorted(pids) == list("abcde") and len({*pids.values(), os.getpid()}) == 3


def test_a_job_gets_the_answer_to_its_question():
    assert results(partial(question, 4), answer=lambda tag, number: (tag, -number)) == [(0, -4)]


def test_a_runner_that_dies_says_how_and_is_replaced():
    exited, killed, after = results(
        partial(without_ask, os._exit, 7),
        partial(without_ask, signal.raise_signal, signal.SIGKILL),
        partial(without_ask, abs, -1),
    )
    assert isinstance(exited, RunnerLost) and str(exited) == "exited with code 7"
    assert (str(killed), killed.exit_code, after) == ("was killed by SIGKILL", -9, 1)


def test_our_errors_cross_as_they_are_and_any_other_brings_its_traceback():
    mistake, failed, bug, foreign, locked = results(
        partial(throw, InvalidValue, "a typo"),
        partial(throw, partial(EnvError, phase="step"), "it fell over"),
        partial(throw, ValueError, "a bug"),
        partial(throw, BrokenPart, "a wheel"),
        partial(throw, error_with_a_lock),
    )
    assert type(mistake) is InvalidValue and not hasattr(mistake, "__notes__")
    assert (type(failed), str(failed), failed.phase) == (EnvError, "it fell over", "step")
    assert (type(bug), str(bug)) == (ValueError, "a bug")
    assert (type(foreign), str(foreign)) == (RuntimeError, "BrokenPart: a wheel")
    assert type(locked) is RuntimeError
    assert all("in throw" in error.__notes__[0] for error in (bug, foreign, locked))


def test_a_child_ignores_ctrl_c_leads_its_own_group_and_loads_no_numpy():
    interrupted, pid, group, has_numpy = results(
        partial(without_ask, signal.raise_signal, signal.SIGINT),
        partial(without_ask, os.getpid),
        partial(without_ask, os.getpgrp),
        partial(without_ask, is_imported, "numpy"),
    )
    assert (interrupted, group, has_numpy) == (None, pid, False)


def test_a_file_in_the_current_folder_shadows_no_module(tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("raise SystemExit(5)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    assert results(partial(without_ask, abs, -1)) == [1]


def test_a_job_sees_its_parents_arguments(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["script.py", "--long", "x" * 200_000])
    assert results(partial(without_ask, arguments)) == [sys.argv]


def test_an_interrupted_job_has_time_to_save(tmp_path):
    began = threading.Event()
    with JobPool(partial(ProcessRunner, call), 2) as pool:
        job = partial(save_on_sigterm, tmp_path / "saved")
        assert not list(pool.run([(0, job)], lambda *_: began.set(), began.is_set))
        for runner in pool.runners:
            runner.interrupt()
            runner.join()
    assert (tmp_path / "saved").exists()


@linux_only
def test_leaving_the_pool_ends_a_stuck_job_and_what_it_started():
    pids, before = [], os.listdir("/proc/self/fd")
    results(hang_with_a_helper, answer=lambda _, found: pids.extend(found), stop=lambda: pids)
    assert len(pids) == 2 and all_end(pids)
    assert os.listdir("/proc/self/fd") == before


@linux_only
def test_a_job_and_what_it_started_die_with_a_parent_that_is_killed():
    script = """
from puffer.util.jobs import JobPool, ProcessRunner
from small_jobs import call, hang_with_a_helper
pool = JobPool(lambda: ProcessRunner(call), 1)
list(pool.run([(0, hang_with_a_helper)], lambda _, pids: print(*pids, flush=True)))
"""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-c", script], env=env, stdout=subprocess.PIPE
    ) as parent:
        pids = [int(word) for word in parent.stdout.readline().split()]
        parent.kill()
    assert len(pids) == 2 and all_end(pids)
