"""The command with streams that are closed, full or unable to show its text."""

import os
import subprocess

import pytest
from small_runs import SMALL_FLAGS, opened, start, train

CHATTY = """
import sys, gymnasium

def make():
    def pay(reward):
        print("paid", flush=True)
        print("paid", file=sys.stderr)
        return reward
    return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), pay)
"""


def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return os.fdopen(writer, "w")


def trained(folder, **streams):
    (folder / "chatty.py").write_text(CHATTY)
    words = ["chatty:make", *SMALL_FLAGS, "--train.total-timesteps=128", "--vec.backend=serial"]
    process = start("train", *words, "--train.eval-episodes=1", "--out=run", cwd=folder, **streams)
    process.communicate(timeout=120)
    assert opened(folder / "run" / "checkpoint.safetensors")[0]["progress"]["steps"] == 128
    assert (folder / "run" / "result.json").exists()
    return process.returncode


def test_a_run_finishes_with_all_three_streams_closed(tmp_path):
    assert trained(tmp_path, preexec_fn=lambda: os.closerange(0, 3)) == 0


def test_a_run_whose_progress_has_no_reader_succeeds(tmp_path):
    with broken_pipe() as stream:
        assert trained(tmp_path, stdout=subprocess.DEVNULL, stderr=stream) == 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_run_whose_summary_cannot_be_written_is_saved_and_then_fails(tmp_path):
    with open("/dev/full", "w") as stream:
        assert trained(tmp_path, stdout=stream, stderr=stream) == 1


def test_characters_that_the_locale_lacks_are_spelled_out(tmp_path):
    train("cartpole", tmp_path)
    process = start("eval", tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "\\xb1" in process.communicate(timeout=120)[0] and process.returncode == 0
